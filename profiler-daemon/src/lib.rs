//! The iolens daemon and its clients. Nothing here is a public interface.

pub mod analysis;
mod assets;
mod atomic_file;
pub mod cli;
pub mod config;
mod format;
mod heap;
pub mod history;
pub mod http;
pub mod identity;
pub mod ldms;
pub mod log_limit;
pub mod munge;
pub mod probe;
pub mod profile;
pub mod sampler;
pub mod sighting;
pub mod snapshot;
mod table;
mod terminal;
