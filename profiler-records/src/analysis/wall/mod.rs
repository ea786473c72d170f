//! From the time of threads to the time on the clock. Eight workers that each read for ten seconds
//! side by side cost a job ten seconds, and not eighty.

mod effort;
mod team;

use std::ops::Range;

pub use self::effort::{activity_of, on_cpu_seconds, unfinished};
use self::{effort::Effort, team::Team};
use crate::{
    counts::Activity,
    record::{Micros, Record},
    text::time::seconds,
};

pub type Window = Range<Micros>;

const STEPS: Micros = 512;
/// A call's time is known only to a point, so one thread can seem to be this many.
const JITTER: f64 = 1.3;
/// A GPU that idles for less is between kernels, and not short of data.
const LEAST_IDLE_SHARE: f64 = 0.25;
/// What a job does to get its input.
pub const INPUT: [Activity; 4] = [Activity::Read, Activity::Fault, Activity::Open, Activity::Stat];

/// Seconds, summed over threads and as the clock had them.
#[derive(Clone, Copy, Default)]
struct Time {
    threads: f64,
    clock: f64,
}

impl Time {
    fn add(&mut self, threads: f64, pace: f64) {
        self.threads += threads;
        self.clock += threads * pace;
    }
}

/// Sums over the records.
#[derive(Clone, Default)]
struct Step {
    /// The time for which records ran.
    present: f64,
    io: [Time; Activity::COUNT],
    cpu: Time,
    gpu_idle: f64,
    /// The part of that in which input was being read.
    starved: f64,
}

/// Equal steps from a profile's start to its end.
#[derive(Clone, Copy)]
struct Grid {
    start_us: Micros,
    step_us: Micros,
}

impl Grid {
    /// Each step that the window touches, and the seconds that they have in common.
    fn cover(self, window: &Window) -> impl Iterator<Item = (usize, f64)> + use<> {
        let Self { start_us, step_us } = self;
        let [from, to] =
            [window.start, window.end].map(|it| (it - start_us).clamp(0, STEPS * step_us));
        (from / step_us..(to + step_us - 1) / step_us).map(move |at| {
            (at as usize, seconds(to.min((at + 1) * step_us) - from.max(at * step_us)))
        })
    }
}

pub struct Wall {
    grid: Grid,
    whole: Window,
    steps: Vec<Step>,
    /// The most that I/O cost any one record. The others wait for it.
    slowest: f64,
    /// How much more that is than the mean. It is set at the finish.
    lag: f64,
}

impl Wall {
    pub fn new(whole: Window) -> Self {
        let grid = Grid { start_us: whole.start, step_us: (whole.end - whole.start) / STEPS + 1 };
        Self { grid, whole, steps: vec![Step::default(); STEPS as usize], slowest: 0.0, lag: 1.0 }
    }

    pub fn add(&mut self, record: &Record) {
        let (efforts, team) = (Effort::of(record, self.grid), Team::of(record));
        let mut all_io = 0.0;
        for (at, length) in self.grid.cover(&(record.header.start_us..record.header.end_us)) {
            let (step, effort) = (&mut self.steps[at], &efforts[at]);
            let computing = effort.computing(length);
            let threads = (effort.io.iter().sum::<f64>() + computing) / length;
            let start_us = self.grid.start_us + at as Micros * self.grid.step_us;
            let team =
                team.as_ref().filter(|it| it.works_in(start_us..start_us + self.grid.step_us));
            let pace = |activity| match team {
                Some(team) => team.pace(activity, threads),
                None => pace_of(threads),
            };
            let paces = Activity::ALL.map(|it| pace(Some(it)));
            let io = effort.io.iter().zip(paces).map(|(time, pace)| time * pace).sum::<f64>();
            let fit = if io > JITTER * length { length / io } else { 1.0 };
            for ((sum, time), pace) in step.io.iter_mut().zip(effort.io).zip(paces) {
                sum.add(time, pace * fit);
            }
            if computing > 0.0 {
                step.cpu.add(computing, pace(None).min((length - io).max(0.0) / computing));
            }
            let idle = effort.gpu_idle_share().unwrap_or(0.0);
            let input = INPUT.map(|it| effort.io[it as usize] * paces[it as usize] * fit);
            step.gpu_idle += idle * length;
            if idle >= LEAST_IDLE_SHARE {
                step.starved += input.iter().sum::<f64>().min(idle * length);
            }
            step.present += length;
            all_io += io * fit;
        }
        self.slowest = self.slowest.max(all_io);
    }

    pub fn finish(mut self) -> Self {
        self.lag = (self.slowest / self.io(&self.whole).max(f64::MIN_POSITIVE)).max(1.0);
        self
    }

    pub fn whole(&self) -> Window {
        self.whole.clone()
    }

    pub fn seconds(&self) -> f64 {
        seconds(self.whole.end - self.whole.start)
    }

    fn sum(&self, window: &Window, figure: impl Fn(&Step) -> f64) -> f64 {
        // Even a window of no length lies in a step.
        let steps = self.grid.cover(&(window.start - 1..window.end + 1));
        steps.map(|(at, _)| figure(&self.steps[at])).sum()
    }

    /// Records that ran side by side count as their mean.
    fn mean(&self, window: &Window, figure: impl Fn(&Step) -> f64) -> f64 {
        self.sum(window, |step| figure(step) / (step.present / seconds(self.grid.step_us)).max(1.0))
    }

    pub fn io(&self, window: &Window) -> f64 {
        self.lag * self.mean(window, |step| step.io.iter().map(|it| it.clock).sum())
    }

    /// Outside the calls.
    pub fn cpu(&self, window: &Window) -> f64 {
        self.mean(window, |step| step.cpu.clock)
    }

    /// Neither in a call nor on the CPU.
    pub fn waiting(&self, window: &Window) -> f64 {
        (seconds(window.end - window.start) - self.io(window) - self.cpu(window)).max(0.0)
    }

    pub fn gpu_idle(&self) -> f64 {
        self.mean(&self.whole, |step| step.gpu_idle)
    }

    /// The time in which GPUs were idle while input was being read.
    pub fn starved(&self, window: &Window) -> f64 {
        self.mean(window, |step| step.starved)
    }

    /// What one second of a thread cost on the clock: in calls of an activity, or else on the CPU.
    pub fn pace(&self, activity: Option<Activity>, window: &Window) -> f64 {
        let time = |step: &Step| activity.map_or(step.cpu, |it| step.io[it as usize]);
        let within = |window| {
            let threads = self.sum(window, |step| time(step).threads);
            (threads > 0.0).then(|| self.mean(window, |step| time(step).clock) / threads)
        };
        let lag = activity.map_or(1.0, |_| self.lag);
        within(window).or_else(|| within(&self.whole)).map_or(1.0, |it| (it * lag).min(1.0))
    }

    /// The stretch that has nearly all of an activity's time.
    pub fn stretch(&self, activity: Activity) -> Window {
        let time = |step: &Step| step.io[activity as usize].threads;
        let edge = 0.02 * self.sum(&self.whole, time);
        let skipped = |steps: &mut dyn Iterator<Item = &Step>| {
            let sums = steps.scan(0.0, |sum, step| {
                *sum += time(step);
                Some(*sum)
            });
            sums.take_while(|&sum| sum < edge).count() as Micros
        };
        let steps =
            [skipped(&mut self.steps.iter()), STEPS - skipped(&mut self.steps.iter().rev())];
        let [from, to] =
            steps.map(|it| (self.grid.start_us + it * self.grid.step_us).min(self.whole.end));
        from..to
    }
}

/// Threads that are busy at once share the clock's time evenly.
fn pace_of(threads: f64) -> f64 {
    if threads > JITTER { 1.0 / threads } else { 1.0 }
}
