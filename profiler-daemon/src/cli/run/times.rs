//! Giving a record the command's own times. The daemon begins it before the command starts, and
//! ends it whenever it gets round to that.

use std::{
    mem,
    time::{Duration, Instant, SystemTime},
};

use profiler_records::record::{Gap, Micros, Point, Record, gpus, micros};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Span {
    start_us: Micros,
    /// The most by which the record can have begun earlier, even if the clock was set meanwhile.
    lead_us: Micros,
    length_us: Micros,
}

/// A moment by both clocks.
#[derive(Clone, Copy)]
pub struct Moment {
    pub instant: Instant,
    time: SystemTime,
}

impl Moment {
    pub fn now() -> Self {
        Self { instant: Instant::now(), time: SystemTime::now() }
    }
}

impl Span {
    /// Of a command that has just ended, and whose record began after `asked`.
    pub fn until_now(asked: Instant, began: Moment) -> Self {
        let us = |duration: Duration| duration.as_micros() as Micros;
        Self {
            start_us: micros(began.time),
            lead_us: us(began.instant - asked),
            length_us: us(began.instant.elapsed()).max(1),
        }
    }

    /// No count is lost. A record that was still running gets a gap up to the command's end.
    pub fn impose(&self, record: &mut Record) {
        let header = &mut record.header;
        let start = self.start_us.clamp(header.start_us, header.start_us + self.lead_us);
        let end = start + self.length_us;
        if mem::take(&mut header.running) {
            record.gaps.push(Gap { start_us: header.end_us, end_us: end });
        }
        (header.start_us, header.end_us) = (start, end);

        let gaps = record.gaps.iter_mut().flat_map(|it| [&mut it.start_us, &mut it.end_us]);
        let files = record.rows.files.iter_mut().flat_map(|it| [&mut it.first_us, &mut it.last_us]);
        let marks = record.marks.iter_mut().map(|it| &mut it.time_us);
        for time in gaps.chain(files.flatten()).chain(marks) {
            *time = (*time).clamp(start, end);
        }
        record.gaps.retain(|gap| gap.start_us < gap.end_us);
        record.points = squeeze(mem::take(&mut record.points), start, end);
    }
}

fn squeeze(points: Vec<Point>, start: Micros, end: Micros) -> Vec<Point> {
    let mut kept: Vec<Point> = Vec::with_capacity(points.len());
    for mut point in points {
        // Unlike calls, the time on a GPU that lies outside the command's is not the command's.
        let inside = (point.end_us.min(end) - point.start_us.max(start)).max(0);
        let share = inside as f64 / (point.end_us - point.start_us).max(1) as f64;
        point.usage.iter_mut().for_each(|usage| gpus::keep_share(usage, share));
        let earliest = kept.last().map_or(start, |last| last.end_us);
        point.start_us = point.start_us.max(earliest).min(end - 1);
        point.end_us = point.end_us.clamp(point.start_us + 1, end);
        match kept.last_mut() {
            Some(last) if last.end_us == end => last.absorb(point),
            _ => kept.push(point),
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use profiler_records::{
        counts::Op,
        record::{Flow, Key, Usage},
    };

    use super::*;

    #[test]
    fn calls_sampled_before_or_after_the_command_move_into_its_time() {
        let key = Key { workload: 0, phase: 0, mount: 0, op: Op::Read.into() };
        let flows = vec![Flow { calls: 1, ..Flow::new(key) }];
        let point = |(start_us, end_us)| Point {
            start_us,
            end_us,
            flows: flows.clone(),
            ..Point::default()
        };
        let squeezed = |spans: &[(Micros, Micros)]| {
            let points = squeeze(spans.iter().copied().map(point).collect(), 10, 50);
            Vec::from_iter(points.iter().map(|it| (it.start_us, it.end_us, it.flows[0].calls)))
        };
        assert_eq!(
            squeezed(&[(0, 5), (5, 20), (30, 900), (900, 901)]),
            [(10, 11, 1), (11, 20, 1), (30, 50, 2)]
        );
        assert_eq!(squeezed(&[(10, 20), (800, 900)]), [(10, 20, 1), (49, 50, 1)]);
    }

    #[test]
    fn a_gpu_is_held_no_longer_than_the_command_ran() {
        let usage = vec![Usage::default().with(gpus::HELD_NS, Some(100_000))];
        let point = Point { start_us: 0, end_us: 100, usage, ..Point::default() };
        assert_eq!(squeeze(vec![point], 10, 50)[0].usage[0].get(gpus::HELD_NS), Some(40_000));
    }
}
