//! The files, folders, programs and ranks of jobs and runs.

mod calls;
mod limits;
mod programs;

use std::cell::Cell;
use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::harness::{
    Cgroup, Daemon, DaemonOptions, Job, Mount, Report, Run, in_guest, iolens, only_hooks, wait_for,
};

/// A daemon, on which jobs run one after another.
struct Node {
    daemon: Daemon,
    cgroup: Cgroup,
    last_job: Cell<u32>,
}

impl Node {
    fn new(config: &str) -> Self {
        let cgroup = Cgroup::new();
        let daemon = DaemonOptions::watching(&cgroup).config(config).start();
        Self { daemon, cgroup, last_job: Cell::new(0) }
    }

    /// The report on a job of this user, once it has ended. Its tables add up, and are in order.
    #[track_caller]
    fn job_of(&self, owner: u32, work: impl FnOnce(&Cgroup)) -> Report {
        self.last_job.update(|id| id + 1);
        work(&Job::new(&self.cgroup, self.last_job.get(), owner).step);
        self.report(self.last_job.get())
    }

    #[track_caller]
    fn job(&self, work: impl FnOnce(&Cgroup)) -> Report {
        self.job_of(0, work)
    }

    #[track_caller]
    fn report(&self, job: u32) -> Report {
        let id = job.to_string();
        wait_for("the job's end", || match &self.daemon.jobs(&["-j", &id])[..] {
            [job] if job["running"] == false => Ok(()),
            jobs => Err(format!("{jobs:?}")),
        });
        checked(Report::from(&mut self.daemon.client(&["report", &id])))
    }
}

#[track_caller]
fn checked(report: Report) -> Report {
    let total = report.phase("*");
    for table in ["files", "folders", "programs", "ranks"] {
        let rows = report.rows(table);
        let sum = |field| rows.iter().map(|row| number(row, field)).sum::<u64>();
        for field in ["reads", "read_bytes", "writes", "write_bytes", "metadata_calls", "errors"] {
            assert_eq!(sum(field), number(total, field), "{field} of {table}");
        }
        assert_eq!(sum("ns"), number(total, "io_ns"), "{table}");
        // Only the rest, which is last, has no key.
        let listed = rows.iter().filter(|row| ["path", "name"].iter().all(|&key| row[key] != ""));
        let listed = listed.filter(|row| row.get("rank").is_none_or(Value::is_number));
        assert!(listed.map(|row| number(row, "ns")).is_sorted_by(|a, b| a >= b), "{table}");
    }
    report
}

/// The report on all the profiles in a folder.
#[track_caller]
fn merged(folder: &Path) -> Report {
    let profiles = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    iolens(&["collect"]).args(profiles).arg("-o").arg(folder.join("all.iolens")).succeeds();
    checked(Report::from(iolens(&["report"]).arg(folder.join("all.iolens"))))
}

/// The value at a path such as `calls_by_activity/open`, where 0 may be left out.
#[track_caller]
fn number(row: &Value, field: &str) -> u64 {
    assert!(row.is_object(), "there is no such row");
    let value = row.pointer(&format!("/{field}"));
    value
        .map_or(field.contains('/').then_some(0), Value::as_u64)
        .unwrap_or_else(|| panic!("no {field} in {row}"))
}

#[track_caller]
fn numbers<const N: usize>(row: &Value, fields: [&str; N]) -> [u64; N] {
    fields.map(|field| number(row, field))
}

fn folder<'a>(report: &'a Report, path: &Path) -> &'a Value {
    report.row("folders", "path", path)
}

/// A guest gets less of it.
fn scaled(count: u64) -> u64 {
    if in_guest() { count / 5 } else { count }
}

/// One daemon serves them all, since a guest is slow to start it.
#[test]
#[ignore = "needs root: cargo xtask test"]
fn each_workload_has_its_own_files_folders_programs_and_ranks() {
    let node = Node::new(&only_hooks(&["read_write", "metadata", "aio"]));
    let cases: [fn(&Node, &Path); _] = [
        calls::a_large_file_is_listed_after_thousands_of_small_ones,
        calls::files_that_are_read_again_and_again_are_one_folder,
        calls::files_that_take_the_place_of_removed_ones_keep_their_own_bytes,
        calls::a_file_has_its_size_its_order_and_its_locks,
        calls::ranks_on_two_nodes_share_a_file,
        programs::make_has_a_row_for_each_program,
        programs::fio_and_a_loader_agree_with_strace,
        programs::of_four_runs_the_one_with_a_huge_file_comes_first,
        programs::a_line_on_standard_error_does_not_make_it_the_busiest_file,
    ];
    cases.into_iter().for_each(|case| case(&node, &Mount::tmpfs()));
    calls::a_file_that_is_synced_after_each_write_comes_first(&node, &Mount::ext4());
}
