//! Comparing runs.

mod changes;
mod layout;

pub use self::{
    changes::{Change, Comparison, PhaseChange, Run, Spread, Variation},
    layout::describe,
};
