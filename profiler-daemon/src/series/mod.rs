//! The series table: running totals by workload and mount, under a cap, for Prometheus's sake.

mod kept;
mod ledger;
#[cfg(test)]
mod tests;

pub use self::ledger::{Ledger, Survey};
