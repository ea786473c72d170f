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

pub fn utc_date(micros: i64) -> String {
    jiff::Timestamp::from_microsecond(micros).unwrap_or_default().strftime("%Y-%m-%d").to_string()
}

/// A date and a time in the local zone, as a page's form gives them.
pub fn parse_local(text: &str) -> Option<i64> {
    let time = text.trim().parse::<jiff::civil::DateTime>().ok()?;
    Some(time.to_zoned(jiff::tz::TimeZone::system()).ok()?.timestamp().as_microsecond())
}
