//! The way from the sampler to the recorder. The sampler never waits for it: while the recorder's
//! disk hangs, samples are merged, and only when even that leaves no room are they refused.
//!
//! The recorder sleeps until there is something to do at once, and takes the samples in between
//! together. That costs a fraction of waking for each.

use std::{
    path::PathBuf,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
};

use super::{fold, lookout::Lookout, sample::Sample};
use crate::uptime::Uptime;

/// About 10 MiB.
const MOST_INCREMENTS: usize = 65_536;
/// Room for a sample without any, and for the processes of its runs.
const INCREMENTS_PER_SAMPLE: usize = 16;
/// About 10 MiB, with efforts counted among them. One more sample can bring any number.
const MOST_DETAILS: usize = 16_384;

/// Reading or writing so many bytes changes a job's page cache enough to look at that.
pub const MUCH_DATA: u64 = 16 << 20;

/// What the recorder must be woken for, besides a new scope, much data and a sample that was asked for.
#[derive(Default)]
pub struct Wake {
    /// The first sample that ends after this.
    pub at: Uptime,
    /// The end of one of these cgroups.
    pub folders: Vec<PathBuf>,
}

#[derive(Default)]
struct State {
    /// Each with whether all the folders were there just after it.
    samples: Vec<(Sample, bool)>,
    size: usize,
    details: usize,
    is_full: bool,
    wake: Arc<Wake>,
    is_ringing: bool,
    is_closed: bool,
}

#[derive(Clone, Default)]
pub struct Bell(Arc<(Mutex<State>, Condvar)>);

pub struct Sender(Bell, Lookout);
pub struct Receiver(Bell);

pub fn queue() -> (Sender, Receiver) {
    let bell = Bell::default();
    (Sender(bell.clone(), Lookout::new()), Receiver(bell))
}

impl Bell {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Wakes the recorder.
    pub fn ring(&self) {
        self.lock().is_ringing = true;
        self.0.1.notify_one();
    }
}

fn size(sample: &Sample) -> usize {
    let processes: usize = sample.runs.iter().map(|run| run.processes.len()).sum();
    let cards = sample.gpus.iter().flat_map(|it| &it.reading.cards);
    let of_gpus: usize = cards.map(|card| 1 + 2 * card.processes.len()).sum();
    sample.increments.len() + INCREMENTS_PER_SAMPLE + processes / 32 + of_gpus
}

fn details(sample: &Sample) -> usize {
    sample.details.len() + sample.efforts.len()
}

impl Sender {
    pub fn has_room(&self) -> bool {
        !self.0.lock().is_full
    }

    /// Returns false if there was no room for it.
    pub fn offer(&mut self, sample: Sample) -> bool {
        let wake = Arc::clone(&self.0.lock().wake);
        let are_there = sample.is_tick && self.1.are_there(&wake.folders);
        let moved = || sample.details.iter().map(|it| it.work.bytes()).sum::<u64>();
        let is_urgent =
            !are_there || sample.has_new_scope || sample.end >= wake.at || moved() >= MUCH_DATA;

        let mut state = self.0.lock();
        if state.is_full {
            return false;
        }
        // A recorder that keeps up gets every name.
        let is_behind = state.details > MOST_DETAILS;
        state.size += size(&sample);
        state.details += details(&sample);
        state.samples.push((sample, are_there));
        if state.size > MOST_INCREMENTS || is_behind {
            state.merge();
        }
        let is_urgent =
            is_urgent || state.size > MOST_INCREMENTS / 8 || state.details > MOST_DETAILS / 8;
        drop(state);
        if is_urgent {
            self.0.ring();
        }
        true
    }
}

impl State {
    fn merge(&mut self) {
        let whole = self.samples.iter().rposition(|(sample, _)| sample.elders.is_some());
        let mut later = self.samples.split_off(whole.map_or(0, |at| at + 1)).into_iter();
        let merged = later.next().map(|(first, _)| first.absorb(later.map(|(sample, _)| sample)));
        if let Some(mut sample) = merged {
            sample.details = fold::details(sample.details, MOST_DETAILS / 2);
            sample.efforts = fold::efforts(sample.efforts, MOST_DETAILS / 4);
            self.samples.push((sample, false));
        }
        self.details = self.samples.iter().map(|(sample, _)| details(sample)).sum();
        self.size = self.samples.iter().map(|(sample, _)| size(sample)).sum();
        self.is_full = self.size > MOST_INCREMENTS / 2;
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        self.0.lock().is_closed = true;
        self.0.ring();
    }
}

impl Receiver {
    pub fn bell(&self) -> Bell {
        self.0.clone()
    }

    /// The samples that wait, each with whether all the folders of the last [`Wake`] outlasted it.
    pub fn take(&self) -> Vec<(Sample, bool)> {
        let mut state = self.0.lock();
        (state.size, state.details, state.is_full) = (0, 0, false);
        std::mem::take(&mut state.samples)
    }

    /// Returns false once the sampler has stopped.
    pub fn sleep(&self, wake: Wake) -> bool {
        let mut state = self.0.lock();
        // Those were judged by other folders.
        state.samples.iter_mut().for_each(|(_, are_there)| *are_there = false);
        state.is_ringing |= !state.samples.is_empty();
        state.wake = wake.into();
        let woken = self.0.0.1.wait_while(state, |state| !state.is_ringing);
        let mut state = woken.unwrap_or_else(PoisonError::into_inner);
        state.is_ringing = false;
        !state.is_closed
    }
}

#[cfg(test)]
mod tests {
    use profiler_records::counts::Op;

    use super::*;
    use crate::{
        increments::{
            Detail, Effort, Used,
            testing::{call, file, increment, job, sample, volume},
        },
        sighting::Target,
    };

    #[test]
    fn a_recorder_that_hangs_for_hours_gets_every_count() {
        let (mut sender, receiver) = queue();
        let (scopes, volume) = (Vec::from_iter((0..100).map(|id| job(id, 1))), volume("/a"));
        for second in 0..10_000 {
            let all = scopes.iter().map(|scope| increment(scope, &volume, Op::Write, 3));
            assert!(sender.offer(sample(second, all)));
        }
        let samples = Vec::from_iter(receiver.take().into_iter().map(|(sample, _)| sample));
        let all = Vec::from_iter(samples.iter().flat_map(|sample| &sample.increments));
        assert_eq!(all.iter().map(|it| it.calls.sums()[2]).sum::<u64>(), 10_000 * 100 * 3);
        assert!(all.len() <= MOST_INCREMENTS && samples[0].start == Uptime(0));
        assert!(samples.windows(2).all(|pair| pair[0].end == pair[1].start));
    }

    #[test]
    fn a_storm_of_files_behind_a_hung_recorder_costs_its_user_the_names_of_the_cheapest() {
        let ((mut sender, receiver), volume) = (queue(), volume("/a"));
        let (greedy, modest) = (job(1, 1), job(2, 2));
        let write = |scope, path: String, ns| call(scope, &volume, file(&path), Op::Write, 1, ns);
        for second in 0..40 {
            let many = (0..2000).map(|at| {
                let ns = if (second, at) == (3, 5) { 1000 } else { 2 };
                write(&greedy, format!("/a/{}/{second}-{at}", at % 2), ns)
            });
            let details = many.chain([write(&modest, format!("/a/own/{second}"), 1)]).collect();
            let (scope, runs, actor) = (greedy.clone(), Box::default(), Arc::default());
            let efforts = vec![Effort {
                scope,
                runs,
                actor,
                used: Used { processes: 1, cpu_ns: 5, ..Used::default() },
            }];
            assert!(sender.offer(Sample { details, efforts, ..sample(second, []) }));
            assert!(receiver.0.lock().details <= MOST_DETAILS + 2002);
        }

        let samples = Vec::from_iter(receiver.take().into_iter().map(|(sample, _)| sample));
        let bytes = |is_it: &dyn Fn(&Target) -> bool| -> u64 {
            let all = samples.iter().flat_map(|sample| &sample.details);
            all.filter(|it| is_it(&it.target)).map(|it| it.work.bytes()).sum()
        };
        let named =
            |start| bytes(&|it| matches!(it, Target::File(path) if path.starts_with(start)));
        let within = |folder: &str| bytes(&|it| *it == Target::Within(folder.into()));
        assert_eq!([named("/a/0/") + within("/a/0"), named("/a/own/")], [40_000, 40]);
        assert_eq!([bytes(&|_| true), bytes(&|it| *it == file("/a/1/3-5"))], [80_040, 1]);
        assert_eq!(
            samples.iter().flat_map(|it| &it.efforts).map(|it| it.used.cpu_ns).sum::<u64>(),
            200
        );
    }

    #[test]
    fn one_sample_keeps_all_its_names_and_wakes_the_recorder_if_they_are_many() {
        let ((mut sender, receiver), volume, job) = (queue(), volume("/a"), job(1, 1));
        receiver.0.lock().wake = Wake { at: Uptime(i64::MAX), folders: Vec::new() }.into();
        let write = |at: usize| call(&job, &volume, file(&format!("/a/{at}")), Op::Write, 1, 1);
        for (files, is_ringing) in [(100, false), (2 * MOST_DETAILS, true)] {
            let details: Vec<Detail> = (0..files).map(write).collect();
            sender.offer(Sample { details, ..sample(0, []) });
            assert_eq!(receiver.0.lock().is_ringing, is_ringing);
            assert_eq!(receiver.take()[0].0.details.len(), files);
        }
    }

    #[test]
    fn what_cannot_be_merged_is_refused_until_the_recorder_is_back() {
        let ((mut sender, receiver), volume) = (queue(), volume("/a"));
        let offer = |sender: &mut Sender, second| {
            let all = (0..1000).map(|_| increment(&job(0, 1), &volume, Op::Write, 1));
            sender.offer(sample(second, all))
        };
        assert!(
            (60..70).contains(&(0..100).take_while(|&second| offer(&mut sender, second)).count())
        );
        assert!(!sender.has_room());
        receiver.take();
        assert!(offer(&mut sender, 100));
    }
}
