//! A record's calls under the names that they have in a Darshan log, which has no row for the rest.

use std::{collections::BTreeMap, ops::AddAssign, path::Path};

use crate::{
    counts::{Activity, Moved, Op, Operation, Spent, Work},
    record::{FileRow, Micros, Record, Row, listed},
};

const OTHER_FILES: &str = "(other files)";

#[derive(Clone, Default)]
pub struct Use {
    pub work: Work,
    /// 0 if it is not known.
    pub size_bytes: u64,
    pub first_us: Option<Micros>,
    pub last_us: Option<Micros>,
}

impl AddAssign<&Self> for Use {
    fn add_assign(&mut self, other: &Self) {
        self.work += &other.work;
        self.size_bytes = self.size_bytes.max(other.size_bytes);
        self.first_us = self.first_us.into_iter().chain(other.first_us).min();
        self.last_us = self.last_us.max(other.last_us);
    }
}

impl From<&FileRow> for Use {
    fn from(row: &FileRow) -> Self {
        let FileRow { size_bytes, first_us, last_us, .. } = *row;
        Self { work: succeeded(&row.work), size_bytes, first_us, last_us }
    }
}

/// Before format 4, a file's row had no opens and did not part its time, which Darshan's tools add up.
fn has_rows(record: &Record) -> bool {
    let files = &record.rows.files;
    !files.is_empty() && listed(files).all(|file| file.work.unsplit.is_none())
}

pub fn files(record: &Record) -> impl Iterator<Item = &FileRow> {
    listed(if has_rows(record) { &record.rows.files } else { &[] })
}

/// Without the reads and writes that failed, which Darshan does not count.
fn succeeded(work: &Work) -> Work {
    let mut work = work.clone();
    work[Activity::Read].calls = work.read.sizes.iter().sum();
    work[Activity::Write].calls = work.written.sizes.iter().sum();
    work
}

/// What the files without a row did, under made-up names. Darshan's tools tell a filesystem by a
/// name's beginning, so each is in the folder or on the mount where that is known.
pub fn others(record: &Record) -> BTreeMap<String, Work> {
    let mut parts = by_mount(record);
    if has_rows(record) {
        let rest = record.rows.files.iter().find(|file| file.is_rest());
        let rest = rest.map(|it| it.work.clone()).unwrap_or_default();
        let in_no_row = beyond_rows(record, &parts);
        let of_rest = by_folder(record, &rest).unwrap_or(vec![("", rest)]);
        parts = Vec::from_iter(of_rest.iter().map(|(folder, work)| (*folder, succeeded(work))));
        parts.push(("", in_no_row));
    }
    let mut named = BTreeMap::<_, Work>::new();
    for (folder, work) in parts.into_iter().filter(|(_, work)| work.calls() > 0) {
        let name = Path::new(if folder.starts_with('/') { folder } else { "" }).join(OTHER_FILES);
        *named.entry(name.display().to_string()).or_default() += &work;
    }
    named
}

/// The record's totals, which know no sizes in Darshan's ranges and no order.
fn by_mount(record: &Record) -> Vec<(&str, Work)> {
    let mut mounts = BTreeMap::<_, Work>::new();
    for (key, counters) in &record.totals {
        let Operation::Known(op) = key.op else { continue };
        let work = mounts.entry(&*record.mount(key).path).or_default();
        let failed = if op.moves_data() { counters.errors } else { 0 };
        let calls = counters.ops().saturating_sub(failed);
        work[Activity::of(op)] += Spent { calls, ns: counters.ns };
        let moved = if op == Op::Read { &mut work.read } else { &mut work.written };
        moved.bytes += counters.bytes();
    }
    Vec::from_iter(mounts)
}

/// What the totals have more than the rows, as when a job began under an earlier release.
fn beyond_rows(record: &Record, totals: &[(&str, Work)]) -> Work {
    let (mut left, mut in_rows) = (Work::default(), Work::default());
    totals.iter().for_each(|(_, work)| left += work);
    record.rows.files.iter().for_each(|file| in_rows += &succeeded(&file.work));
    for work in [&mut left, &mut in_rows] {
        // The totals do not tell an `fcntl` on a lock from the others.
        let locks = std::mem::take(&mut work[Activity::Lock]);
        work[Activity::Descriptor] += locks;
    }
    for (left, part) in counts(&mut left).zip(counts(&mut in_rows)) {
        *left = left.saturating_sub(*part);
    }
    left
}

/// The folders in which unlisted files moved bytes, and what is left of `rest`. None if the two
/// tables disagree, as they can where rows are short.
fn by_folder<'a>(record: &'a Record, rest: &Work) -> Option<Vec<(&'a str, Work)>> {
    let rows = record.rows.folders.iter().filter(|it| it.path.starts_with('/'));
    let mut folders = BTreeMap::<_, Work>::new();
    rows.for_each(|it| *folders.entry(&*it.path).or_default() += &it.work);
    for file in files(record) {
        let mut above = Path::new(&file.path).ancestors().filter_map(Path::to_str);
        if let Some(folder) = above.find(|it| folders.contains_key(it)) {
            take(folders.get_mut(folder)?, &file.work)?;
        }
    }
    folders.retain(|_, work| work.bytes() > 0);
    let mut left = rest.clone();
    folders.values().try_for_each(|work| take(&mut left, work))?;
    Some(folders.into_iter().chain([("", left)]).collect())
}

/// None if `whole` does not hold `part`.
fn take(whole: &mut Work, part: &Work) -> Option<()> {
    for (whole, part) in counts(whole).zip(counts(&mut part.clone())) {
        *whole = whole.checked_sub(*part)?;
    }
    Some(())
}

/// Those that a log has.
fn counts(work: &mut Work) -> impl Iterator<Item = &mut u64> {
    let spent = work.spent.iter_mut().flat_map(|it| [&mut it.calls, &mut it.ns]);
    let moved = [&mut work.read, &mut work.written].into_iter().flat_map(|moved| {
        let Moved { bytes, sizes, sequential, forward, backward } = moved;
        sizes.iter_mut().chain([bytes, sequential, forward, backward])
    });
    spent.chain(moved)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{FolderRow, testing::calls};

    fn writes(count: u64) -> Work {
        let mut work = Work::default();
        work[Activity::Write] = Spent { calls: count, ns: count };
        (work.written.bytes, work.written.sizes[0]) = (count, count);
        work
    }

    /// Of a job whose file `/a/b/listed` has 5 writes of a byte, and whose rest has 7.
    fn others_with(total: u64, folders: &[(&str, u64)]) -> Vec<(String, u64)> {
        let mut record = Record::of_job("1", "a");
        record.second(&[(Op::Write, calls(Op::Write, total, 1, 1))]);
        for (path, count) in [("/a/b/listed", 5), ("", 7)] {
            let row = FileRow { path: path.into(), work: writes(count), ..FileRow::default() };
            record.rows.files.push(row);
        }
        for &(path, count) in folders {
            let row = FolderRow { path: path.into(), work: writes(count), ..FolderRow::default() };
            record.rows.folders.push(row);
        }
        others(&record).into_iter().map(|(name, it)| (name, it[Activity::Write].calls)).collect()
    }

    #[test]
    fn the_rest_goes_to_folders_where_the_tables_agree_and_always_makes_up_the_totals() {
        let named = |folder: &str, count| (format!("{folder}(other files)"), count);
        assert_eq!(
            others_with(12, &[("/a", 1), ("/a/b", 9), ("", 2)]),
            [named("", 2), named("/a/", 1), named("/a/b/", 4)]
        );
        assert_eq!(others_with(12, &[("/a", 8), ("/a/b", 4)]), [named("", 7)]);
        assert_eq!(others_with(20, &[("/a", 12)]), [named("", 8), named("/a/", 7)]);
    }
}
