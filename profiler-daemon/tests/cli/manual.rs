//! The manual against the code. The names come from the program itself, so a command, flag, key,
//! route, field or metric that is added fails here until a page has it.

mod commands;
mod http;
mod keys;
mod links;

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use iolens::probe::Group;
use profiler_records::counts::{Class, Op, Source};
use regex_lite::Regex;

pub fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().into()
}

#[track_caller]
pub fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// The paths of the README, the changelog and the pages under `docs`.
fn pages() -> Vec<String> {
    let names = fs::read_dir(root().join("docs")).unwrap().map(|it| it.unwrap().file_name());
    let paths = names.map(|name| format!("docs/{}", name.display()));
    let beside = ["README.md", "CHANGELOG.md"].map(String::from);
    paths.filter(|path| path.ends_with(".md")).chain(beside).collect()
}

/// The first group of each match.
pub fn captures(pattern: &str, text: &str) -> BTreeSet<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].into()).collect()
}

/// A page without its fenced blocks.
fn prose(page: &str) -> String {
    Regex::new("(?ms)^ *```.*?^ *```").unwrap().replace_all(&read(page), "").into()
}

/// What stands between backticks.
fn spans(text: &str) -> BTreeSet<String> {
    captures("`([^`]+)`", text)
}

/// The rows of the page's tables that have `heading` over their first column.
fn rows(page: &str, heading: &str) -> Vec<Vec<String>> {
    let (text, start) = (prose(page), format!("| {heading} |"));
    let tables = text.split("\n\n").filter(|block| block.starts_with(&start));
    let cells = |line: &str| {
        let line = line.replace(r"\|", "/");
        line.trim_matches('|').split('|').map(|cell| cell.trim().into()).collect()
    };
    tables.flat_map(|table| table.lines().skip(2).map(cells)).collect()
}

pub fn first_column(page: &str, heading: &str) -> BTreeSet<String> {
    rows(page, heading).iter().flat_map(|row| spans(&row[0])).collect()
}

fn set<T: ToString>(names: impl IntoIterator<Item = T>) -> BTreeSet<String> {
    names.into_iter().map(|name| name.to_string()).collect()
}

/// Says what the manual lacks, and what only the manual has.
#[track_caller]
fn assert_documented(real: &BTreeSet<String>, documented: &BTreeSet<String>, place: &str) {
    assert!(!real.is_empty(), "found nothing to compare with {place}");
    let (missing, stale) = (real - documented, documented - real);
    assert!(real == documented, "in {place}, add {missing:?} and remove {stale:?}");
}

#[test]
fn operations_groups_and_sources_are_those_of_the_probes() {
    const PAGE: &str = "docs/operations.md";
    assert_documented(&set(Op::ALL.map(Op::name)), &first_column(PAGE, "`op`"), PAGE);
    assert_documented(&set(Group::ALL.map(Group::name)), &first_column(PAGE, "Group"), PAGE);
    assert_documented(&set(Source::ALL.map(Source::name)), &first_column(PAGE, "`source`"), PAGE);
}

#[test]
fn metadata_is_one_list_in_the_table_of_operations_the_manual_and_the_rules() {
    let classes = rows("docs/operations.md", "`op`").into_iter().map(|row| row[..2].join(" "));
    let real = Op::ALL.map(|op| format!("`{}` `{}`", op.name(), op.class().name()));
    assert_documented(&set(real), &set(classes), "the classes of docs/operations.md");

    let rule = r#"iolens_ops_total\{op=~"([^"]+)"\}\s*\),\s*"op", "metadata""#;
    let listed = captures(rule, &read("deploy/prometheus/rules.yml")).pop_first().unwrap();
    let metadata = set(Class::Metadata.ops().map(Op::name));
    assert_documented(&metadata, &set(listed.split('|')), "the metadata of rules.yml");
}

#[test]
fn the_architecture_names_every_crate_and_module() {
    const PAGE: &str = "docs/architecture.md";
    let members = captures(r"(?m)^members = \[([^\]]*)", &read("Cargo.toml")).pop_first().unwrap();
    assert_documented(&captures(r#""([\w-]+)""#, &members), &first_column(PAGE, "Crate"), PAGE);
    let modules = captures(r"mod (\w+);", &read("profiler-daemon/src/lib.rs"));
    assert_documented(&modules, &first_column(PAGE, "Module"), PAGE);
    let modules = captures(r"pub mod (\w+);", &read("profiler-records/src/lib.rs"));
    assert_documented(&modules, &first_column(PAGE, "In `profiler-records`"), PAGE);
}
