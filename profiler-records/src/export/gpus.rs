//! The columns and counters of GPUs.

use super::sink::{Names, Type, Value, in_seconds};
use crate::{
    record::{Micros, Record, gpus::GpuUse},
    text::time::seconds,
};

pub const COLUMNS: Names = &[
    (Type::Number, "gpu_seconds gpu_busy_seconds gpu_shared_seconds gpu_unread_seconds"),
    (Type::Number, "gpu_utilisation gpu_joules"),
    (Type::Count, "gpu_memory_bytes"),
];

pub fn cells(it: GpuUse) -> [Value<'static>; 7] {
    let time = |ns| in_seconds((!it.is_empty()).then_some(ns));
    [
        time(it.held_ns),
        in_seconds(it.busy_ns),
        time(it.shared_ns),
        time(it.unread_ns),
        Value::Number(it.utilisation()),
        Value::Number(it.joules()),
        Value::Count(it.memory_bytes),
    ]
}

/// A trace's counters, each with the time from which it has a value. One keeps its value until the
/// next, so it falls to 0 where none is known.
pub fn counters(record: &Record, has: impl Fn(Micros) -> bool) -> Vec<(&'static str, Micros, f64)> {
    const NAMES: [&str; 4] = ["held GPUs", "busy GPUs", "GPU watts", "GPU memory bytes"];
    let mut lines = NAMES.map(|_| Vec::new());
    for point in record.points.iter().filter(|point| has(point.start_us)) {
        let used = GpuUse::of(&point.usage);
        let means = used.means(seconds(point.end_us - point.start_us));
        let values = means.into_iter().chain([used.memory_bytes.map(|it| it as f64)]);
        for (line, value) in lines.iter_mut().zip(values).filter(|_| !used.is_empty()) {
            if let Some(value) = value {
                line.pop_if(|&mut (time_us, _)| time_us == point.start_us);
                line.extend([(point.start_us, value), (point.end_us, 0.0)]);
            }
        }
    }
    let named = NAMES.into_iter().zip(lines);
    named.flat_map(|(name, line)| line.into_iter().map(move |it| (name, it.0, it.1))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        counts::Op,
        record::{Usage, gpus::HELD_NS, testing::*},
    };

    #[test]
    fn a_counter_ends_with_the_last_point_that_held_a_card() {
        let mut record = Record::of_job("1", "a");
        for cards in [Some(1), Some(2), None] {
            record.second(&[(Op::Read, calls(Op::Read, 1, 1, 1))]);
            let usage = Usage::default().with(HELD_NS, cards.map(|it| it * 1_000_000_000));
            record.points.last_mut().unwrap().add_usage(usage);
        }
        let expected = [(0, 1.0), (1, 2.0), (2, 0.0)];
        assert_eq!(
            counters(&record, |_| true),
            expected.map(|(second, cards)| ("held GPUs", START + second * SECOND, cards))
        );
    }
}
