//! Calls and bytes equal those in fio's own report, for each engine and on each filesystem.

use crate::harness::fio::{self, Report};
use crate::harness::{Case, Cases, Filesystem, in_guest, on, only_hooks};

const FILE_BYTES: u64 = 2 << 20;
const MIX: &str = "--rw=randrw --bssplit=4k/50:12k/30:64k/15:256k/5";

/// How the daemon's counts follow from fio's.
#[derive(Clone, Copy)]
enum Rule {
    /// One call of this interface for each I/O.
    Calls(&'static str),
    /// fio joins neighbouring I/Os into one call.
    Bytes,
    /// Each I/O touches one page of a mapping, for the first time.
    Faults,
}
use Rule::{Bytes, Calls, Faults};

/// Each runs on ext4, with `MIX` unless it has a pattern of its own.
const BOTH_MODES: &[(&str, Rule)] = &[
    ("sync", Calls("posix")),
    ("sync --direct=1", Calls("posix")),
    ("psync --direct=1", Calls("posix")),
    ("vsync", Calls("posix")),
    ("vsync --rw=rw --bs=16k --iodepth=8 --iodepth_batch=8", Bytes),
    ("pvsync", Calls("posix")),
    ("pvsync2", Calls("posix")),
    ("pvsync2 --direct=1", Calls("posix")),
    ("posixaio --iodepth=8", Calls("posix")),
    // A block fits in a pipe, so one splice moves it.
    ("splice --rw=randrw --bs=16k", Calls("splice")),
];

const FENTRY_ONLY: &[(&str, Rule)] = &[
    ("libaio --iodepth=8", Calls("aio")),
    ("libaio --iodepth=8 --iodepth_batch=4 --direct=1", Calls("aio")),
    ("io_uring --iodepth=8", Calls("io_uring")),
    ("io_uring --iodepth=8 --direct=1", Calls("io_uring")),
    ("io_uring --iodepth=8 --force_async=1", Calls("io_uring")),
    ("io_uring --iodepth=8 --force_async=1 --direct=1 --nonvectored=0", Calls("io_uring")),
    ("io_uring --iodepth=8 --fixedbufs --registerfiles --direct=1", Calls("io_uring")),
    ("io_uring --iodepth=8 --sqthread_poll=1 --registerfiles", Calls("io_uring")),
    ("mmap --rw=randwrite --bs=4k --number_ios=100", Faults),
    // A read fault maps up to 64 KiB around it.
    ("mmap --rw=read:124k --bs=4k --number_ios=16", Faults),
];

#[test]
#[ignore = "needs root: cargo xtask test"]
fn every_engine_and_filesystem_agrees_with_fio() {
    let filesystems = Filesystem::each_kind();
    let ext4 = filesystems.iter().find(|it| it.fstype == "ext4").unwrap();
    let engines = BOTH_MODES.iter().chain(if in_guest() { FENTRY_ONLY } else { &[] });
let engines = engines.filter(|(engine, _)| !engine.starts_with("io_uring") || crate::harness::has_uring_hooks());
    let mut jobs: Vec<_> = engines.map(|&(engine, rule)| (ext4, engine, rule)).collect();
    jobs.extend(filesystems.iter().map(|filesystem| (filesystem, "psync", Calls("posix"))));
    let mut cases = Cases::start("");
    for (filesystem, engine, _) in &jobs {
        cases.add(format!("{engine} on {}", filesystem.fstype));
    }

    let reports = fio::run_each(cases.all().iter().zip(&jobs).map(|(case, job)| {
        let (file, engine) = (job.0.file(FILE_BYTES), job.1);
        let pattern = if engine.contains("--rw=") { "" } else { MIX };
        (&case.cgroup, format!("--filename={} --ioengine={engine} {pattern}", file.display()))
    }));

    assert_eq!(reports.len(), jobs.len());
    for ((case, (filesystem, engine, rule)), report) in
        cases.all().iter_mut().zip(jobs).zip(reports)
    {
        assert!(report.reads.0 + report.writes.0 >= 16, "{engine} did too little: {report:?}");
        expect(case, filesystem, rule, report);
    }
    cases.check();
}

fn expect(case: &mut Case, mount: &Filesystem, rule: Rule, Report { reads, writes }: Report) {
    for (op, (calls, bytes)) in [("read", reads), ("write", writes)] {
        let labels = [on(mount), ("fstype", mount.fstype), ("op", op)];
        match rule {
            Faults => case.expect_calls(mount, op, 0),
            Bytes => case.expect("bytes_total", &labels, bytes),
            Calls(_) => {
                case.expect_moved(mount, op, (calls, bytes));
                // Nothing is counted a second time, such as on the layer below an overlay.
                case.expect("ops_total", &[("op", op)], calls);
                case.expect("request_size_bytes_sum", &labels, bytes);
                for name in ["latency_seconds", "request_size_bytes", "throughput_bytes_per_second"]
                {
                    case.expect(&format!("{name}_count"), &labels, calls);
                }
            }
        }
    }
    match rule {
        Faults => case.expect_calls(mount, "fault", reads.0 + writes.0),
        Bytes => case.expect_interface(mount, "posix", reads.1 + writes.1),
        Calls(interface) => case.expect_interface(mount, interface, reads.1 + writes.1),
    }
}

mod on_lustre {
    use super::*;

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn every_interface_agrees_with_fio() {
        let lustre = Filesystem::lustre();
        let jobs = [
            ("psync", "posix"),
            ("psync --direct=1", "posix"),
            ("pvsync2", "posix"),
            ("libaio --iodepth=8", "aio"),
            ("libaio --iodepth=8 --direct=1", "aio"),
            ("io_uring --iodepth=8", "io_uring"),
            ("io_uring --iodepth=8 --direct=1", "io_uring"),
        ];
        let mut cases = Cases::start(&only_hooks(&["read_write", "vectored", "aio", "io_uring"]));
        jobs.iter().for_each(|(engine, _)| _ = cases.add(*engine));

        let reports = fio::run_each(cases.all().iter().zip(jobs).map(|(case, (engine, _))| {
            let file = lustre.file(FILE_BYTES);
            (&case.cgroup, format!("--filename={} --ioengine={engine} {MIX}", file.display()))
        }));

        assert_eq!(reports.len(), jobs.len());
        for ((case, (engine, interface)), report) in cases.all().iter_mut().zip(jobs).zip(reports) {
            assert!(report.reads.0 + report.writes.0 >= 16, "{engine} did too little: {report:?}");
            expect(case, &lustre, Calls(interface), report);
        }
        cases.check();
    }
}

mod on_6_12 {
    use super::*;

    /// Buffered AIO ends in its submitter, and direct AIO in an interrupt, by the same function.
    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn requests_that_end_in_an_interrupt_amid_other_requests_are_counted() {
        let ext4 = Filesystem::disk("ext4");
        let mut cases = Cases::start(&only_hooks(&["aio", "io_uring"]));
        let jobs = ["libaio", "libaio --direct=1", "io_uring", "io_uring --direct=1"];
        jobs.iter().for_each(|job| _ = cases.add(*job));
        let options = "--iodepth=8 --rw=randread --bs=4k --time_based --runtime=6";

        let reports = fio::run_each(cases.all().iter().zip(jobs).map(|(case, job)| {
            (
                &case.cgroup,
                format!(
                    "--filename={} {options} --ioengine={job}",
                    ext4.file(FILE_BYTES).display()
                ),
            )
        }));

        for (case, report) in cases.all().iter_mut().zip(reports) {
            case.expect_moved(&ext4, "read", report.reads);
        }
        cases.check();
    }
}
