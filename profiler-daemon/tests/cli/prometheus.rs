//! The files in `deploy/prometheus`, as `promtool` judges them. Nothing here scrapes anything.

use std::{collections::BTreeSet, fs, path::Path, process::Command};

use crate::{
    manual::{captures, first_column, read, root},
    support::text,
};

#[track_caller]
fn promtool(folder: &Path, args: &[&str]) {
    let output = Command::new("promtool").args(args).current_dir(folder).output();
    let output = output.expect("promtool is needed; run `cargo xtask setup`");
    assert!(output.status.success(), "{}{}", text(&output.stdout), text(&output.stderr));
}

fn names(kind: &str, file: &str) -> BTreeSet<String> {
    captures(&format!(r"- {kind}: (\S+)"), &read(&format!("deploy/prometheus/{file}")))
}

#[test]
fn the_rules_and_alerts_pass_their_cases() {
    let folder = root().join("deploy/prometheus/tests");
    promtool(&folder, &["test", "rules", "rules.yml", "alerts.yml"]);
}

#[test]
fn every_alert_has_a_case_where_it_fires_and_one_where_it_is_quiet() {
    let (alerts, cases) =
        (names("alert", "alerts.yml"), read("deploy/prometheus/tests/alerts.yml"));
    assert_eq!(captures(r"alertname: (\w+)\s+exp_alerts:\s+- exp_labels", &cases), alerts);
    assert_eq!(captures(r"alertname: (\w+)\s+exp_alerts: \[\]", &cases), alerts);
}

#[test]
fn the_manual_lists_exactly_the_rules_and_alerts() {
    assert_eq!(first_column("docs/monitoring.md", "Rule"), names("record", "rules.yml"));
    assert_eq!(first_column("docs/monitoring.md", "Alert"), names("alert", "alerts.yml"));
}

#[test]
fn both_scrape_configurations_are_valid_with_the_files_that_a_site_adds() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| fs::write(folder.path().join(name), text).unwrap();
    for name in ["small.yml", "large.yml", "rules.yml", "alerts.yml"] {
        write(name, &read(&format!("deploy/prometheus/{name}")));
    }
    write("ca.crt", "");
    write("token", "");
    write("nodes.json", r#"[{"targets": ["nid00001:9478"]}]"#);
    promtool(folder.path(), &["check", "config", "--lint-fatal", "small.yml", "large.yml"]);
}
