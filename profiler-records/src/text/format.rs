//! Numbers for people: three digits and a unit, in ASCII.

use std::collections::BTreeSet;

/// Such as `512 B` or `1.50 MiB`, in at most 8 characters.
pub fn bytes(bytes: f64) -> String {
    if bytes < 999.5 {
        return format!("{bytes:.0} B");
    }
    scaled(bytes, 1024.0, &[" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"])
}

/// A count or a rate, such as `7`, `0.50` or `12.3k`, in at most 5 characters.
pub fn count(count: f64) -> String {
    if count < 999.5 && (count >= 10.0 || count.fract() == 0.0) {
        return format!("{count:.0}");
    }
    scaled(count, 1000.0, &["", "k", "M", "G", "T", "P", "E"])
}

/// Such as `4.10 ms`, `90.5 s` or `2.50 h`, in at most 7 characters.
pub fn duration(seconds: f64) -> String {
    match seconds {
        ..999.5 => scaled(seconds * 1e6, 1000.0, &[" us", " ms", " s"]),
        ..3600.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => three_digits(seconds / 3600.0) + " h",
        _ => three_digits(seconds / 86_400.0) + " d",
    }
}

/// A share from 0 to 1. Only none is `0%`, and only all is `100%`.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        percent if percent > 0.0 && percent < 1.0 => "<1%".into(),
        percent if percent > 99.0 && percent < 100.0 => ">99%".into(),
        percent => format!("{percent:.0}%"),
    }
}

/// A few different values, and how many more there are.
pub fn some_of<T: AsRef<str>>(values: impl IntoIterator<Item = T>) -> String {
    let all = BTreeSet::from_iter(values.into_iter().map(|value| value.as_ref().to_owned()));
    let listed = Vec::from_iter(all.iter().take(8).cloned()).join(", ");
    if all.len() > 8 { format!("{listed} and {} more", all.len() - 8) } else { listed }
}

fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    three_digits(value) + units[unit]
}

fn three_digits(value: f64) -> String {
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_three_digits_and_a_unit() {
        assert_eq!(
            [0.0, 999.0, 1000.0, 4096.0, 1_572_864.0, u64::MAX as f64].map(bytes),
            ["0 B", "999 B", "0.98 KiB", "4.00 KiB", "1.50 MiB", "16.0 EiB"]
        );
        assert_eq!(
            [0.0, 0.5, 7.0, 42.4, 999.6, 12_345.0].map(count),
            ["0", "0.50", "7", "42", "1.00k", "12.3k"]
        );
        assert_eq!(
            [2e-6, 0.004096, 0.9996, 90.5, 1200.0, 9000.0, 259_200.0].map(duration),
            ["2.00 us", "4.10 ms", "1.00 s", "90.5 s", "20 min", "2.50 h", "3.00 d"]
        );
        assert_eq!(
            [0.0, 0.001, 0.5, 0.999, 1.0].map(percent),
            ["0%", "<1%", "50%", ">99%", "100%"]
        );
    }

    #[test]
    fn rounding_up_never_widens_a_number() {
        for value in (0..44_000).map(|step| 1.001_f64.powi(step)) {
            assert!(bytes(value).len() <= 8 && count(value).len() <= 5, "{value}");
            assert!(duration(value / 1e11).len() <= 7, "{value}");
        }
    }
}
