//! The answer in one sentence.

use super::{run::Run, variation::judged};
use crate::text::format::{Measure, percent, some_of};

pub fn of(runs: &[Run]) -> String {
    let doubted = runs.iter().filter(|run| !run.doubts.is_empty());
    let doubts = some_of(doubted.map(|run| format!("{} {}", run.label, run.doubts.join(" and "))));
    let Some(mut judged) = judged(runs) else { return format!("Not comparable: {doubts}.") };
    let result = match runs {
        [first, second] => of_two(first, second),
        _ => {
            judged.sort_by(|a, b| a.total.seconds.total_cmp(&b.total.seconds));
            let [least, most] = [judged[0], judged[judged.len() - 1]];
            match &Measure::Seconds.apart(&[least.total.seconds, most.total.seconds])[..] {
                [from, to] if from != to => {
                    format!("They took from {from} ({}) to {to} ({}).", least.label, most.label)
                }
                times => format!("Each took {}.", times[0]),
            }
        }
    };
    if doubts.is_empty() { result } else { format!("{result} Left out: {doubts}.") }
}

fn of_two(first: &Run, second: &Run) -> String {
    let [before, after] = [first, second].map(|run| run.total.seconds);
    let share = (after - before).abs() / before.max(1e-6);
    let (how_long, shorter) = match after < before {
        _ if share < 0.01 => {
            return format!("{} took about as long as {}.", second.label, first.label);
        }
        true => (format!("{} less time than", percent(share)), second),
        false if share < 1.0 => (format!("{} more time than", percent(share)), first),
        false => (format!("{:.1} times as long as", share + 1.0), first),
    };
    let unknown = (shorter.exit_status.is_none())
        .then(|| format!(" Whether {} succeeded is not recorded.", shorter.label));
    format!("{} took {how_long} {}.{}", second.label, first.label, unknown.unwrap_or_default())
}
