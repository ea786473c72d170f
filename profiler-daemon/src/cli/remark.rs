//! What a command tells the user on standard error.

use std::{
    fmt::Display,
    io::{self, Write},
};

/// A remark for the user, beside the results.
pub fn say(message: impl Display) {
    say_all([message]);
}

/// They go out in one write, so that those of other processes do not come between or within them.
pub fn say_all(messages: impl IntoIterator<Item = impl Display>) {
    let text = String::from_iter(messages.into_iter().map(|it| format!("iolens: {it}\n")));
    // There is nowhere to report that standard error is closed.
    let _ = io::stderr().write_all(text.as_bytes());
}
