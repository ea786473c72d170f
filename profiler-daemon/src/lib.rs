//! The iolens daemon and its clients. Nothing here is a public interface.

mod calls;
pub mod cli;
pub mod config;
mod gauges;
pub mod gpus;
mod heap;
pub mod history;
pub mod http;
pub mod identity;
pub mod increments;
pub mod ldms;
pub mod log_limit;
pub mod munge;
mod privilege;
pub mod probe;
pub mod sampler;
mod series;
mod shares;
pub mod sighting;
pub mod snapshot;
mod sockets;
mod uptime;
