//! The time that a page is of, as its form gives it.

use std::ops::Range;

use minijinja::{Value, context};
use profiler_net::client::with_query;
use profiler_records::{
    record::{Micros, load::HOUR_US},
    text::time::{local_time, parse_local},
};
use serde::Deserialize;

use crate::{failure::Failure, state::now_us};

const CHOICES: [(&str, u32); 4] = [("Last hour", 1), ("Day", 24), ("Week", 168), ("Month", 744)];

/// Times are in the server's zone, or in microseconds since 1970.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Period {
    from: String,
    to: String,
    /// Before the end, if there is no start.
    hours: Option<u32>,
}

impl Period {
    pub fn time(&self, usual_hours: u32) -> Result<Range<Micros>, Failure> {
        let read = |text: &str| {
            let exact = text.parse().ok().filter(|it| (1 << 40..1 << 57).contains(it));
            let fault = || Failure::invalid("a time is written as 2027-03-02T14:05");
            (!text.is_empty())
                .then(|| exact.or_else(|| parse_local(text)).ok_or_else(fault))
                .transpose()
        };
        let end_us = read(&self.to)?.unwrap_or_else(now_us);
        let hours = self.hours.unwrap_or(usual_hours).clamp(1, 1 << 20);
        let start_us = read(&self.from)?.unwrap_or(end_us - Micros::from(hours) * HOUR_US);
        (start_us < end_us)
            .then_some(start_us..end_us)
            .ok_or(Failure::invalid("the start must be before the end"))
    }
}

/// For the template. Its links keep the page's `own` parameters.
pub fn form(time: &Range<Micros>, own: &[(&str, String)]) -> Value {
    let link = |(label, hours): (&'static str, u32)| {
        (label, with_query("", &[own, &[("hours", hours.to_string())]].concat()))
    };
    context! { from => local_time(time.start), to => local_time(time.end + 999_999), links => CHOICES.map(link) }
}
