//! The columns of figures.

use profiler_records::text::format;

use super::{query::Sort, rows::Row};

pub struct Column {
    pub heading: &'static str,
    sort: Sort,
    format: fn(f64) -> String,
    pub width: u16,
    /// A narrow window loses the lowest first.
    pub worth: u8,
}

pub const COLUMNS: [Column; 8] = [
    Column { heading: "READ/s", sort: Sort::Read, format: format::bytes, width: 8, worth: 7 },
    Column { heading: "WRITE/s", sort: Sort::Write, format: format::bytes, width: 8, worth: 6 },
    Column { heading: "OPS/s", sort: Sort::Ops, format: format::count, width: 5, worth: 4 },
    Column { heading: "META/s", sort: Sort::Metadata, format: format::count, width: 6, worth: 2 },
    Column { heading: "P50", sort: Sort::P50, format: duration, width: 7, worth: 0 },
    Column { heading: "P99", sort: Sort::P99, format: duration, width: 7, worth: 3 },
    Column { heading: "CACHE", sort: Sort::Cache, format: format::percent, width: 5, worth: 1 },
    Column { heading: "STUCK", sort: Sort::Stuck, format: duration, width: 7, worth: 5 },
];

/// In at most 7 characters.
fn duration(seconds: f64) -> String {
    let text = format::duration(seconds);
    if text.len() > 7 { text.replace(' ', "") } else { text }
}

impl Column {
    /// The cell for a row whose counts are of `seconds`.
    pub fn text(&self, row: &Row, seconds: f64) -> String {
        let mut value = self.sort.value(row);
        if self.heading.ends_with("/s") {
            value = value.filter(|&count| count > 0.0 && seconds > 0.0).map(|it| it / seconds);
        }
        let nothing =
            if self.sort == Sort::Stuck && row.lock_wait.is_some() { "lock" } else { "-" };
        value.map_or_else(|| nothing.into(), self.format)
    }

    pub fn decides(&self, sort: Sort) -> bool {
        self.sort == sort
            || sort == Sort::Bandwidth && matches!(self.sort, Sort::Read | Sort::Write)
    }
}
