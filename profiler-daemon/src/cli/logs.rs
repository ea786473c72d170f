//! The form of what goes to standard error: for a person, or for the journal.

use std::{
    env, fmt,
    io::{self, Write},
};

use nix::sys::stat::fstat;
use tracing::{Event, Level, Subscriber, level_filters::LevelFilter};
use tracing_subscriber::{
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    registry::LookupSpan,
};

pub fn start(level: LevelFilter) {
    let logs = tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(level)
        .with_target(false)
        // Its complaint about a closed standard error would itself panic.
        .log_internal_errors(false);
    match goes_to_journal() {
        true => logs.event_format(Journal).init(),
        false => logs.init(),
    }
}

/// Says why the command failed, whatever the level of the logs.
pub fn report_failure(error: &anyhow::Error) {
    let text = match goes_to_journal() {
        true => with_priority(Level::ERROR, &format!("{error:#}")),
        false => format!("iolens: {error:#}\n"),
    };
    // There is nowhere to report that standard error is closed.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// The variable alone does not tell: children inherit it, wherever their output goes.
fn goes_to_journal() -> bool {
    let own = fstat(io::stderr()).map(|stream| format!("{}:{}", stream.st_dev, stream.st_ino));
    own.is_ok_and(|own| env::var("JOURNAL_STREAM") == Ok(own))
}

/// The journal adds the time itself, and takes each line's priority from its prefix.
struct Journal;

impl<S, F> FormatEvent<S, F> for Journal
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    F: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, F>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        out.write_str(&with_priority(*event.metadata().level(), &message))
    }
}

fn with_priority(level: Level, message: &str) -> String {
    let priority = match level {
        Level::ERROR => libc::LOG_ERR,
        Level::WARN => libc::LOG_WARNING,
        Level::INFO => libc::LOG_INFO,
        _ => libc::LOG_DEBUG,
    };
    message.lines().map(|line| format!("<{priority}>{line}\n")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_line_of_a_message_can_choose_its_own_priority() {
        assert_eq!(with_priority(Level::WARN, "a\n<0>b"), "<4>a\n<4><0>b\n");
    }
}
