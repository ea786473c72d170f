//! What iolens records of jobs, containers and runs, and all that is made from that. It needs
//! neither the probes nor a runtime. Nothing here is a public interface.

pub mod analysis;
pub mod atomic_file;
pub mod blame;
pub mod counts;
pub mod export;
pub mod names;
pub mod profile;
pub mod record;
pub mod stats;
pub mod store;
pub mod text;
mod word;
