//! Real Slurm's jobs, which have the memory controller and limits. A cluster and its daemon are slow
//! to start, so these are part of the tests in `slurm`.

use std::fs;

use super::{MIB, PYTHON, finished, is_long, lies_in};
use crate::harness::{Daemon, IOLENS, Run, Slurm, User, scratch};

pub fn check(daemon: &Daemon) {
    Slurm::set_epilog(":");
    cpu_time_agrees_with_gnu_time_and_the_peak_with_the_workload(daemon, 1);
    if is_long() {
        cpu_time_agrees_with_gnu_time_and_the_peak_with_the_workload(daemon, 60);
    }
    written_pages_are_cache_and_the_limits_are_the_jobs(daemon);
}

fn cpu_time_agrees_with_gnu_time_and_the_peak_with_the_workload(daemon: &Daemon, seconds: u32) {
    let folder = scratch();
    let times = folder.path().join("times");
    let program = format!(
        "import time\nballast = b'x' * (200 << 20)\nwhile time.process_time() < {seconds}: pass"
    );
    let script = format!("/usr/bin/time -f '%U %S' -o {} {PYTHON} \"{program}\"", times.display());

    let report = finished(daemon, &Slurm::cluster().run(User::ROOT, &script));

    let times = fs::read_to_string(times).unwrap();
    let timed = times.split_whitespace().map(|it| it.parse::<f64>().unwrap()).sum::<f64>();
    // GNU time cuts each of its two figures to hundredths.
    let (least, most) = (timed * 0.98, (timed + 0.02) * 1.02);
    let (total, python) = (report.phase("*"), report.row("programs", "name", "python3"));
    // GNU time does not see the shell or itself, which are slow under emulation.
    let stepd = report.row("programs", "name", "slurmstepd");
    let others = report.rows("programs").iter().filter(|it| ![python, stepd].contains(it));
    let others = others.filter_map(|it| it["cpu_ns"].as_f64()).sum::<f64>() / 1e9;
    println!(
        "GNU time {timed} s; python3 {} ns; the job {} ns and {} bytes",
        python["cpu_ns"], total["cpu_ns"], total["peak_memory_bytes"]
    );
    lies_in(python, "cpu_ns", 1e9, least..=most);
    lies_in(total, "peak_memory_bytes", MIB, 200.0..=210.0);
    // A reading comes a moment after its sample, and has what slurmstepd used in between.
    let leak = stepd["cpu_ns"].as_f64().unwrap() / 1e9 / 2.0;
    lies_in(total, "cpu_ns", 1e9, least + others..=most + others + leak);
}

fn written_pages_are_cache_and_the_limits_are_the_jobs(daemon: &Daemon) {
    let folder = tempfile::tempdir_in("/mnt/ext4").unwrap();
    // The cache is a sample, which a mark takes.
    let script = format!(
        "dd if=/dev/zero of={}/file bs=1M count=300\n{IOLENS} mark written --socket {}",
        folder.path().display(),
        daemon.socket().display()
    );

    let job = Slurm::cluster().run_with(User::ROOT, &["--ntasks=1", "--mem=1000"], &script);

    let report = finished(daemon, &job);
    let total = report.phase("*");
    lies_in(total, "peak_memory_bytes", MIB, 1.0..=30.0);
    // The programs that it was the first to read are charged to it too.
    lies_in(total, "peak_cache_bytes", MIB, 299.0..=400.0);
    let listing = daemon.client(&["jobs", "-j", &job, "-o", "cpus,memlimit"]).succeeds();
    assert_eq!(
        Vec::from_iter(listing.split_whitespace()),
        ["CPUS", "MEMLIMIT", "1", "0.98", "GiB"]
    );
    lies_in(&report.0["given"], "memory_limit_bytes", MIB, 1000.0..=1000.0);
}
