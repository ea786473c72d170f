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
mod privilege;
pub mod probe;
pub mod sampler;
pub mod sender;
mod series;
mod shares;
pub mod sighting;
pub mod snapshot;
mod uptime;
