//! Today's findings on recorded profiles of real programs, whose causes were planted. docs/corpus.md says how
//! they were made.

use std::{path::Path, process::Command};

use profiler_records::{profile::Profile, record::Filter};
use serde_json::{Value, json};
use tempfile::TempDir;

const PROGRAMS: &str = include_str!("../../corpus/programs.tsv");
const WORK: &str = "/var/tmp/iolens-corpus/work";
/// Those that docs/corpus.md shows as misses.
const KNOWN_MISSES: [&str; 1] = ["dsync"];

/// Each one's name, kinds, culprit and words of evidence. A dash is none.
fn programs(healthy: bool) -> Vec<[&'static str; 4]> {
    let rows = PROGRAMS.lines().skip(1).map(|row| Vec::from_iter(row.split('\t')));
    let rows = rows.map(|row| [row[0], row[2], row[3], row[4]]);
    let rows = Vec::from_iter(rows.filter(|[_, kinds, ..]| (*kinds == "-") == healthy));
    assert!(!rows.is_empty());
    rows
}

struct Recorded(TempDir);

impl Recorded {
    fn unpack() -> Self {
        let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/../corpus/recorded.tar.xz");
        let folder = tempfile::tempdir().unwrap();
        let tar = Command::new("tar").args(["-xf", archive]).current_dir(&folder).status();
        assert!(tar.unwrap().success(), "this test needs tar and xz");
        Self(folder)
    }

    fn findings(&self, name: &str, form: &str) -> Vec<Value> {
        let path = self.0.path().join(format!("{name}-{form}.iolens"));
        let mut profile = Profile::open_all(&[path], &Filter::every_kind()).expect(name);
        serde_json::from_value(json!(profile.report().unwrap())["findings"].take()).unwrap()
    }
}

fn is_among(kinds: &str, finding: &Value) -> bool {
    kinds.split(',').any(|kind| finding["kind"] == kind)
}

#[test]
fn the_first_finding_of_each_slow_program_names_its_cause_and_its_file_or_folder() {
    let recorded = Recorded::unpack();
    let mut misses = Vec::new();
    for [name, kinds, culprit, says] in programs(false) {
        let first = recorded.findings(name, "slow").into_iter().next().unwrap_or_default();
        let place = first["path"].as_str().or(first["folder"].as_str()).unwrap_or_default();
        let is_hit = is_among(kinds, &first)
            && Path::new(place).starts_with(Path::new(WORK).join(culprit))
            && (says == "-" || first["evidence"].as_str().unwrap().contains(says));
        if !is_hit && !KNOWN_MISSES.contains(&name) {
            misses.push(format!("{name}: {first}"));
        }
    }
    assert!(misses.is_empty(), "{misses:#?}");
}

#[test]
fn no_mended_program_has_a_finding_of_the_kind_that_was_mended() {
    let recorded = Recorded::unpack();
    for [name, kinds, ..] in programs(false) {
        let left = recorded.findings(name, "mended").into_iter().find(|it| is_among(kinds, it));
        assert_eq!(left, None, "{name}");
    }
}

#[test]
fn no_healthy_program_has_a_finding() {
    let recorded = Recorded::unpack();
    for [name, ..] in programs(true) {
        assert_eq!(json!(recorded.findings(name, "healthy")), json!([]), "{name}");
    }
}
