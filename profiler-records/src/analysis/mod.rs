//! What records tell: the figures, the findings, and the documents that show them.

pub mod compare;
pub mod document;
pub(crate) mod figures;
mod findings;
mod given;
mod lacks;
mod lanes;
mod layout;
pub mod page;
mod report;
pub mod rows;
mod spread;
mod timeline;

pub use self::{
    layout::describe,
    report::{Analysis, Report},
};
