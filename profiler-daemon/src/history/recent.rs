//! The last minutes of each workload on each mount, for the live page. It holds only what a series
//! would have shown, and in even steps, since the ends of points would give marks away.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use profiler_records::{
    counts::Op,
    names::{Mount, Workload},
    record::{Kind, Micros, Mounted, Point},
    store::Excerpt,
};
use tokio::time::sleep;

use super::{
    answers::Error,
    entry::State,
    handle::History,
    recorder::{Recorder, UNNAMED},
};
use crate::uptime::Uptime;

const KEPT_US: Micros = 300_000_000;
/// The time is read in so many slices, the newest first. Marks and samples get in between them.
const SLICES: i64 = 10;
/// At any of these, the answer goes less far back. Work is in flows, each times the steps that it is in.
const MOST_WORK: usize = 400_000;
const MOST_CELLS: usize = 100_000;
const MOST_ROWS: usize = 4096;
/// The work of reading a workload's or a mount's names.
const NAME_WORK: usize = 10;

/// Its times are ages, in microseconds before the sample that it ends with.
#[derive(Debug, Default)]
pub struct Recent {
    pub step_us: Micros,
    pub steps: i64,
    pub gaps: Vec<Gap>,
    pub rows: Vec<Row>,
}

/// A time in which nothing was recorded.
#[derive(Debug)]
pub struct Gap {
    pub start_us: Micros,
    pub end_us: Micros,
    pub is_restart: bool,
}

#[derive(Debug)]
pub struct Row {
    pub workload: Workload,
    pub mount: Mount,
    pub has_ended: bool,
    /// Calls, bytes and nanoseconds, by class and step. Step 0 is the newest.
    pub cells: BTreeMap<&'static str, BTreeMap<i64, [u64; 3]>>,
    /// By class, the nanoseconds for which a call had been stuck when an earlier daemon stopped.
    pub left_stuck: BTreeMap<&'static str, u64>,
}

/// The owner is part of it, since a job's cgroup can pass to another user.
type RowKey = ([String; 3], Option<u32>, Mount);

/// A tick is one interval. Like steps, ticks are counted back from the end.
#[derive(Default)]
pub(super) struct Gathering {
    recent: Recent,
    time_us: Micros,
    tick_us: Micros,
    /// `time_us` on the other clock. It is set by the first slice.
    end: Option<Uptime>,
    places: HashMap<RowKey, usize>,
    work: usize,
    cells: usize,
    is_full: bool,
}

impl History {
    /// Up to the sample of `time_us`, in steps of whole intervals.
    pub async fn recent(
        &self,
        time_us: Micros,
        interval: Duration,
        least_step: Duration,
    ) -> Result<Recent, Error> {
        // A sample is published a moment before the recorder gets it.
        let is_there = move |it: &mut Recorder| Ok(it.contents()?.now.time_us >= time_us);
        if !self.read(is_there).await? {
            sleep(Duration::from_millis(100)).await;
        }
        let mut gathering = Gathering::new(time_us, interval, least_step);
        while !gathering.is_done() {
            gathering = self.read(|it| gathering.add_slice(it).map(|()| gathering)).await?;
        }
        Ok(gathering.finish())
    }
}

impl Gathering {
    pub fn new(time_us: Micros, interval: Duration, least_step: Duration) -> Self {
        let tick_us = interval.as_micros().max(1);
        let step_us = least_step.as_micros().next_multiple_of(tick_us) as Micros;
        let recent = Recent { step_us, ..Recent::default() };
        Self { recent, time_us, tick_us: tick_us as Micros, ..Self::default() }
    }

    fn most_steps(&self) -> i64 {
        KEPT_US / self.recent.step_us
    }

    pub fn is_done(&self) -> bool {
        self.is_full || self.recent.steps >= self.most_steps()
    }

    /// Without the slice that did not fit.
    pub fn finish(self) -> Recent {
        let mut recent = self.recent;
        for row in &mut recent.rows {
            row.cells.retain(|_, cells| {
                cells.split_off(&recent.steps);
                !cells.is_empty()
            });
        }
        recent.rows.retain(|row| !row.cells.is_empty() || !row.left_stuck.is_empty());
        recent
    }

    pub fn add_slice(&mut self, recorder: &mut Recorder) -> Result<(), Error> {
        let contents = recorder.contents()?;
        let (archive, now) = (contents.archive, contents.now);
        let boot_us = archive.steady_boot_us().ok_or(Error::Unavailable)?;
        let end_us = self.end.map_or(now.uptime.0 - (now.time_us - self.time_us), |it| it.0);
        if self.end.replace(Uptime(end_us)).is_none() {
            let outages = archive.outages(Some(Uptime(end_us - KEPT_US))).into_iter();
            let gaps = outages.filter(|(it, _)| it.cause != UNNAMED).map(|(it, end)| Gap {
                start_us: end_us - end.0 + (it.end_us - it.start_us),
                end_us: end_us - end.0,
                is_restart: end <= contents.began,
            });
            self.recent.gaps = gaps.collect();
        }

        let Recent { step_us, steps: first, .. } = self.recent;
        let steps = [first, self.most_steps().min(first + (self.most_steps() / SLICES).max(1))];
        // With room for rounding to ticks, by a clock on which the end is at `end_us`.
        let tick_us = self.tick_us;
        let span = |end_us: Micros| {
            [end_us - steps[1] * step_us - tick_us, end_us - steps[0] * step_us + tick_us]
        };
        let mut held = HashSet::new();
        for entry in contents.entries.iter().filter(|it| it.kind() != Kind::Run) {
            let (record, own_end_us) = (&entry.live.record, entry.live.at(Uptime(end_us)));
            let (id, [from, to]) = (&record.header.id, span(own_end_us));
            held.insert(id);
            if self.is_full || record.header.end_us <= from || record.header.start_us >= to {
                continue;
            }
            // The file may have an older state of the first point that is in memory.
            let saved_to = record.points.first().map_or(to, |it| it.start_us.min(to));
            let saved = (!entry.live.has_all_points())
                .then(|| archive.with_store(|it| it.excerpt(id, [from, saved_to])).ok());
            let saved = saved.flatten().unwrap_or_default().points;
            let unsaved = record.points.iter().filter(|it| it.end_us > from && it.start_us < to);
            let (names, points) =
                ((&*record.workloads, &*record.mounts), saved.iter().chain(unsaved));
            self.add(names, points, own_end_us, steps, entry.state != State::Running);
        }
        for (id, ahead_us) in archive.with_store(|it| it.ran_between(span(boot_us + end_us)))? {
            if self.is_full || held.contains(&id) {
                continue;
            }
            let own_end_us = boot_us + end_us - ahead_us;
            // A damaged record costs no other.
            let Excerpt { workloads, mounts, points } =
                archive.with_store(|it| it.excerpt(&id, span(own_end_us))).unwrap_or_default();
            self.add((&workloads, &mounts), points.iter(), own_end_us, steps, true);
        }
        if !self.is_full {
            self.recent.steps = steps[1];
        }
        Ok(())
    }

    /// Adds the part of a record's points that is in these steps.
    fn add<'a>(
        &mut self,
        (workloads, mounts): (&[Workload], &[Mounted]),
        points: impl Iterator<Item = &'a Point>,
        end_us: Micros,
        steps: [i64; 2],
        has_ended: bool,
    ) {
        self.work += NAME_WORK * (1 + workloads.len() + mounts.len());
        let (mut places, per_step) = (HashMap::new(), self.recent.step_us / self.tick_us);
        for point in points {
            let ages = [point.end_us, point.start_us].map(|it| end_us.saturating_sub(it));
            let [first, last] = ticks(ages, self.tick_us);
            let own = (first.div_euclid(per_step).max(steps[0]))
                ..((last - 1).div_euclid(per_step) + 1).min(steps[1]);
            let is_before_restart = self.recent.gaps.iter().any(|gap| {
                gap.is_restart && (gap.end_us..=gap.start_us + self.tick_us).contains(&ages[0])
            });
            for flow in &point.flows {
                self.work += own.clone().count().max(1);
                if self.is_over_a_limit() {
                    return;
                }
                let key = flow.key;
                let names =
                    workloads.get(key.workload as usize).zip(mounts.get(key.mount as usize));
                let Some(((workload, mounted), class)) = names.zip(key.op.class()) else {
                    continue;
                };
                let place = *places
                    .entry((key.workload, key.mount))
                    .or_insert_with(|| self.place(workload, &mounted.mount, has_ended));
                let row = &mut self.recent.rows[place];
                if is_before_restart && flow.pending_ns > 0 && key.op != Op::Lock {
                    let age = row.left_stuck.entry(class.name()).or_default();
                    *age = flow.pending_ns.max(*age);
                }
                for step in own.clone() {
                    // Differences of running shares, so that the parts add up to the whole.
                    let share = |whole: u64, step: i64| {
                        let ticks = (step * per_step).clamp(first, last) - first;
                        (u128::from(whole) * ticks as u128 / (last - first) as u128) as u64
                    };
                    let part = [flow.calls, flow.bytes, flow.ns]
                        .map(|whole| share(whole, step + 1) - share(whole, step));
                    if part[..2] != [0, 0] {
                        let cell = row.cells.entry(class.name()).or_default().entry(step);
                        let cell = cell.or_insert_with(|| {
                            self.cells += 1;
                            [0; 3]
                        });
                        cell.iter_mut()
                            .zip(part)
                            .for_each(|(it, more)| *it = it.saturating_add(more));
                    }
                }
            }
        }
        self.is_over_a_limit();
    }

    fn is_over_a_limit(&mut self) -> bool {
        self.is_full =
            self.work > MOST_WORK || self.cells > MOST_CELLS || self.recent.rows.len() > MOST_ROWS;
        self.is_full
    }

    fn place(&mut self, workload: &Workload, mount: &Mount, has_ended: bool) -> usize {
        let Workload { cgroup, container, job_id, uid, .. } = workload;
        let key = ([cgroup, container, job_id].map(String::clone), *uid, mount.clone());
        let rows = &mut self.recent.rows;
        let place = *self.places.entry(key).or_insert_with(|| {
            let (workload, mount, (cells, left_stuck)) =
                (workload.clone(), mount.clone(), Default::default());
            rows.push(Row { workload, mount, has_ended, cells, left_stuck });
            rows.len() - 1
        });
        // A service goes on in one record after another.
        rows[place].has_ended &= has_ended;
        place
    }
}

/// The first tick of the time between two ages, and the one after its last. A sample is never quite
/// on time, and one for a mark is at any time: neither may smear a tick's counts into the next.
fn ticks(ages: [Micros; 2], tick_us: Micros) -> [i64; 2] {
    // Only a damaged record is further away.
    let ages = ages.map(|age| age.clamp(Micros::MIN / 4, Micros::MAX / 4));
    let [first, last] = ages.map(|age| (age + tick_us / 2).div_euclid(tick_us));
    let middle = ((ages[0] + ages[1]) / 2).div_euclid(tick_us);
    if first < last { [first, last] } else { [middle, middle + 1] }
}
