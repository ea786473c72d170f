//! What workloads use beside their I/O, from their cgroups and from `/proc`. Each source publishes
//! named values, and a meter shares them out among a record's workloads.

mod cgroups;
mod meter;
pub mod node;
mod peaks;
mod source;
mod sources;

pub use self::{cgroups::Cgroups, meter::Meter};
