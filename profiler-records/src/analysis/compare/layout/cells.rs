//! Figures of several runs in a cell or a column. Those that differ never read alike.

use crate::{
    analysis::document::Entry,
    text::format::{Measure, percent},
};

/// A dash for each that is absent.
pub fn each(values: &[Option<f64>], measure: Measure) -> Vec<String> {
    let mut texts = measure.apart(&Vec::from_iter(values.iter().flatten().copied())).into_iter();
    values.iter().map(|it| it.and_then(|_| texts.next()).unwrap_or_else(|| "-".into())).collect()
}

/// From the first of two to the second, or from the least of more to the most.
pub fn range(values: &[Option<f64>], measure: Measure) -> String {
    let extreme = |pick| values.iter().flatten().copied().reduce(pick);
    let ends = values.try_into().unwrap_or_else(|_| [f64::min, f64::max].map(extreme));
    let mut texts = each(&ends, measure);
    texts.dedup();
    texts.join(" to ")
}

/// Such as `+1.20 s (+40%)`. Without a share if the runs are not `comparable`.
pub fn change(both: [Option<f64>; 2], measure: Measure, comparable: bool) -> String {
    let [Some(before), Some(after)] = both else { return "-".into() };
    let (sign, size) = (if after < before { "-" } else { "+" }, (after - before).abs());
    let share = match percent(size / before) {
        _ if size < 1e-9 => return "none".into(),
        _ if !comparable => String::new(),
        _ if before == 0.0 => " (new)".into(),
        bound if bound.starts_with(['<', '>']) => format!(" ({bound})"),
        share => format!(" ({sign}{share})"),
    };
    format!("{sign}{}{share}", measure.show(size))
}

/// The cells `Time` and `Change`.
pub fn times(both: [Option<f64>; 2], comparable: bool) -> [Entry; 2] {
    [range(&both, Measure::Seconds), change(both, Measure::Seconds, comparable)].map(Entry::from)
}

/// The note under a table that shows only the first of its rows.
pub fn more(all: usize, shown: usize) -> String {
    if all > shown { format!("--json has {} smaller ones.", all - shown) } else { String::new() }
}
