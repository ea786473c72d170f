//! Whether a record from a file or another node holds together, so that readers can index its lists.

use anyhow::ensure;

use super::{
    course::{Course, MOST_STEPS},
    header::Header,
    load::HOUR_US,
    points::Key,
    rows::{Row, Rows},
    time::Micros,
    whole::Record,
};
use crate::counts::{Moved, Work};

/// The end of the year 9998, so that every time has a date in every zone.
const LATEST_US: Micros = 253_370_764_800_000_000;

/// These bounds are well above what a daemon writes. The first is for each table but that of ranks.
pub const MOST_ROWS: usize = 2048;
/// In that table, and of one file.
pub const MOST_RANKS: usize = 8192;
/// Of a row's phases, its programs and its sample.
const MOST_PARTS: usize = 1024;
/// The longest path, if each of its bytes had to be replaced to make it UTF-8.
const MOST_NAME_BYTES: usize = 3 * 4096;

impl Header {
    pub fn check(&self) -> anyhow::Result<()> {
        ensure!(
            0 <= self.start_us && self.start_us <= self.end_us && self.end_us <= LATEST_US,
            "its start or end is impossible"
        );
        ensure!((1..=LATEST_US).contains(&self.resolution_us), "its resolution is impossible");
        let mut names =
            self.submission.texts().into_iter().chain([&self.id, &self.name, &self.user]);
        ensure!(names.all(|name| name.len() <= MOST_NAME_BYTES), "one of its names is too long");
        Ok(())
    }
}

impl Record {
    pub fn check(&self) -> anyhow::Result<()> {
        let header = &self.header;
        header.check()?;
        ensure!(!self.phases.is_empty(), "it has no phase");

        let in_order = |times: &mut dyn Iterator<Item = Micros>| {
            [header.start_us].into_iter().chain(times).chain([header.end_us]).is_sorted()
        };
        ensure!(
            in_order(&mut self.marks.iter().map(|mark| mark.time_us))
                && self.gaps.iter().all(|gap| [0, gap.start_us, gap.end_us, LATEST_US].is_sorted())
                && in_order(&mut self.points.iter().flat_map(|it| [it.start_us, it.end_us]))
                && self.points.iter().all(|point| point.start_us < point.end_us),
            "its times are out of order"
        );

        let has_workload = |index| (index as usize) < self.workloads.len();
        let has_phase = |index| (index as usize) < self.phases.len();
        let is_listed = |key: &Key| {
            has_workload(key.workload)
                && has_phase(key.phase)
                && (key.mount as usize) < self.mounts.len()
        };
        let mut flows = self.points.iter().flat_map(|point| &point.flows);
        let mut usage = self.points.iter().flat_map(|point| &point.usage);
        ensure!(
            self.totals.keys().all(is_listed)
                && flows.all(|flow| is_listed(&flow.key))
                && usage.all(|usage| has_workload(usage.workload) && has_phase(usage.phase))
                && self.marks.iter().all(|mark| has_phase(mark.phase)),
            "it speaks of a workload, mount or phase that it does not list"
        );
        let has_mount = |index| (index as usize) < self.mounts.len();
        let is_time =
            |it| (header.start_us - 2 * HOUR_US..=header.end_us + 2 * HOUR_US).contains(&it);
        ensure!(
            self.load
                .iter()
                .all(|it| has_mount(it.mount) && is_time(it.start_us) && it.is_possible())
                && self.load.is_sorted_by(|a, b| (a.start_us, a.mount) < (b.start_us, b.mount))
                && (self.setbacks.iter())
                    .all(|it| has_mount(it.mount) && is_time(it.start_us) && is_time(it.end_us)),
            "its load is impossible"
        );
        self.rows.check(self.mounts.len(), self.phases.len())
    }
}

impl Rows {
    fn check(&self, mounts: usize, phases: usize) -> anyhow::Result<()> {
        let Self { files, folders, programs, ranks } = self;
        check_table("files", files, MOST_ROWS, |_| 0)?;
        check_table("folders", folders, MOST_ROWS, |it| it.files)?;
        check_table("programs", programs, MOST_ROWS, |it| it.processes)?;
        check_table("ranks", ranks, MOST_RANKS, |_| 0)?;

        let mut names = (files.iter().map(|it| &it.path))
            .chain(files.iter().flat_map(|it| &it.programs).map(|it| &it.0))
            .chain(folders.iter().map(|it| &it.path))
            .chain(programs.iter().map(|it| &it.name))
            .chain(ranks.iter().map(|it| &it.step));
        let mut parts = (files.iter().flat_map(|it| [it.phases.len(), it.programs.len()]))
            .chain(folders.iter().map(|it| it.sample.len()));
        ensure!(
            names.all(|name| name.len() <= MOST_NAME_BYTES)
                && parts.all(|length| length <= MOST_PARTS)
                && files.iter().all(|it| it.ranks.len() <= MOST_RANKS),
            "a name or a list in one of its rows is too long"
        );
        ensure!(
            files.iter().all(|it| it.ranks.is_sorted_by(|a, b| a < b))
                && folders.iter().all(|it| it.sample.is_sorted()),
            "a list in one of its rows is out of order"
        );
        let mut times = files.iter().flat_map(|it| [it.first_us, it.last_us]).flatten();
        ensure!(times.all(|it| (0..=LATEST_US).contains(&it)), "a file's time is impossible");
        ensure!(
            ranks.iter().filter_map(|it| it.over_time.as_ref()).all(is_possible),
            "a rank's steps over time are impossible"
        );
        let of_folders = folders.iter().filter_map(|it| it.mount);
        let mut used = files.iter().filter_map(|it| it.mount).chain(of_folders);
        ensure!(
            used.all(|mount| (mount as usize) < mounts)
                && files.iter().flat_map(|it| &it.phases).all(|it| (it.0 as usize) < phases),
            "one of its rows speaks of a mount or phase that it does not list"
        );
        Ok(())
    }
}

fn is_possible(Course { start_us, step_us, ns, bytes }: &Course) -> bool {
    // Its first step can begin before the record does.
    (-LATEST_US..=LATEST_US).contains(start_us)
        && (1..=LATEST_US / MOST_STEPS as Micros).contains(step_us)
        && ns.len() <= MOST_STEPS
        && ns.len() == bytes.len()
}

/// Any sum of a table's counts must fit in SQLite's integers. Times saturate, and need no bound.
fn check_table<R: Row>(
    name: &str,
    table: &[R],
    most: usize,
    own_count: impl Fn(&R) -> u64,
) -> anyhow::Result<()> {
    ensure!(table.len() <= most, "it has over {most} rows of {name}");
    let rests = table.iter().filter(|row| row.is_rest()).count();
    ensure!(rests <= 1, "it has {rests} rows for the rest of its {name}");
    let all = table.iter().flat_map(|row| counts(row.work()).chain([own_count(row)]));
    ensure!(
        all.map(u128::from).sum::<u128>() <= i64::MAX as u128,
        "the counts of its {name} are impossible"
    );
    Ok(())
}

fn counts(work: &Work) -> impl Iterator<Item = u64> {
    let moved =
        |it: &Moved| it.sizes.into_iter().chain([it.bytes, it.sequential, it.forward, it.backward]);
    (work.spent.iter().map(|it| it.calls))
        .chain(moved(&work.read).chain(moved(&work.written)))
        .chain([work.errors, work.failed_lookups, work.fetched_bytes])
        .chain(work.unsplit.into_iter().flat_map(|it| [it.sequential, it.random]))
}
