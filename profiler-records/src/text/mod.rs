//! Showing figures and other people's text to a person.

pub mod format;
pub mod table;
pub mod terminal;
pub mod time;
