//! Times on the command line, as `sacct` takes them.

use jiff::{
    SignedDuration, Timestamp, Zoned,
    civil::{Date, Time},
};
use profiler_records::{record::Micros, text::time::local_time};

pub fn parse(text: &str) -> Result<Micros, String> {
    from(&Zoned::now(), text).map(Timestamp::as_microsecond).ok_or_else(|| {
        "expected a time such as 2027-03-01, 2027-03-01T08:30, 03/01 (month first), 08:30, 'yesterday 14:05' or now-2hours".into()
    })
}

pub fn require_order(start: Option<Micros>, end: Option<Micros>) -> anyhow::Result<()> {
    match start.zip(end).filter(|(start, end)| start > end).map(|it| [it.0, it.1].map(local_time)) {
        Some([start, end]) => anyhow::bail!("the start, {start}, is after the end, {end}"),
        None => Ok(()),
    }
}

/// One without a zone is in that of `now`.
fn from(now: &Zoned, text: &str) -> Option<Timestamp> {
    if let Ok(exact) = text.trim().parse() {
        return Some(exact);
    }
    let text = Vec::from_iter(text.split_whitespace()).join(" ").to_lowercase();
    if let Some(rest) = text.strip_prefix("now") {
        return relative(now, &rest.replace(' ', ""));
    }
    let today = now.date();
    let both = |(day, time): (&str, &str)| Some((date(today, day)?, clock(time)?));
    let mut splits =
        text.match_indices([' ', 't', '-', '_']).map(|(at, _)| (&text[..at], &text[at + 1..]));
    let (day, time) = (date(today, &text).map(|day| (day, Time::midnight())))
        .or_else(|| Some((today, clock(&text)?)))
        .or_else(|| {
            splits
                .find_map(|(first, second)| both((first, second)).or_else(|| both((second, first))))
        })?;
    Some(now.time_zone().to_zoned(day.to_datetime(time)).ok()?.timestamp())
}

fn relative(now: &Zoned, rest: &str) -> Option<Timestamp> {
    let Some((sign, span)) = rest.split_at_checked(1) else {
        return rest.is_empty().then(|| now.timestamp());
    };
    let span = span
        .parse()
        .map(std::time::Duration::from_secs)
        .or_else(|_| humantime::parse_duration(span));
    let span = SignedDuration::try_from(span.ok()?).ok()?;
    match sign {
        "+" => now.timestamp().checked_add(span).ok(),
        "-" => now.timestamp().checked_sub(span).ok(),
        _ => None,
    }
}

fn numbers(text: &str, separators: &[char]) -> Option<Vec<i16>> {
    let number = |it: &str| it.bytes().all(|it| it.is_ascii_digit()).then(|| it.parse().ok())?;
    text.split(separators).map(number).collect()
}

fn date(today: Date, text: &str) -> Option<Date> {
    let pair = |at: usize| numbers(text.get(at..at + 2)?, &[])?.pop();
    let parts = match text {
        "today" => return Some(today),
        "yesterday" => return today.yesterday().ok(),
        "tomorrow" => return today.tomorrow().ok(),
        _ if text.contains(['-', '/', '.']) => numbers(text, &['-', '/', '.'])?,
        _ if text.len() == 4 => vec![pair(0)?, pair(2)?],
        _ if text.len() == 6 => vec![pair(0)?, pair(2)?, pair(4)?],
        _ if text.len() == 8 => vec![100 * pair(0)? + pair(2)?, pair(4)?, pair(6)?],
        _ => return None,
    };
    let (year, month, day) = match parts[..] {
        [year @ 1000..=9999, month, day] => (year, month, day),
        _ if text.contains('-') => return None,
        [month, day, year @ 0..=99] => (2000 + year, month, day),
        // With dots and a whole year, people put the day first and sacct the month.
        [month, day, year @ 1000..=9999] if !text.contains('.') || month == day => {
            (year, month, day)
        }
        // As for sacct, a later month is last year's.
        [month, day] => (today.year() - i16::from(month > today.month().into()), month, day),
        _ => return None,
    };
    Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()
}

fn clock(text: &str) -> Option<Time> {
    let named = [("midnight", 0), ("elevenses", 11), ("noon", 12), ("fika", 15), ("teatime", 16)];
    if let Some((_, hour)) = named.into_iter().find(|it| it.0 == text) {
        return Time::new(hour, 0, 0, 0).ok();
    }
    let half = [("am", 0), ("pm", 12)]
        .into_iter()
        .find_map(|(end, add)| Some((text.strip_suffix(end)?, add)));
    let text = half.map_or(text, |it| it.0.trim_end());
    let (text, digits) =
        text.split_once('.').filter(|it| it.0.matches(':').count() == 2).unwrap_or((text, "0"));
    let fraction = format!("0.{digits}").parse::<f64>().ok();
    let (hour, minute, second) = match numbers(text, &[':'])?[..] {
        [hour] if half.is_some() => (hour, 0, 0),
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let hour =
        half.map_or(Some(hour), |(_, add)| (1..=12).contains(&hour).then(|| hour % 12 + add))?;
    let [hour, minute, second] = [hour, minute, second].map(|it| i8::try_from(it).ok());
    Time::new(hour?, minute?, second?, (fraction? * 1e9) as i32).ok()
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
        for (texts, utc) in [
            (
                "2027-03-01|2027-3-1|20270301|03/01|0301|030127|3.1|03/01/27|3/1/2027|Yesterday",
                "2027-02-28T22:00:00Z",
            ),
            ("12/01|1201|2026-12-1", "2026-11-30T22:00:00Z"),
            (
                "2027-03-01T14:05|2027-03-01 14:05|03/01-14:05|yesterday  14:05|2:05 PM yesterday",
                "2027-03-01T12:05:00Z",
            ),
            ("2027-03-01T08:30:15.5Z|2027-03-01T10:30:15.5", "2027-03-01T08:30:15.5Z"),
            ("0:30|00:30:00|12:30am|today 0:30", "2027-03-01T22:30:00Z"),
            ("noon|NOW|12pm|today noon", "2027-03-02T10:00:00Z"),
            ("midnight|today", "2027-03-01T22:00:00Z"),
            ("now-2hours|now - 2 hours", "2027-03-02T08:00:00Z"),
            ("now+90", "2027-03-02T10:01:30Z"),
        ] {
            for text in texts.split('|') {
                assert_eq!(from(&now(), text), utc.parse().ok(), "{text}");
            }
        }
        for text in [
            "",
            "12",
            "2027-02-30",
            "now*2",
            "now-",
            "nowé",
            "now-99999years",
            "13/01",
            "25:00",
            "01.03.2027",
            "13pm",
        ] {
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

        #[test]
        fn no_text_makes_it_panic(text in "[0-9tapmé:/. -]{0,12}") {
            from(&now(), &text);
        }
    }
}
