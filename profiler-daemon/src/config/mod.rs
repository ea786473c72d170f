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
mod settings;
mod values;
mod web;
mod workloads;

pub use self::{flags::Flags, keys::Config, values::tag};
