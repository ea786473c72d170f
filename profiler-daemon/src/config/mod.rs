//! The daemon's configuration: the defaults, overridden by a TOML file, overridden by flags.

mod changes;
mod file;
mod flags;
mod gpus;
mod history;
mod hooks;
mod keys;
mod producer;
mod scope;
pub mod server;
mod settings;
mod site;
mod values;
mod web;
mod workloads;

pub use self::{
    flags::Flags,
    keys::Config,
    site::{ForClients, default_ca},
    values::tag,
    web::given,
};
