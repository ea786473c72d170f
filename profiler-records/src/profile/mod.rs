//! Records of many nodes, or of many jobs, taken together.

pub mod clock;
mod gathered;
pub mod groups;
pub mod spool;

pub use self::gathered::{Damage, Fetch, Profile};
