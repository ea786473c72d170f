//! What records tell: the figures, the findings, and the documents that show them.

pub mod compare;
pub mod document;
pub(crate) mod figures;
mod findings;
mod lanes;
mod layout;
pub mod page;
mod report;
mod spread;
mod timeline;

pub use self::{
    layout::describe,
    report::{Analysis, Report},
};
use crate::record::Micros;

pub(crate) fn seconds(micros: Micros) -> f64 {
    micros as f64 / 1e6
}

/// The time in the local zone, as `sacct` writes it.
pub fn local_time(micros: Micros) -> String {
    let time = jiff::Timestamp::from_microsecond(micros).unwrap_or_default();
    time.to_zoned(jiff::tz::TimeZone::system()).strftime("%Y-%m-%dT%H:%M:%S").to_string()
}
