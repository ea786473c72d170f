//! Times on the command line, as `sacct` takes them.

use jiff::{
    SignedDuration, Timestamp, Zoned,
    civil::{DateTime, Time},
};
use profiler_records::record::Micros;

pub fn parse(text: &str) -> Result<Micros, String> {
    from(&Zoned::now(), text.trim()).map(Timestamp::as_microsecond).ok_or_else(|| {
        "expected a time such as 2027-03-01, 2027-03-01T08:30, 08:30, today, yesterday or now-2hours".into()
    })
}

/// One without a zone is in that of `now`.
fn from(now: &Zoned, text: &str) -> Option<Timestamp> {
    let local = |time: DateTime| Some(now.time_zone().to_zoned(time).ok()?.timestamp());
    if let Some((sign, span)) = text.strip_prefix("now").and_then(|it| it.split_at_checked(1)) {
        let span = span
            .parse()
            .map(std::time::Duration::from_secs)
            .or_else(|_| humantime::parse_duration(span));
        let span = SignedDuration::try_from(span.ok()?).ok()?;
        return match sign {
            "+" => now.timestamp().checked_add(span).ok(),
            "-" => now.timestamp().checked_sub(span).ok(),
            _ => None,
        };
    }
    match text {
        "now" => Some(now.timestamp()),
        "today" | "midnight" => local(now.date().into()),
        "yesterday" => local(now.date().yesterday().ok()?.into()),
        "tomorrow" => local(now.date().tomorrow().ok()?.into()),
        _ => (text.parse::<Timestamp>().ok()).or_else(|| local(text.parse().ok()?)).or_else(|| {
            local(now.date().to_datetime(text.parse::<Time>().ok().filter(|_| text.contains(':'))?))
        }),
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::{TimeZone, offset};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn now() -> Zoned {
        "2027-03-02T10:00:00Z".parse::<Timestamp>().unwrap().to_zoned(TimeZone::fixed(offset(2)))
    }

    #[test]
    fn each_form_names_its_moment_in_the_local_zone() {
        for (text, utc) in [
            ("2027-03-01", "2027-02-28T22:00:00Z"),
            ("2027-03-01T08:30", "2027-03-01T06:30:00Z"),
            ("2027-03-01T08:30:15Z", "2027-03-01T08:30:15Z"),
            ("08:30", "2027-03-02T06:30:00Z"),
            ("yesterday", "2027-02-28T22:00:00Z"),
            ("now", "2027-03-02T10:00:00Z"),
            ("now-2hours", "2027-03-02T08:00:00Z"),
            ("now+90", "2027-03-02T10:01:30Z"),
        ] {
            assert_eq!(from(&now(), text), utc.parse().ok(), "{text}");
        }
        for text in ["", "12", "2027-02-30", "now*2", "now-", "nowé", "now-99999years"] {
            assert_eq!(from(&now(), text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_local_time_that_was_printed_is_read_back(second in 0..200_000_000_000_i64) {
            let time = Timestamp::from_second(second).unwrap();
            let text = time.to_zoned(now().time_zone().clone()).strftime("%Y-%m-%dT%H:%M:%S").to_string();
            prop_assert_eq!(from(&now(), &text), Some(time));
        }
    }
}
