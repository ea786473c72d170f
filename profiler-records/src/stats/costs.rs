//! What one job cost, by hour, program and filesystem. Rankings and the data set are both sums of these.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};

use crate::{
    analysis::Report,
    counts::{Activity, Class, Work},
    record::{
        Micros, Mounted, Record,
        load::{HOUR_US, Need, hour_of},
    },
};

/// Further programs of a record count as this one.
const MOST_PROGRAMS: usize = 12;
pub const OTHER: &str = "(other)";
const MEASURES: usize = 5;

/// All but the time are of what reached storage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// Inside calls, over all threads.
    pub io_seconds: f64,
    pub read_bytes: f64,
    pub write_bytes: f64,
    pub metadata_calls: f64,
    pub syncs: f64,
}

impl Figures {
    fn each(&mut self) -> [&mut f64; MEASURES] {
        let Self { io_seconds, read_bytes, write_bytes, metadata_calls, syncs } = self;
        [io_seconds, read_bytes, write_bytes, metadata_calls, syncs]
    }

    pub fn values(mut self) -> [f64; MEASURES] {
        self.each().map(|it| *it)
    }

    /// Adds these shares of another's.
    pub fn add(&mut self, more: Self, shares: [f64; MEASURES]) {
        for ((sum, more), share) in self.each().into_iter().zip(more.values()).zip(shares) {
            *sum += more * share;
        }
    }

    pub fn weight(&self) -> f64 {
        Need::Read.weigh(self.read_bytes + self.write_bytes, 0.0)
            + Need::Change.weigh(self.metadata_calls, 0.0)
            + Need::Fsync.weigh(self.syncs, 0.0)
    }
}

/// The server stores it in the order of these fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// Within one hour, and never empty.
    pub start_us: Micros,
    pub end_us: Micros,
    pub program: String,
    /// A shared one's name. A local one goes by its mount, so that those of all nodes are one.
    pub filesystem: String,
    pub mount: String,
    pub figures: Figures,
    /// The kind of a finding, and its seconds on the clock. Such a row has no figures.
    pub finding: String,
    pub lost_seconds: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Costs {
    /// Several are joined by commas.
    pub image: String,
    pub rows: Vec<Cost>,
}

impl Cost {
    /// How much of it lies in a time, from 0 to 1.
    pub fn share_in(&self, time: &Range<Micros>) -> f64 {
        let within_us = self.end_us.min(time.end).saturating_sub(self.start_us.max(time.start));
        within_us.max(0) as f64 / (self.end_us - self.start_us) as f64
    }
}

/// Adds up a job's records. The key is the hour, the filesystem and the program.
#[derive(Default)]
pub struct Tally(BTreeMap<(Micros, String, String), Cost>);

fn filesystem(mounted: &Mounted) -> &str {
    let is_local = mounted.filesystem.is_empty() || Mounted::is_local(&mounted.filesystem);
    if is_local { &mounted.mount.path } else { &mounted.filesystem }
}

/// The parts of a time in each hour, each with its share.
fn by_hour(time: &Range<Micros>) -> impl Iterator<Item = (Range<Micros>, f64)> + use<> {
    let (start_us, end_us) = (time.start, time.end.max(time.start + 1));
    // No job runs for over a year, but a record could say so.
    let start_us = start_us.max(end_us - 10_000 * HOUR_US);
    (hour_of(start_us)..end_us).step_by(HOUR_US as usize).map(move |hour_us| {
        let part = start_us.max(hour_us)..end_us.min(hour_us + HOUR_US);
        let share = (part.end - part.start) as f64 / (end_us - start_us) as f64;
        (part, share)
    })
}

impl Tally {
    pub fn add(&mut self, record: &Record) {
        let mut hours = BTreeMap::<_, (Range<Micros>, Figures)>::new();
        let mut add = |mount: u32, time: &Range<Micros>, figures| {
            for (part, share) in by_hour(time) {
                let own = hours
                    .entry((mount, hour_of(part.start)))
                    .or_insert((part.clone(), Figures::default()));
                own.0 = own.0.start.min(part.start)..own.0.end.max(part.end);
                own.1.add(figures, [share; MEASURES]);
            }
        };
        for point in &record.points {
            let mut mounts = BTreeMap::<_, f64>::new();
            point
                .flows
                .iter()
                .for_each(|it| *mounts.entry(it.key.mount).or_default() += it.ns as f64 / 1e9);
            for (mount, io_seconds) in mounts.into_iter().filter(|it| it.1 > 0.0) {
                add(
                    mount,
                    &(point.start_us..point.end_us),
                    Figures { io_seconds, ..Figures::default() },
                );
            }
        }
        for hour in record.load_or_estimate().iter() {
            for beat in hour.beats() {
                let mut figures = Figures::default();
                for it in &beat.demands {
                    *match it.need {
                        Need::Read => &mut figures.read_bytes,
                        Need::Write => &mut figures.write_bytes,
                        Need::Fsync => &mut figures.syncs,
                        Need::Lookup | Need::Change | Need::Close => &mut figures.metadata_calls,
                    } += it.stored as f64;
                }
                add(hour.mount, &beat.time, figures);
            }
        }
        let programs = Programs::of(record);
        for ((mount, hour_us), (time, figures)) in hours {
            let mounted = &record.mounts[mount as usize];
            for (program, shares) in programs.on(mount) {
                let key = (hour_us, filesystem(mounted).to_owned(), program.to_owned());
                let row = self.0.entry(key).or_insert_with_key(|key| Cost {
                    start_us: time.start,
                    end_us: time.end,
                    filesystem: key.1.clone(),
                    program: key.2.clone(),
                    mount: mounted.mount.path.clone(),
                    ..Cost::default()
                });
                (row.start_us, row.end_us) =
                    (row.start_us.min(time.start), row.end_us.max(time.end));
                row.figures.add(figures, shares);
            }
        }
    }

    /// The report is on the same records.
    pub fn finish(self, report: &Report) -> Costs {
        let mut rows =
            Vec::from_iter(self.0.into_values().filter(|it| it.figures != Figures::default()));
        for finding in report.findings.iter().filter(|it| it.seconds > 0.0) {
            let time = finding.start_us.unwrap_or(report.start_us)
                ..finding.end_us.unwrap_or(report.end_us);
            let mounted =
                report.filesystems.iter().find(|it| Some(&it.mount.path) == finding.mount.as_ref());
            let mount = finding.mount.clone().unwrap_or_default();
            rows.extend(by_hour(&time).map(|(part, share)| Cost {
                start_us: part.start,
                end_us: part.end,
                program: finding.program.clone().unwrap_or(OTHER.into()),
                filesystem: mounted.map_or(&*mount, filesystem).into(),
                mount: mount.clone(),
                finding: finding.kind.name(),
                lost_seconds: finding.seconds * share,
                ..Cost::default()
            }));
        }
        Costs { image: Vec::from_iter(report.images.iter().cloned()).join(", "), rows }
    }
}

/// How a record's programs shared each mount. Its listed files tell that, and each program's other
/// calls are taken to be spread over the mounts as all such calls are.
struct Programs<'a> {
    names: Vec<&'a str>,
    /// By mount, and then by the place of the name.
    amounts: BTreeMap<u32, Vec<[f64; MEASURES]>>,
}

fn measures(work: &Work) -> [f64; MEASURES] {
    let (metadata, syncs) = (work.of_class(Class::Metadata).ns, work[Activity::Sync].calls);
    [work.ns(), work.fetched_bytes, work.written.bytes, metadata, syncs].map(|it| it as f64)
}

impl<'a> Programs<'a> {
    fn of(record: &'a Record) -> Self {
        let mut rows = Vec::from_iter(&record.rows.programs);
        rows.sort_by_key(|it| (it.name.is_empty(), std::cmp::Reverse(it.work.ns())));
        let named = rows.iter().map(|it| &*it.name).filter(|it| !it.is_empty()).take(MOST_PROGRAMS);
        let names = Vec::from_iter(named.chain([OTHER]));
        let place = |name: &str| names.iter().position(|it| *it == name).unwrap_or(names.len() - 1);
        let add = |sums: &mut [f64; MEASURES], more: [f64; MEASURES], share: f64| {
            sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more * share);
        };

        let mut unlisted = vec![[0.0; MEASURES]; names.len()];
        rows.iter().for_each(|it| add(&mut unlisted[place(&it.name)], measures(&it.work), 1.0));
        let mut left = BTreeMap::<u32, [f64; MEASURES]>::new();
        for (key, it) in &record.totals {
            let of = |class, value: u64| if key.op.class() == Some(class) { value } else { 0 };
            let cached = it.transfers.as_ref().map_or(0, |it| it.by_source[0]);
            let own = [
                it.ns,
                of(Class::Read, it.bytes().saturating_sub(cached)),
                of(Class::Write, it.bytes()),
                of(Class::Metadata, it.ns),
                of(Class::Sync, it.ops()),
            ];
            add(left.entry(key.mount).or_default(), own.map(|it| it as f64), 1.0);
        }
        let mut amounts =
            BTreeMap::from_iter(left.keys().map(|&it| (it, vec![[0.0; MEASURES]; names.len()])));
        for file in &record.rows.files {
            let Some((mount, own)) = file.mount.and_then(|it| Some((it, amounts.get_mut(&it)?)))
            else {
                continue;
            };
            let all_ns = file.programs.iter().map(|it| it.1 as f64).sum::<f64>().max(1.0);
            for (name, ns) in &file.programs {
                let (at, share) = (place(name), *ns as f64 / all_ns);
                add(&mut own[at], measures(&file.work), share);
                add(&mut unlisted[at], measures(&file.work), -share);
                add(left.entry(mount).or_default(), measures(&file.work), -share);
            }
        }
        for measure in 0..MEASURES {
            let all =
                unlisted.iter().map(|it| it[measure].max(0.0)).sum::<f64>().max(f64::MIN_POSITIVE);
            for (mount, own) in &mut amounts {
                for (sums, more) in own.iter_mut().zip(&unlisted) {
                    sums[measure] += left[mount][measure].max(0.0) * (more[measure].max(0.0) / all);
                }
            }
        }
        Self { names, amounts }
    }

    /// The shares of each measure add up to 1.
    fn on(&self, mount: u32) -> Vec<(&'a str, [f64; MEASURES])> {
        let own = self.amounts.get(&mount).map_or(&[][..], |it| it);
        let all = |measure: usize| own.iter().map(|it| it[measure]).sum::<f64>();
        if all(0) <= 0.0 {
            return vec![(OTHER, [1.0; MEASURES])];
        }
        // What no row tells is shared as the time is.
        let told: [usize; MEASURES] = std::array::from_fn(|it| if all(it) > 0.0 { it } else { 0 });
        let sums = told.map(all);
        let shares = own.iter().map(|it| std::array::from_fn(|at| it[told[at]] / sums[at]));
        self.names.iter().copied().zip(shares).filter(|it| it.1 != [0.0; MEASURES]).collect()
    }
}
