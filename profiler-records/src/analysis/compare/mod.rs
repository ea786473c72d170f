//! Comparing runs. Fields of the JSON may be added, never changed.

mod changes;
mod comparison;
mod doubts;
mod headline;
mod layout;
mod rows;
mod run;
#[cfg(test)]
mod tests;
mod variation;

pub use self::{comparison::Comparison, layout::describe, run::Run};
