//! What records tell: the figures, the findings, and the documents that show them.

mod brief;
pub mod compare;
pub mod document;
pub(crate) mod figures;
mod findings;
mod given;
mod lacks;
mod lanes;
mod layout;
pub mod page;
pub(crate) mod readings;
mod report;
pub mod rows;
mod spread;
mod timeline;
mod verdict;
mod wall;

pub use self::{
    brief::{BRIEF_LINES, brief},
    layout::describe,
    report::{Analysis, Report},
};
