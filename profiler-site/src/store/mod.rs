//! The server's database: one SQLite file, with one writer and any number of readers.

mod arrival;
mod file;
mod jobs;
mod list;
mod read;
mod retention;
#[cfg(test)]
mod tests;

pub use self::{
    arrival::{Arrival, Outcome},
    file::{Reader, Store, VERSION, back_up},
    jobs::Stale,
    list::{Order, Search},
    retention::Size,
};
