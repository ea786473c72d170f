//! Microseconds, as people read them.

pub fn seconds(micros: i64) -> f64 {
    micros as f64 / 1e6
}

/// The time in the local zone, as `sacct` writes it.
pub fn local_time(micros: i64) -> String {
    let time = jiff::Timestamp::from_microsecond(micros).unwrap_or_default();
    time.to_zoned(jiff::tz::TimeZone::system()).strftime("%Y-%m-%dT%H:%M:%S").to_string()
}
