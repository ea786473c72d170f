//! Numbers for people: three digits and a unit, in ASCII.

use std::collections::BTreeSet;

/// Such as `512 B` or `1.50 MiB`, in at most 8 characters.
pub fn bytes(bytes: f64) -> String {
    Measure::Bytes.show(bytes)
}

/// A count or a rate, such as `7`, `0.50` or `12.3k`, in at most 5 characters.
pub fn count(count: f64) -> String {
    Measure::Count.show(count)
}

/// Such as `4.10 ms`, `20.5 min` or `2.50 h`, in at most 8 characters.
pub fn duration(seconds: f64) -> String {
    Measure::Seconds.show(seconds)
}

/// A share from 0 to 1. Only none is `0%`, and only all is `100%`.
pub fn percent(share: f64) -> String {
    // Sums of seconds are a little off.
    match (share * 1e14).round() / 1e12 {
        percent if !percent.is_finite() => "-".into(),
        ..=0.0 => "0%".into(),
        ..1.0 => "<1%".into(),
        percent if percent > 99.0 && percent < 100.0 => ">99%".into(),
        percent => format!("{percent:.0}%"),
    }
}

/// What a figure is of. None is negative, and only none reads as zero.
#[derive(Clone, Copy, Debug)]
pub enum Measure {
    Bytes,
    Count,
    Seconds,
}

impl Measure {
    pub fn show(self, value: f64) -> String {
        self.with_more_digits(value, 0)
    }

    /// For figures that stand side by side: with as many digits as it takes to tell them apart.
    pub fn apart(self, values: &[f64]) -> Vec<String> {
        let exact = Vec::from_iter(values.iter().map(|&value| self.exactly(value)));
        let different = |texts: &[String]| BTreeSet::from_iter(texts).len();
        (0..=3)
            .map(|more| Vec::from_iter(values.iter().map(|&it| self.with_more_digits(it, more))))
            .find(|texts| different(texts) >= different(&exact))
            .unwrap_or(exact)
    }

    fn exactly(self, value: f64) -> String {
        let digits = format!("{:.9}", value.abs());
        digits.trim_end_matches('0').trim_end_matches('.').to_owned()
            + [" B", "", " s"][self as usize]
    }

    fn with_more_digits(self, value: f64, more: usize) -> String {
        if !value.is_finite() {
            return "-".into();
        }
        // An empty sum is -0.
        let value = if value > 0.0 { value } else { 0.0 };
        let is_whole = value < 999.5 && value.fract() == 0.0;
        let in_units = |step, units: &[&str], mut value: f64| {
            let mut unit = 0;
            while value >= 999.5 && unit + 1 < units.len() {
                (value, unit) = (value / step, unit + 1);
            }
            let decimals = usize::from(value < 99.95) + usize::from(value < 9.995) + more;
            fixed(value, decimals) + units[unit]
        };
        match (self, value) {
            (Self::Bytes, ..999.5) => fixed(value, if is_whole { 0 } else { more }) + " B",
            (Self::Bytes, _) => {
                in_units(1024.0, &[" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"], value)
            }
            (Self::Count, _) if is_whole => fixed(value, 0),
            (Self::Count, 10.0..999.5) => fixed(value, more),
            (Self::Count, _) => in_units(1000.0, &["", "k", "M", "G", "T", "P", "E"], value),
            (Self::Seconds, ..999.5) => in_units(1000.0, &[" us", " ms", " s"], value * 1e6),
            (Self::Seconds, ..3600.0) => in_units(1.0, &[" min"], value / 60.0),
            (Self::Seconds, ..172_800.0) => in_units(1.0, &[" h"], value / 3600.0),
            (Self::Seconds, _) => in_units(1.0, &[" d"], value / 86_400.0),
        }
    }
}

/// A few different values, and how many more there are.
pub fn some_of<T: AsRef<str>>(values: impl IntoIterator<Item = T>) -> String {
    let all = BTreeSet::from_iter(values.into_iter().map(|value| value.as_ref().to_owned()));
    let listed = Vec::from_iter(all.iter().take(8).cloned()).join(", ");
    if all.len() > 8 { format!("{listed} and {} more", all.len() - 8) } else { listed }
}

fn fixed(value: f64, decimals: usize) -> String {
    match 0.1_f64.powi(decimals as i32) {
        least if value > 0.0 && value < least * 0.51 => format!("<{least:.decimals$}"),
        _ => format!("{value:.decimals$}"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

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
            ["2.00 us", "4.10 ms", "1.00 s", "90.5 s", "20.0 min", "2.50 h", "3.00 d"]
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
            assert!(duration(value / 1e11).len() <= 8, "{value}");
        }
    }

    #[test]
    fn only_none_reads_as_zero_and_that_has_no_sign() {
        let all = |value| [bytes, count, duration, percent].map(|show| show(value)).join(" ");
        for none in [0.0, -0.0, -1e-12, [0.0; 0].into_iter().sum()] {
            assert_eq!(all(none), "0 B 0 0.00 us 0%");
        }
        assert_eq!(all(1e-9), "<1 B <0.01 <0.01 us <1%");
        assert_eq!([f64::NAN, f64::INFINITY].map(all), ["- - - -"; 2]);
        assert_eq!(percent([0.1; 10].into_iter().sum()), "100%");
    }

    #[test]
    fn figures_side_by_side_get_the_digits_that_tell_them_apart() {
        let gib = f64::from(1 << 30);
        for (measure, values, expected) in [
            (Measure::Seconds, [1185.0, 1216.0], ["19.8 min", "20.3 min"]),
            (Measure::Seconds, [36_000.0, 36_031.0], ["10.00 h", "10.01 h"]),
            (Measure::Seconds, [0.1 + 0.2, 0.3], ["300 ms", "300 ms"]),
            (Measure::Count, [12_310.0, 12_340.0], ["12.31k", "12.34k"]),
            (Measure::Bytes, [gib, gib + 1.0], ["1073741824 B", "1073741825 B"]),
        ] {
            assert_eq!(measure.apart(&values), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn figures_read_alike_only_if_they_are_equal(size in 0..40_u32, base in 1..1000_u64, step in 0..3_u64) {
            let whole = [0, step].map(|more| ((base << size >> 2) + more) as f64);
            for (measure, unit) in [(Measure::Bytes, 1.0), (Measure::Count, 1.0), (Measure::Seconds, 1e6)] {
                let texts = measure.apart(&whole.map(|it| it / unit));
                prop_assert_eq!(texts[0] == texts[1], step == 0, "{:?}", texts);
            }
        }
    }
}
