//! Directories and sets as `ldms_ls` 4.5.3 prints them, byte for byte, trailing spaces too.
//!
//! The exceptions are a producer's control characters, which are escaped, and JSON, which is valid.

mod format;
mod json;
mod pad;
mod tab;
mod text;
mod value;

pub use self::{
    format::{Failure, Format, Listing, Reading},
    json::Json,
    tab::Tab,
    text::Text,
};
