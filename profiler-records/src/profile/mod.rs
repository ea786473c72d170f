//! Records of many nodes, or of many jobs, taken together.

pub mod clock;
mod find;
mod gathered;
pub mod groups;
pub mod listing;
mod marks;
mod reports;
pub mod spool;

pub use self::{
    find::{Found, Source, find, latest},
    gathered::{Damage, Fetch, Profile},
};
