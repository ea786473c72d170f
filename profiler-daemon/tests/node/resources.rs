//! CPU time, memory and limits, against what the workloads themselves say or take.

use std::env;
use std::ops::RangeInclusive;

use serde_json::Value;

use crate::harness::{Daemon, Report, wait_for};

pub mod under_slurm;

const MIB: f64 = (1 << 20) as f64;
const PYTHON: &str = "/usr/bin/python3 -ISc";

/// Whether to take the minutes that the longest jobs need.
fn is_long() -> bool {
    env::var_os("IOLENS_LONG").is_some()
}

#[track_caller]
fn finished(daemon: &Daemon, job: &str) -> Report {
    wait_for(&format!("the end of job {job}'s record"), || match &daemon.jobs(&["-j", job])[..] {
        [record] if record["running"] == false => Ok(()),
        all => Err(format!("{all:?}")),
    });
    Report::from(&mut daemon.client(&["report", job]))
}

/// Checks a field, in units of this size.
#[track_caller]
fn lies_in(figures: &Value, field: &str, unit: f64, expected: RangeInclusive<f64>) {
    let seen = figures[field].as_f64().map(|it| it / unit);
    assert!(seen.is_some_and(|it| expected.contains(&it)), "{field} is {seen:?}, not {expected:?}");
}

mod on_host {
    use std::fs::File;
    use std::io::Write;
    use std::os::fd::AsRawFd;
    use std::thread;
    use std::time::Duration;

    use super::{MIB, PYTHON, finished, is_long, lies_in};
    use crate::harness::{Cgroup, Daemon, DaemonOptions, Job, Mount, Report, Run, call, scratch};

    /// `spin` uses CPU time, prints all that the process has used, and ends it. `mark` has the resources read.
    const PRELUDE: &str = r#"
import os, socket, time
def spin(seconds):
    while time.process_time() < seconds: pass
    os.write(1, b'%f\n' % time.process_time())
    os._exit(0)
def mark(name):
    with socket.socket(socket.AF_UNIX) as s:
        s.connect(os.environ['IOLENS_SOCKET'])
        s.send(b'POST /api/v1/marks?name=%s HTTP/1.0\r\n\r\n' % name.encode())
        s.recv(1)
"#;

    struct Node {
        daemon: Daemon,
        cgroup: Cgroup,
    }

    impl Node {
        /// With the usual interval, so that a short job falls between two samples.
        fn new() -> Self {
            let cgroup = Cgroup::new();
            Self { daemon: DaemonOptions::watching(&cgroup).by_default().start(), cgroup }
        }

        /// Runs Python as a job, whose cgroups go `later` than it. Gives the numbers that it printed.
        fn job(&self, id: u32, program: &str, later: Duration) -> (Report, Vec<f64>) {
            let job = Job::new(&self.cgroup, id, 0);
            let mut shell = job.step.shell("/".as_ref(), &format!(r#"exec {PYTHON} "$program""#));
            shell.env("program", [PRELUDE, program].concat());
            let output = shell.env("IOLENS_SOCKET", self.daemon.socket()).succeeds();
            thread::sleep(later);
            drop(job);
            (finished(&self.daemon, &id.to_string()), numbers(&output))
        }

        /// The same for a script under `iolens run`, in which `python` runs the program.
        fn run(&self, script: &str, program: &str) -> (Report, Vec<f64>) {
            let folder = scratch();
            let script = format!("python() {{ exec {PYTHON} \"$program\"; }}\n{script}");
            let mut run = self.daemon.client(&["run", "--", "sh", "-ec", &script]);
            let output =
                run.env("program", [PRELUDE, program].concat()).current_dir(&folder).succeeds();
            let mut report = self.daemon.client(&["report", "run.iolens"]);
            (Report::from(report.current_dir(&folder)), numbers(&output))
        }
    }

    fn numbers(output: &str) -> Vec<f64> {
        output.split_whitespace().map(|word| word.parse().unwrap()).collect()
    }

    /// The processes cannot tell what their ends took, nor what their shells and parents did.
    #[track_caller]
    fn took_what_they_say((report, own): (Report, Vec<f64>), processes: usize) {
        assert_eq!(own.len(), processes);
        let seconds = own.iter().sum::<f64>();
        lies_in(report.phase("*"), "cpu_ns", 1e9, seconds * 0.98..=seconds * 1.02 + 0.25);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn jobs_whose_cgroups_go_as_they_end_have_all_their_cpu_time() {
        let node = Node::new();
        for (id, seconds) in [(1, 0.4), (2, 3.0)] {
            took_what_they_say(node.job(id, &format!("spin({seconds})"), Duration::ZERO), 1);
        }
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn the_schedulers_own_process_is_not_in_a_jobs_cpu_time() {
        let program = r"
import subprocess, sys
busy = 'import time\nwhile time.process_time() < 1: pass'
subprocess.run(['slurmstepd', '-ISc', busy], executable=sys.executable)
spin(2)";
        let (report, own) = Node::new().job(1, program, Duration::ZERO);
        lies_in(report.row("programs", "name", "slurmstepd"), "cpu_ns", 1e9, 1.0..=1.25);
        took_what_they_say((report, own), 1);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_run_has_the_cpu_time_of_orphans_and_of_children_that_nobody_waits_for() {
        let node = Node::new();
        took_what_they_say(node.run("for _ in 1 2 3; do (python &) | cat; done", "spin(1.5)"), 3);

        let careless = "
reader, writer = os.pipe()
for _ in range(2): os.fork() or spin(0.5)
os.close(writer)
os.read(reader, 1)
spin(0)";
        took_what_they_say(node.run("python", careless), 3);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn memory_that_a_job_takes_just_before_its_end_is_its_peak() {
        let seconds = if is_long() { 24 } else { 3 };
        let program = format!("time.sleep({seconds}); ballast = b'x' * (300 << 20); os._exit(0)");
        let (report, _) = Node::new().job(1, &program, Duration::ZERO);
        lies_in(report.phase("*"), "peak_memory_bytes", MIB, 300.0..=315.0);
        assert_eq!(report.phase("*")["memory_measure"], "needed");
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn pages_that_children_share_count_once_and_their_own_pages_add_up() {
        let program = |shared: u32, own: u32| {
            format!(
                "
ballast = b'x' * ({shared} << 20)
(ready, is_ready), (done, is_done) = os.pipe(), os.pipe()
for _ in range(8):
    if os.fork() == 0:
        own = b'y' * ({own} << 20)
        os.close(is_ready); os.close(is_done); os.read(done, 1); os._exit(0)
os.close(is_ready); os.read(ready, 1)
mark('all'); mark('end')
os.close(is_done)
for _ in range(8): os.wait()"
            )
        };
        let node = Node::new();
        for (shared, own) in [(200, 0), (40, 20)] {
            let (report, _) = node.run("python", &program(shared, own));
            lies_in(report.phase("*"), "peak_memory_bytes", MIB, 200.0..=225.0);
        }
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_phase_whose_processes_end_before_their_cgroup_shows_no_zeros() {
        let program = "ballast = b'x' * (100 << 20); mark('first'); mark('last'); os._exit(0)";
        let (report, _) = Node::new().job(1, program, Duration::from_secs(2));

        let last = report.phase("last");
        lies_in(report.phase("first"), "peak_descriptors", 1.0, 3.0..=20.0);
        lies_in(last, "peak_memory_bytes", MIB, 100.0..=115.0);
        assert!(last["peak_descriptors"].as_u64().is_none_or(|it| it >= 3), "{last}");
        for line in ["memory_bytes", "descriptors"] {
            let values = report.0["timeline"][line].as_array().unwrap();
            assert!(values.iter().all(|it| it.as_f64() != Some(0.0)), "{line}: {values:?}");
        }
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_cold_mapped_file_shows_in_the_kernels_counts_though_no_call_is_seen() {
        const PAGES: usize = 2048;
        let mount = Mount::ext4();
        let mut file = File::create(mount.join("cold")).unwrap();
        file.write_all(&vec![1; PAGES * 4096]).and_then(|()| file.sync_all()).unwrap();
        call!(SYS_fadvise64, file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED);
        let program = format!(
            "
import mmap, resource
pages = mmap.mmap(os.open('{}/cold', os.O_RDONLY), 0, prot=mmap.PROT_READ)
pages.madvise(mmap.MADV_RANDOM)
assert sum(pages[::4096]) == {PAGES}
used = resource.getrusage(resource.RUSAGE_SELF)
os.write(1, b'%d %d' % (used.ru_inblock * 512, used.ru_majflt))
os._exit(0)",
            mount.display()
        );

        let node = Node::new();
        for (report, own) in [node.job(1, &program, Duration::ZERO), {
            call!(SYS_fadvise64, file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED);
            node.run("python", &program)
        }] {
            let (total, [bytes, faults]) = (report.phase("*"), own[..].try_into().unwrap());
            assert!(bytes >= (PAGES * 4096) as f64 && faults >= PAGES as f64, "{own:?}");
            assert_eq!(report.moved("*", &mount, "read"), (0, 0));
            lies_in(total, "fetched_bytes_total", 1.0, bytes..=bytes + MIB);
            lies_in(total, "major_faults_total", 1.0, faults..=faults + 20.0);
        }
    }
}
