//! The iolens daemon and its clients. Nothing here is a public interface.

pub mod cli;
pub mod config;
mod heap;
pub mod history;
pub mod http;
pub mod identity;
pub mod ldms;
pub mod log_limit;
pub mod munge;
pub mod probe;
pub mod sampler;
pub mod sighting;
pub mod snapshot;
mod sockets;
