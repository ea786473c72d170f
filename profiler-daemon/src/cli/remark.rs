//! What a command tells the user on standard error.

use std::{
    fmt::Display,
    io::{self, Write},
};

/// A remark for the user, beside the results.
pub fn say(message: impl Display) {
    // There is nowhere to report that standard error is closed.
    let _ = writeln!(io::stderr(), "iolens: {message}");
}
