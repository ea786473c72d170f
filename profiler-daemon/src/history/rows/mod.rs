//! Adds up a record's details by file, folder, program and rank, in bounded memory.

mod distinct;
mod files;
mod folders;
mod hash;
mod place;
mod programs;
mod ranks;
mod room;
mod shortfall;
mod sieve;
mod stored;
mod table;
mod tables;

pub use self::{files::Setting, tables::Tables};
