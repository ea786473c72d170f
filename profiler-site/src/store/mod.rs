//! The server's database: one SQLite file, with one writer and any number of readers.

mod arrival;
mod costs;
mod file;
mod hours;
mod jobs;
mod list;
mod load;
mod read;
mod retention;
#[cfg(test)]
mod tests;

pub use self::{
    arrival::{Arrival, Outcome},
    costs::{DAY_US, Day},
    file::{Reader, Store, VERSION, back_up},
    hours::MINUTE_US,
    jobs::Stale,
    list::{Order, Search},
    retention::Size,
};
