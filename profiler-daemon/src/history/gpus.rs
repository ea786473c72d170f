//! What one record had of the GPUs in each sample.

use std::time::Duration;

use profiler_records::record::{Usage, gpus::*};

use crate::{
    gpus::{Claim, PATIENCE, Process},
    increments::Sample,
    uptime::Uptime,
};

#[derive(Default)]
pub struct GpuMeter {
    /// The cards that it held when all of them last answered.
    held: f64,
}

impl GpuMeter {
    /// For the part of the sample after `since`. None if the record has nothing to do with GPUs then.
    pub fn read(
        &mut self,
        sample: &Sample,
        since: Uptime,
        is_own: impl Fn(&Process) -> bool,
    ) -> Option<Usage> {
        let reading = sample.gpus.as_ref()?;
        let time = sample.end - sample.start.max(since);
        // Samples that were merged have only the last one's reading.
        let read = time.min(sample.interval + PATIENCE);
        let ns = |cards: f64, time: Duration| (cards * time.as_nanos() as f64).round() as u64;
        let (mut usage, mut held, mut memory) = (Usage::default(), 0.0, None);
        for card in &reading.cards {
            let Some(Claim { share, memory_bytes }) = card.claim(&is_own) else { continue };
            held += share;
            memory = memory.into_iter().chain(memory_bytes).reduce(u64::saturating_add);
            usage.note(HELD_NS, ns(share, read));
            if share < 1.0 {
                usage.note(SHARED_NS, ns(share, read));
            }
            match card.utilisation {
                Some(busy) => usage.note(BUSY_NS, ns(share * busy, read)),
                None => usage.note(NO_UTILISATION_NS, ns(share, read)),
            }
            match card.watts {
                Some(watts) => usage.note(MICROJOULES, ns(share * watts / 1e3, read)),
                None => usage.note(NO_POWER_NS, ns(share, read)),
            }
        }
        self.held = if reading.is_whole { held } else { self.held.max(held) };
        let unread_ns = ns(self.held - held, read) + ns(self.held, time - read);
        let usage =
            usage.with(MEMORY_BYTES, memory).with(UNREAD_NS, Some(unread_ns).filter(|&ns| ns > 0));
        (self.held > 0.0 && !time.is_zero()).then_some(usage)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        gpus::{Card, Reading},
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

    /// What the process 1 had in these seconds.
    fn read(meter: &mut GpuMeter, seconds: i64, cards: Vec<Card>, is_whole: bool) -> GpuUse {
        let (gpus, interval) = (Some(Reading { cards, is_whole }.into()), Duration::from_secs(1));
        let [start, end] = [0, seconds * 1_000_000].map(Uptime);
        let sample = Sample { gpus, start, end, interval, ..sample(0, []) };
        GpuUse::of(&meter.read(&sample, start, |it| it.pid == Some(1)))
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
        assert_eq!(read(&mut GpuMeter::default(), 1, cards, true), expected);
    }

    #[test]
    fn cards_that_fall_silent_are_unread_until_they_are_known_to_be_free() {
        let meter = &mut GpuMeter::default();
        let mut next = |seconds, cards, is_whole| {
            let it = read(meter, seconds, vec![card(&[1], None, None); cards], is_whole);
            [it.held_ns / S, it.unread_ns / S]
        };
        assert_eq!(next(1, 0, false), [0, 0]);
        assert_eq!(next(1, 2, true), [2, 0]);
        assert_eq!(next(1, 1, false), [1, 1]);
        assert_eq!(next(1, 0, false), [0, 2]);
        assert_eq!(next(100, 1, true), [6, 94]);
        assert_eq!([next(1, 0, true), next(1, 0, false)], [[0, 0]; 2]);
    }
}
