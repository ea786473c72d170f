//! The metrics of a node that sends its records to a site server.

use std::io;

use super::{encoder::Encoder, labels::Labels};
use crate::sender::Counts;

pub fn encode(counts: Counts, out: &mut Encoder) -> io::Result<()> {
    let none = Labels::new([]);
    for (name, help, value) in [
        (
            "iolens_send_records_total",
            "Copies of records that the site server has taken.",
            counts.sent,
        ),
        (
            "iolens_send_failures_total",
            "Times that the site server could not be sent to.",
            counts.failures,
        ),
        (
            "iolens_send_lost_records_total",
            "Records that the site server refused, or that had to make room before they were sent.",
            counts.refused + counts.dropped,
        ),
    ] {
        out.counter(name, help, [(&none, value)])?;
    }
    let waiting = "Finished records that the site server lacks.";
    out.gauge("iolens_send_waiting_records", waiting, [(none.clone(), counts.waiting)])?;
    let last = "When the site server last took all that was due, or 0.";
    out.gauge(
        "iolens_send_last_success_timestamp_seconds",
        last,
        [(none.clone(), counts.last_success)],
    )
}
