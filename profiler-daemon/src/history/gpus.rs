//! What one record had of the GPUs in each sample.

use std::{collections::BTreeSet, time::Duration};

use profiler_records::record::{Usage, gpus::*, usage::sum};

use crate::{
    gpus::{Claim, Process, Reading},
    increments::Sample,
    uptime::Uptime,
};

#[derive(Default)]
pub struct GpuMeter {
    /// The cards that it held when all of them last answered.
    held: f64,
    /// Its processes on them. One that is ending has left its run and its namespace while the
    /// driver still lists it, and would pass for another job's.
    pids: BTreeSet<u32>,
}

impl GpuMeter {
    /// For the part of the sample after `since`. None if the record has nothing to do with GPUs then.
    pub fn read(
        &mut self,
        sample: &Sample,
        since: Uptime,
        is_own: impl Fn(&Process) -> bool,
    ) -> Option<Usage> {
        let (mut usage, mut from) = (Usage::default(), sample.start.max(since));
        let mut all = sample.gpus.iter().peekable();
        // A reading stands for the time since the one before, and the last also for the time after it.
        while let Some(timed) = all.next() {
            let to = all.peek().map_or(sample.end, |_| timed.time.min(sample.end)).max(from);
            let (before, told) = (self.held, timed.covers(from, to));
            let held = self.add(&mut usage, &timed.reading, told, &is_own);
            self.held = if timed.reading.is_whole { held } else { before.max(held) };
            let unread_ns = ns(self.held - held, told) + ns(before.max(held), (to - from) - told);
            usage = usage.with(UNREAD_NS, Some(unread_ns).filter(|&ns| ns > 0));
            from = to;
        }
        (!GpuUse::of([&usage]).is_empty()).then_some(usage)
    }

    /// Returns how many cards it holds.
    fn add(
        &mut self,
        usage: &mut Usage,
        reading: &Reading,
        time: Duration,
        is_own: impl Fn(&Process) -> bool,
    ) -> f64 {
        let (mut held, mut memory, mut pids) = (0.0, None, BTreeSet::new());
        for card in &reading.cards {
            let was_own = |it: &Process| it.pid.is_some_and(|pid| self.pids.contains(&pid));
            let own = Vec::from_iter(card.processes.iter().filter(|it| was_own(it) || is_own(it)));
            if own.is_empty() {
                continue;
            }
            pids.extend(own.iter().filter_map(|it| it.pid));
            let Claim { share, memory_bytes } = card.claim(&own);
            (held, memory) = (held + share, sum(memory, memory_bytes));
            usage.note(HELD_NS, ns(share, time));
            if share < 1.0 {
                usage.note(SHARED_NS, ns(share, time));
            }
            match card.utilisation {
                Some(busy) => usage.note(BUSY_NS, ns(share * busy, time)),
                None => usage.note(NO_UTILISATION_NS, ns(share, time)),
            }
            match card.watts {
                Some(watts) => usage.note(MICROJOULES, ns(share * watts / 1e3, time)),
                None => usage.note(NO_POWER_NS, ns(share, time)),
            }
        }
        memory.into_iter().for_each(|bytes| usage.note(MEMORY_BYTES, bytes));
        self.pids = pids;
        held
    }
}

fn ns(cards: f64, time: Duration) -> u64 {
    (cards * time.as_nanos() as f64).round() as u64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        gpus::{Card, Timed},
        increments::testing::sample,
    };

    const S: u64 = 1_000_000_000;

    fn card(pids: &[u32], utilisation: Option<f64>, watts: Option<f64>) -> Card {
        let process =
            |&pid| Process { pid: Some(pid), memory_bytes: Some(100), ..Process::default() };
        Card {
            utilisation,
            watts,
            processes: pids.iter().map(process).collect(),
            ..Card::default()
        }
    }

    /// Taken at this second, and good for six.
    fn at(second: i64, cards: Vec<Card>, is_whole: bool) -> Timed {
        let (time, reach) = (Uptime(second * 1_000_000), Duration::from_secs(6));
        Timed { reading: Reading { cards, is_whole }.into(), time, reach }
    }

    /// What this process had in a sample that ends with its last reading.
    fn read(meter: &mut GpuMeter, pid: u32, gpus: Vec<Timed>) -> GpuUse {
        let sample = Sample { end: gpus.last().unwrap().time, gpus, ..sample(0, []) };
        GpuUse::of(&meter.read(&sample, Uptime(0), |it| it.pid == Some(pid)))
    }

    #[test]
    fn a_shared_card_is_divided_by_processes_and_anothers_is_left_out() {
        let cards = vec![
            card(&[1], Some(0.5), Some(100.0)),
            card(&[1, 2, 3, 4], None, Some(400.0)),
            card(&[2], Some(1.0), Some(700.0)),
        ];
        let expected = GpuUse {
            held_ns: S + S / 4,
            busy_ns: Some(S / 2),
            shared_ns: S / 4,
            no_utilisation_ns: S / 4,
            microjoules: Some(200_000_000),
            memory_bytes: Some(200),
            ..GpuUse::default()
        };
        assert_eq!(read(&mut GpuMeter::default(), 1, vec![at(1, cards, true)]), expected);
    }

    #[test]
    fn cards_that_fall_silent_are_unread_until_they_are_known_to_be_free() {
        let meter = &mut GpuMeter::default();
        let mut next = |seconds, cards, is_whole| {
            let it =
                read(meter, 1, vec![at(seconds, vec![card(&[1], None, None); cards], is_whole)]);
            [it.held_ns / S, it.unread_ns / S]
        };
        assert_eq!(next(1, 0, false), [0, 0]);
        assert_eq!(next(1, 2, true), [2, 0]);
        assert_eq!(next(1, 1, false), [1, 1]);
        assert_eq!(next(1, 0, false), [0, 2]);
        assert_eq!(next(100, 1, true), [6, 188]);
        assert_eq!([next(1, 0, true), next(1, 0, false)], [[0, 0]; 2]);
    }

    #[test]
    fn each_reading_of_a_long_sample_counts_for_its_own_time() {
        let busy = |second, share| at(second, vec![card(&[1], Some(share), None)], true);
        let used =
            read(&mut GpuMeter::default(), 1, vec![busy(1, 1.0), busy(5, 0.0), busy(8, 0.5)]);
        assert_eq!((used.held_ns, used.busy_ns), (8 * S, Some(5 * S / 2)));
    }

    #[test]
    fn a_process_that_is_ending_is_not_taken_for_a_stranger() {
        let meter = &mut GpuMeter::default();
        read(meter, 1, vec![at(1, vec![card(&[1], None, None)], true)]);
        let used = read(meter, 2, vec![at(1, vec![card(&[1, 2], None, None)], true)]);
        assert_eq!([used.held_ns, used.shared_ns], [S, 0]);
    }
}
