use std::collections::{BTreeMap, BTreeSet};

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{Merger, Tables};
use crate::{
    analysis::{Analysis, Report, describe, page},
    counts::{Activity, Op, Spent, Work},
    record::{
        FileRow, FolderRow, RankRow, Record, Rows,
        testing::{Calls, SECOND, START},
    },
};

const SH: (&str, Option<u32>) = ("sh", None);
const READ: &[Calls] = &[(Op::Open, 1, 0, 3000), (Op::Read, 4, 100, 1000)];

fn merge<'a>(records: impl IntoIterator<Item = &'a Record>) -> Tables {
    let mut merger = Merger::default();
    for record in records {
        record.check().unwrap();
        merger.add(record);
    }
    merger.finish()
}

/// A job on a node that reads each of these files.
fn reading(node: &str, paths: impl IntoIterator<Item = impl AsRef<str>>) -> Record {
    let mut record = Record::of_job("1", node);
    paths.into_iter().for_each(|path| record.use_file(path.as_ref(), SH, READ));
    record
}

fn pick(tables: &Tables, table: &str, fields: &str) -> Value {
    let row = |row: &Value| Value::from_iter(fields.split(' ').map(|it| row[it].clone()));
    json!(tables)[table].as_array().unwrap().iter().map(row).collect()
}

/// Moves the folders below one to its row, as a record does that lacks room.
fn roll_up(record: &mut Record, top: &str) {
    let mut sum = FolderRow { path: top.into(), ..FolderRow::default() };
    for row in record.rows.folders.extract_if(.., |it| it.path.starts_with(top)) {
        sum.work += &row.work;
        sum.files += row.files;
        sum.sample.extend(row.sample);
    }
    sum.sample.sort_unstable();
    sum.sample.truncate(64);
    record.rows.folders.push(sum);
}

#[test]
fn of_four_runs_the_thirds_huge_file_is_first() {
    let mut runs = [0, 1, 2, 3].map(|run| reading("a", (0..50).map(|at| format!("/{run}/{at}"))));
    runs[2].use_file("/huge", SH, &[(Op::Write, 200, 1 << 20, 500_000)]);
    let tables = merge(&runs);
    assert_eq!(pick(&tables, "files", "path write_bytes")[0], json!(["/huge", 200 << 20]));
    assert!(tables.files.len() == 201 && tables.files.iter().all(|it| !it.is_short));
}

#[test]
fn time_in_fsync_ranks_a_file_and_bytes_break_a_tie() {
    let mut record = Record::of_job("1", "a");
    record.use_file("/small", SH, &[(Op::Write, 1, 1, 5000)]);
    record.use_file("/large", SH, &[(Op::Write, 1, 1 << 30, 5000)]);
    record.use_file("/synced", SH, &[(Op::Write, 8, 1, 10), (Op::Fsync, 8, 0, 1000)]);
    assert_eq!(
        pick(&merge([&record]), "files", "path ns ns_by_activity"),
        json!([
            ["/synced", 8080, {"write": 80, "sync": 8000}],
            ["/large", 5000, {"write": 5000}],
            ["/small", 5000, {"write": 5000}]
        ])
    );
}

#[test]
fn a_shared_file_is_one_row_with_its_ranks_nodes_and_costliest_phase() {
    let [mut a, mut b] = ["a", "b"].map(|node| Record::of_job("1", node));
    a.mark("load");
    a.use_file("/shared", ("init", Some(0)), &[(Op::Write, 1, 10, 500)]);
    a.mark("solve");
    a.use_file("/shared", ("solver", Some(1)), &[(Op::Write, 1, 20, 300)]);
    b.mark("solve");
    b.use_file("/shared", ("solver", Some(70_000)), &[(Op::Write, 1, 40, 400)]);

    let tables = merge([&a, &b]);

    assert_eq!(
        pick(&tables, "files", "write_bytes size_bytes ranks nodes phase program first_us last_us"),
        json!([[70, 40, 3, 2, "solve", "solver", START, START + 2 * SECOND]])
    );
    assert_eq!(
        pick(&tables, "folders", "path files files_are_estimated"),
        json!([["/", 1, false]])
    );
    assert_eq!(
        pick(&tables, "programs", "name processes cpu_ns write_bytes"),
        json!([["solver", 2, 14, 60], ["init", 1, 7, 10]])
    );
    assert_eq!(
        pick(&tables, "ranks", "rank node write_bytes"),
        json!([[0, "a", 10], [70_000, "b", 40], [1, "a", 20]])
    );
}

#[test]
fn a_file_may_be_short_only_where_another_record_has_files_that_it_does_not_list() {
    let a = reading("a", ["/data/both", "/data/here", "/logs/a"]);
    let mut b = reading("b", ["/data/both", "/data/here", "/logs/b"]);
    b.list_only(|path| path != "/data/here");
    let short = |tables: Tables| {
        Vec::from_iter(tables.files.into_iter().filter(|it| it.is_short).map(|it| it.own.path))
    };
    assert_eq!([short(merge([&a, &b])), short(merge([&b, &a]))], [["/data/here"]; 2]);

    b.rows = Rows::default();
    let tables = merge([&a, &b]);
    assert_eq!(
        pick(&tables, "programs", "name reads processes may_be_short"),
        json!([["sh", 12, 1, true], ["", 12, null, false]])
    );
    assert!(tables.folders.iter().all(|it| it.is_short != it.is_rest));
    assert_eq!(short(tables).len(), 3);
}

#[test]
fn a_folders_files_count_once_however_many_nodes_used_them() {
    let files = |ranges: &[std::ops::Range<u32>]| {
        let node = |range: &std::ops::Range<_>| {
            let mut record = reading("a", range.clone().map(|at| format!("/data/{at}")));
            record.list_only(|_| false);
            record
        };
        let folder = merge(&Vec::from_iter(ranges.iter().map(node))).folders.remove(0).own;
        (folder.files.unwrap(), folder.files_are_estimated)
    };
    assert_eq!(files(&[0..20, 10..50]), (50, false));
    assert_eq!(files(&[0..500, 0..0]), (500, false));
    assert_eq!(files(&[0..500, 0..500, 0..500]), (500, true));
    assert_eq!(files(&[0..500, 500..800, 800..810]), (810, true));
    let (overlapping, is_estimated) = files(&[0..600, 300..900]);
    assert!(is_estimated && (750..1050).contains(&overlapping), "{overlapping}");
}

#[test]
fn a_thousand_class_folders_are_one_exact_row_and_the_checkpoints_keep_theirs() {
    let mut record = reading("a", (0..2000).map(|at| format!("/s/data/train/{}/{at}", at / 2)));
    record.use_file("/s/data/train/big/archive", SH, &[(Op::Read, 1, 1 << 20, 1000)]);
    record.use_file("/s/run/ckpt/1", SH, &[(Op::Write, 1, 1 << 20, 100_000)]);
    // One of the many meets with a slow moment.
    record.use_file("/s/data/train/7/14", SH, &[(Op::Stat, 1, 0, 1_000_000)]);
    assert_eq!(
        pick(&merge([&record]), "folders", "path files files_are_estimated reads may_be_short"),
        json!([
            ["/s/data/train", 2000, false, 8000, false],
            ["/s/run/ckpt", 1, false, 0, false],
            ["/s/data/train/big", 1, false, 1, false]
        ])
    );
}

#[test]
fn folders_that_one_node_summed_and_another_did_not_are_one_whole_row() {
    let a = reading("a", (0..200).map(|at| format!("/data/{}/{at}", at % 50)));
    let mut b = a.clone();
    b.list_only(|_| false);
    roll_up(&mut b, "/data");
    let fields = "path files reads may_be_short";
    assert_eq!(pick(&merge([&a, &b]), "folders", fields), json!([["/data", 200, 1600, false]]));

    let few = reading("a", ["/data/7/7"]);
    assert_eq!(pick(&merge([&few, &b]), "folders", fields)[1], json!(["/data/7", 1, 4, true]));
}

#[test]
fn a_handful_of_folders_are_all_listed_but_not_those_passed_on_the_way() {
    let mut record = reading("a", (0..3).map(|at| format!("/a/b/c/{at}/file")));
    record.use_file("/a/b/c/0/file", SH, &[(Op::Read, 10_000, 100, 1000)]);
    for path in ["/", "/a", "/a/b", "/a/b/c"] {
        let mut work = Work::default();
        work[Activity::Stat] = Spent { calls: 1, ns: 1000 };
        record.rows.folders.push(FolderRow { path: path.into(), work, ..FolderRow::default() });
    }
    assert_eq!(
        pick(&merge([&record]), "folders", "path metadata_calls"),
        json!([["/a/b/c/0", 1], ["/a/b/c/1", 1], ["/a/b/c/2", 1], ["", 4]])
    );
}

#[test]
fn a_wide_and_deep_tree_gives_a_few_dozen_rows() {
    let leaves = (0..625).map(|at| format!("/t/{}/{}/{}/{}/f", at / 125, at / 25, at / 5, at));
    let mut record = reading("a", leaves.chain(["/x".repeat(4000)]));
    record.use_file("/t/0/0/0/0/f", SH, &[(Op::Read, 500, 100, 1000)]);
    let folders = merge([&record]).folders;
    assert!((20..=37).contains(&folders.len()), "{}", folders.len());
    assert_eq!(folders[0].own.path, "/t/0/0/0/0");
    assert_eq!(folders.iter().filter_map(|it| it.own.files).sum::<u64>(), 626);
}

#[test]
fn many_nodes_keep_what_matters_and_every_count() {
    let (mut merger, model) = (Merger::default(), reading("a", ["/shared/input"]));
    let work = || model.rows.files[0].work.clone();
    for node in 0..300_u32 {
        let mut record = model.clone();
        record.header.node.name = node.to_string();
        for rank in node * 50..(node + 1) * 50 {
            let (folder, rows) = (format!("/out/{rank}"), &mut record.rows);
            let path = format!("{folder}/file");
            rows.files.push(FileRow { path, work: work(), ..FileRow::default() });
            let (files, sample) = (1, vec![rank.wrapping_mul(0x9e37_79b9)]);
            let row = FolderRow { path: folder, work: work(), files, sample, ..Default::default() };
            rows.folders.push(row);
            rows.ranks.push(RankRow { rank: Some(rank), work: work(), ..RankRow::default() });
        }
        match node {
            3 => record.use_file("/zz/large", SH, &[(Op::Write, 1, 1 << 30, 1)]),
            0 | 299 => {
                record.use_file("/zz/late", SH, &[(Op::Stat, 1, 0, 1 + 100 * u64::from(node))])
            }
            _ => {}
        }
        merger.add(&record);
    }
    let Tables { files, folders, ranks, .. } = merger.finish();

    let file = |path| files.iter().find(|it| it.own.path == path).unwrap();
    let facts = |path| (file(path).own.nodes, file(path).is_short);
    assert_eq!((&*files[0].own.path, files.len()), ("/shared/input", 1001));
    assert_eq!(
        ["/shared/input", "/zz/large", "/zz/late"].map(facts),
        [(Some(300), false), (Some(1), false), (Some(1), true)]
    );
    assert_eq!(files.iter().map(|it| it.work.read.bytes).sum::<u64>(), 300 * 51 * 400);
    assert_eq!(ranks.iter().map(|it| it.work.read.bytes).sum::<u64>(), 300 * 51 * 400);
    assert_eq!(ranks.len(), 4097);
    let out = &folders[0];
    assert_eq!((&*out.own.path, out.own.files, out.is_short), ("/out", Some(15_000), false));
    assert_eq!(out.work.read.bytes, 15_000 * 400);
}

#[test]
fn names_stay_text_in_a_terminal_and_a_page() {
    let mut record = Record::of_job("1", "a");
    record.use_file("/<b>\x1b[2J/<i>\n", ("<script>\x07", Some(0)), READ);
    record.rows.ranks[0].step = "<u>\x1b".into();
    let document = describe(&Report::of(&record));
    let (text, page) = (document.to_string(), page::render(&document).unwrap());
    assert!(text.contains(r"/<b>\u{1b}[2J/<i>\n") && !text.contains(['\x1b', '\x07']), "{text}");
    for tag in ["b", "i", "script", "u"] {
        let tables = &page[page.find("busiest-files").unwrap()..page.find("</main>").unwrap()];
        assert!(
            tables.contains(&format!("&lt;{tag}&gt;")) && !tables.contains(&format!("<{tag}>"))
        );
    }
}

/// Its path, its program and rank, and its calls.
type Use = (Vec<u8>, u8, Option<u32>, Calls);
/// Its uses, and which detail it then loses.
type Node = (Vec<Use>, u8);

fn nodes() -> impl Strategy<Value = Vec<Node>> {
    let op = prop::sample::select(&[Op::Read, Op::Write, Op::Open, Op::Fsync, Op::Fcntl][..]);
    let calls = (op, 1..50_u64, 0..5000_u64, 1..9000_u64);
    let path = prop::collection::vec(prop_oneof![0..2_u8, 0..14_u8], 2..5);
    let one = (path, 0..3_u8, prop::option::of(0..4_u32), calls);
    prop::collection::vec((prop::collection::vec(one, 1..80), 0..5_u8), 1..5)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn tables_add_up_and_a_row_that_does_not_say_otherwise_is_exact(nodes in nodes()) {
        let (mut truth, mut records) = (BTreeMap::<String, u64>::new(), Vec::new());
        for (at, (uses, loss)) in nodes.iter().enumerate() {
            let mut record = Record::of_job("1", &(at % 3).to_string());
            for (names, program, rank, calls) in uses {
                let folders = String::from_iter(names[1..].iter().map(|it| format!("/d{it}.")));
                let path = format!("{folders}/f{}", names[0]);
                record.use_file(&path, (&program.to_string(), *rank), &[*calls]);
                *truth.entry(path).or_default() += calls.1 * calls.3;
            }
            match loss {
                0 => record.rows = Rows::default(),
                1 => record.list_only(|path| path.ends_with('0')),
                2 => roll_up(&mut record, "/d0."),
                _ => {}
            }
            records.push(record);
        }
        let mut analysis = Analysis::new(&records[0].header, &[]);
        records.iter().for_each(|record| analysis.add(record));
        let report = analysis.finish(Vec::new());

        let json = json!(report);
        prop_assert_eq!(&json["total"]["io_ns"], truth.values().sum::<u64>());
        for table in ["files", "folders", "programs", "ranks"] {
            for field in "reads read_bytes writes write_bytes metadata_calls errors ns".split(' ') {
                let rows = json[table].as_array().unwrap().iter();
                let sum: u64 = rows.map(|row| row[field].as_u64().unwrap()).sum();
                prop_assert_eq!(&json["total"][if field == "ns" { "io_ns" } else { field }], sum);
            }
        }
        let Tables { files, folders, .. } = &report.tables;
        prop_assert!(files.iter().filter(|it| !it.is_rest).is_sorted_by_key(|it| !it.work.ns()));
        for file in files.iter().filter(|it| !it.is_rest && !it.is_short) {
            prop_assert_eq!(file.work.ns(), truth[&file.own.path]);
        }
        let shown = BTreeSet::from_iter(folders.iter().map(|it| &*it.own.path));
        prop_assert!(shown.len() == folders.len() && shown.len() <= 37);
        // A short row's other calls are above it, so only a table without one is exact throughout.
        if folders.iter().all(|it| !it.is_short) {
            let row_of = |path: &str| shown.iter().rfind(|it| path.starts_with(**it)).copied();
            for folder in folders.iter().filter(|it| !it.is_rest) {
                let own = truth.iter().filter(|it| row_of(it.0) == Some(&folder.own.path));
                let (files, ns) = own.fold((0, 0), |sum, it| (sum.0 + 1, sum.1 + it.1));
                prop_assert_eq!(folder.work.ns(), ns);
                prop_assert!(folder.own.files_are_estimated || folder.own.files == Some(files));
            }
        }
    }
}
