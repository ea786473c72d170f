//! Microseconds, as people read them.

pub fn seconds(micros: i64) -> f64 {
    micros as f64 / 1e6
}

/// The time in the local zone, as `sacct` writes it.
pub fn local_time(micros: i64) -> String {
    let time = jiff::Timestamp::from_microsecond(micros).unwrap_or_default();
    time.to_zoned(jiff::tz::TimeZone::system()).strftime("%Y-%m-%dT%H:%M:%S").to_string()
}

/// Such as `2027-03-02 14:05:10 to 14:07:00`. The end has its day only if that is another.
pub fn local_span(start_us: i64, end_us: i64) -> String {
    let [start, end] = [start_us, end_us].map(|it| local_time(it).replace('T', " "));
    let day = start.split_inclusive(' ').next().unwrap_or_default();
    format!("{start} to {}", end.strip_prefix(day).unwrap_or(&end))
}
