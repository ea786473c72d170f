//! The tables of files, folders, programs and ranks. Each record's rows, with its rest, add up to its totals.

use anyhow::Result;

use super::sink::{
    Emit, Names, Type,
    Value::{self, Count, Text, Time, Unknown},
    in_seconds,
};
use crate::{
    counts::{Activity, WorkCounts},
    record::{FileRow, Record, Row, listed},
};

const WHOSE: Names = &[(Type::Time, "time"), (Type::Text, "cluster node record job_id user")];
const WHERE: Names = &[(Type::Text, "path mount fstype filesystem")];
const COUNTS: Names = &[
    (Type::Count, "may_be_short reads read_bytes writes write_bytes metadata_ops errors"),
    (Type::Number, "seconds"),
    (Type::Count, "opens failed_lookups fetched_bytes sequential random"),
    (
        Type::Number,
        "read_seconds write_seconds fault_seconds open_seconds stat_seconds other_metadata_seconds \
         sync_seconds close_seconds lock_seconds seek_seconds other_descriptor_seconds",
    ),
];
const OF_FILE: Names = &[
    (Type::Count, "size_bytes ranks"),
    (Type::Time, "first_time last_time"),
    (Type::Text, "phase program"),
    (
        Type::Count,
        "reads_100 reads_1k reads_10k reads_100k reads_1m reads_4m reads_10m reads_100m reads_1g reads_more \
         writes_100 writes_1k writes_10k writes_100k writes_1m writes_4m writes_10m writes_100m writes_1g writes_more",
    ),
];

pub const FILES: [Names; 4] = [WHOSE, WHERE, COUNTS, OF_FILE];
pub const FOLDERS: [Names; 4] =
    [WHOSE, WHERE, COUNTS, &[(Type::Count, "files files_are_estimated")]];
pub const PROGRAMS: [Names; 4] = [
    WHOSE,
    &[(Type::Text, "name")],
    COUNTS,
    &[(Type::Count, "processes"), (Type::Number, "cpu_seconds")],
];
pub const RANKS: [Names; 4] = [
    WHOSE,
    &[(Type::Count, "rank"), (Type::Text, "step")],
    COUNTS,
    &[(Type::Number, "cpu_seconds")],
];

fn whose(record: &Record) -> [Value<'_>; 6] {
    let it = &record.header;
    let [cluster, node, id, job_id, user] =
        [&*it.node.cluster, &it.node.name, &it.id, record.job_id(), it.user_name()].map(Text);
    [Time(it.start_us), cluster, node, id, job_id, user]
}

fn whereabouts<'r>(record: &'r Record, path: &'r str, mount: Option<u32>) -> [Value<'r>; 4] {
    match mount.map(|at| &record.mounts[at as usize]) {
        Some(it) => [path, &it.mount.path, &it.mount.fstype, &it.filesystem].map(Text),
        None => [path, "", "", ""].map(Text),
    }
}

fn counts(row: &impl Row, is_short: bool) -> Vec<Value<'static>> {
    let work = row.work();
    let it = if row.is_rest() { WorkCounts::of_rest(work) } else { WorkCounts::new(work) };
    let is_short = u64::from(is_short && !row.is_rest());
    let moved = [is_short, it.reads, it.read_bytes, it.writes, it.write_bytes];
    [
        &moved.map(Some).map(Count)[..],
        &[Count(it.metadata_calls), Count(it.errors), in_seconds(it.ns)],
        &[Count(it.opens), Count(it.failed_lookups)],
        &[it.fetched_bytes, it.sequential, it.random].map(Some).map(Count),
        &Activity::ALL.map(|activity| in_seconds(work.known(work[activity].ns))),
    ]
    .concat()
}

/// Each row, and then the rest. Only a row of the record lives long enough to lend its text.
fn each<'r, R: Row>(
    record: &'r Record,
    table: &'r [R],
    emit: Emit<'_, 'r>,
    cells: impl Fn(&R, Option<&'r R>) -> Vec<Value<'r>>,
) -> Result<()> {
    let rest = record.rest(table);
    let mut all =
        listed(table).map(|row| cells(row, Some(row))).chain(rest.map(|it| cells(&it, None)));
    all.try_for_each(|own| emit(&[&whose(record)[..], &own].concat()))
}

pub fn files<'r>(record: &'r Record, emit: Emit<'_, 'r>) -> Result<()> {
    each(record, &record.rows.files, emit, |row, named| {
        let work = &row.work;
        let phase = named.and_then(|it| it.phases.iter().rev().max_by_key(|it| it.1));
        let program = named.and_then(|it| it.programs.iter().rev().max_by_key(|it| it.1));
        let time = |of: fn(&FileRow) -> Option<i64>| named.and_then(of).map_or(Unknown, Time);
        let sizes = work.read.sizes.into_iter().chain(work.written.sizes);
        [
            &whereabouts(record, named.map_or("", |it| &it.path), named.and_then(|it| it.mount))[..],
            &counts(row, row.is_short),
            &[
                Count(named.and_then(|it| work.known_size(it.size_bytes))),
                Count(named.and_then(|it| work.known(it.ranks.len() as u64))),
                time(|it| it.first_us),
                time(|it| it.last_us),
                phase.map_or(Unknown, |it| Text(&record.phases[it.0 as usize])),
                program.map_or(Unknown, |it| Text(&it.0)),
            ],
            &Vec::from_iter(sizes.map(|calls| Count(work.known(calls)))),
        ]
        .concat()
    })
}

pub fn folders<'r>(record: &'r Record, emit: Emit<'_, 'r>) -> Result<()> {
    each(record, &record.rows.folders, emit, |row, named| {
        [
            &whereabouts(record, named.map_or("", |it| &it.path), named.and_then(|it| it.mount))[..],
            &counts(row, row.is_short),
            &[row.files, row.files_are_estimated.into()].map(|it| Count(row.work.known(it))),
        ]
        .concat()
    })
}

pub fn programs<'r>(record: &'r Record, emit: Emit<'_, 'r>) -> Result<()> {
    each(record, &record.rows.programs, emit, |row, named| {
        [
            &[Text(named.map_or("", |it| &it.name))][..],
            &counts(row, row.is_short),
            &[Count(row.work.known(row.processes)), in_seconds(row.work.known(row.cpu_ns))],
        ]
        .concat()
    })
}

pub fn ranks<'r>(record: &'r Record, emit: Emit<'_, 'r>) -> Result<()> {
    each(record, &record.rows.ranks, emit, |row, named| {
        [
            &[Count(row.rank.map(u64::from)), Text(named.map_or("", |it| &it.step))][..],
            &counts(row, row.is_short),
            &[in_seconds(row.work.known(row.cpu_ns))],
        ]
        .concat()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::{
        counts::Op,
        export::{Selection, Table, sink::Sink, text},
        names::Mount,
        record::{Key, Mounted, testing::calls},
    };

    fn export(table: Table, record: &Record, columns: &[&str]) -> Json {
        let mut out = Vec::new();
        let mut sink = Box::new(text::Json::new(&table.columns(), &mut out).unwrap());
        table.rows(record, &Selection::default(), &mut |row| sink.row(row)).unwrap();
        sink.finish().unwrap();
        let rows: Vec<Json> = serde_json::from_slice(&out).unwrap();
        rows.iter().map(|row| Json::from_iter(columns.iter().map(|&it| row[it].clone()))).collect()
    }

    #[test]
    fn each_activity_and_each_range_of_sizes_has_its_own_column() {
        let mut record = Record::of_job("1", "a");
        let ops = [(Op::Fsync, 1, 0, 3_000_000_000), (Op::Write, 2, 4096, 1), (Op::Read, 5, 1, 1)];
        record.use_file("/a", ("dd", Some(3)), &ops);
        let columns = ["path", "sync_seconds", "writes_10k", "reads_100", "program", "ranks"];
        assert_eq!(export(Table::Files, &record, &columns), json!([["/a", 3.0, 2, 5, "dd", 1]]));
        let names = Activity::ALL.map(|it| format!("{}_seconds", it.name()));
        assert_eq!(COUNTS[3].1, names.join(" "));
    }

    #[test]
    fn the_rows_of_one_mount_add_up_to_its_totals() {
        let mut record = Record::of_job("1", "a");
        record.use_file("/scratch/listed", ("dd", None), &[(Op::Write, 1, 100, 1)]);
        record.use_file("/scratch/not", ("dd", None), &[(Op::Write, 1, 20, 1)]);
        record.list_only(|path| path.ends_with("listed"));
        record.mounts.push(Mounted { mount: Mount::new("/home", "nfs"), filesystem: "".into() });
        let key = Key { workload: 0, phase: 0, mount: 1, op: Op::Write.into() };
        record.totals.insert(key, calls(Op::Write, 1, 3, 1));
        let of = |mounts: &[&str]| {
            let mounts = mounts.iter().map(|&it| it.into()).collect();
            let record = Selection { mounts, ..Selection::default() }.apply(record.clone());
            export(Table::Files, &record, &["path", "write_bytes", "opens"])
        };
        assert_eq!(of(&[]), json!([["/scratch/listed", 100, 0], ["", 23, null]]));
        assert_eq!(of(&["/scratch"]), json!([["/scratch/listed", 100, 0], ["", 20, null]]));
        assert_eq!(of(&["/home"]), json!([["", 3, null]]));
    }

    #[test]
    fn a_selection_that_cannot_apply_is_refused() {
        let ops = Selection { ops: vec![Op::Read], ..Selection::default() };
        let mounts = Selection { mounts: vec!["/a".into()], ..Selection::default() };
        let allowed = [Table::Io, Table::Files, Table::Folders, Table::Programs, Table::Ranks]
            .map(|table| [&ops, &mounts].map(|it| table.check(it).is_ok()));
        assert_eq!(allowed, [[true; 2], [false, true], [false, true], [false; 2], [false; 2]]);
    }
}
