//! The site server: it takes in every node's records, answers clients, and has the portal. It needs
//! no probes. Nothing here is a public interface.

mod access;
mod api;
mod chores;
mod dataset;
mod failure;
pub mod import;
mod intake;
mod metrics;
mod portal;
pub mod protocol;
mod server;
mod settings;
mod state;
pub mod store;
mod turns;
mod workers;

pub use self::{
    server::Server,
    settings::{Dataset, Operators, Proxy, Retention, Settings},
};
