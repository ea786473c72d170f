//! A record of everything on the node, made from the sampler's increments. It has a thread to
//! itself, so that a slow disk delays neither a sample nor a scrape.

mod allowance;
mod answers;
mod archive;
mod blame;
mod budget;
mod caller;
mod disk;
mod entries;
mod entry;
mod gpus;
mod handle;
mod live;
mod marks;
mod node;
mod outbox;
mod recent;
mod recorder;
mod rows;
mod settings;
mod subject;
#[cfg(test)]
mod tests;

pub use self::{
    answers::{BusiestFiles, Error, Here, RunRecord},
    caller::Process,
    handle::History,
    recent::{Recent, Row as RecentRow},
    settings::{Settings, Storage},
};
