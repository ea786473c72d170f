//! The SQLite file that holds records: a profile file, or the daemon's history.

mod error;
mod excerpt;
mod history;
mod load;
mod migrate;
mod open;
mod outbox;
mod read;
mod room;
mod rows;
#[cfg(test)]
mod tests;
mod work_rows;
mod write;

pub use self::{
    error::{Error, Fault},
    excerpt::Excerpt,
    history::{Change, Progress},
    migrate::VERSION,
    open::{NewFile, Store, holds_records},
    outbox::{Backlog, Unsent},
    read::Listed,
    write::Unsaved,
};
