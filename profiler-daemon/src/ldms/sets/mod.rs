//! The metric sets that a snapshot stands for.

mod catalog;
mod extra;
mod io;
mod probe;
mod sampler;
mod set;
mod settings;
mod table;
#[cfg(test)]
mod tests;
mod text;

pub use self::{
    catalog::{Catalog, Listing},
    set::Set,
    settings::{Ownership, Settings},
};
