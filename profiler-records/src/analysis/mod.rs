//! What records tell: the figures, the findings, and the documents that show them.

mod brief;
pub mod compare;
pub mod document;
mod family;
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
mod tasks;
mod timeline;
mod verdict;
mod wall;

pub use self::{
    brief::{BRIEF_LINES, brief},
    findings::Kind as FindingKind,
    layout::describe,
    report::{Analysis, Report},
    tasks::Tasks,
};
