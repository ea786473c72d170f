//! Who spends most on I/O, loses most, and loads each filesystem most. docs/stats.md has the rules.

mod costs;
mod layout;
mod ranking;
#[cfg(test)]
mod tests;

pub use self::{
    costs::{Cost, Costs, Figures, Tally},
    layout::describe,
    ranking::{By, Query, Ranking, Stats},
};
