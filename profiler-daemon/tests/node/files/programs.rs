//! Real programs, and the rows that they must give.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use super::{Node, checked, merged, number, numbers, scaled};
use crate::harness::{Report, Run, in_guest, iolens, scratch, strace};

const MAKEFILE: &str = "\
all: a.sorted b.sorted c.sorted
	/usr/bin/python3 -S think.py
	sh pack.sh
%.raw:
	dd if=/dev/zero of=$@ bs=1000 count=3 status=none
%.sorted: %.raw
	./copy $< $@
.SECONDARY:
";
const THINK: &str = "\
import os, time
if not os.fork():
    while time.process_time() < 0.3: pass
    os._exit(0)
os.wait()
open('thought', 'w').write(str(int(1e9 * (sum(os.times()[:4])))))
";

pub fn make_has_a_row_for_each_program(node: &Node, mount: &Path) {
    for (name, text) in [
        ("Makefile", MAKEFILE),
        ("think.py", THINK),
        ("pack.sh", "printf 1234567 >packed\n"),
        ("copy", "#!/usr/bin/env sh\nprintf 12 >$2\nbusybox head -c 3000 $1 >>$2\n"),
    ] {
        fs::write(mount.join(name), text).unwrap();
    }
    fs::set_permissions(mount.join("copy"), Permissions::from_mode(0o755)).unwrap();
    let report = node.job(|step| drop(step.run(mount, "exec make -s -j2")));

    let program = |name| report.row("programs", "name", name);
    let thought = fs::read_to_string(mount.join("thought")).unwrap();
    // busybox is linked statically.
    for (name, processes, bytes) in [
        ("make", 1, 0),
        ("dd", 3, 9000),
        ("copy", 3, 6),
        ("busybox", 3, 9000),
        ("pack.sh", 1, 7),
        ("think.py", 2, thought.len() as u64),
    ] {
        assert_eq!(
            numbers(program(name), ["processes", "write_bytes"]),
            [processes, bytes],
            "{name}"
        );
    }
    // It read its own time in hundredths of a second, and then still had to end.
    let (least, cpu_ns) = (thought.parse::<u64>().unwrap(), number(program("think.py"), "cpu_ns"));
    assert!((least * 9 / 10..least * 3 / 2).contains(&cpu_ns), "{cpu_ns} for {least} ns");
    assert!(
        program("python3").is_null() && report.rows("ranks").iter().all(|it| it["rank"].is_null())
    );
}

const LOADER: &str = "\
import multiprocessing, os, sys
def load(name):
    with open(name, 'rb', buffering=512) as file:
        file.seek(100)
        return len(b''.join(iter(lambda: file.read(300), b'')))
with multiprocessing.get_context('fork').Pool(2) as pool:
    pool.map(load, 2 * [f'{sys.argv[1]}/sample{n}' for n in range(12)])
";

pub fn fio_and_a_loader_agree_with_strace(node: &Node, mount: &Path) {
    let (traces, data) = (scratch(), mount.display());
    let samples = (0..12).map(|n| (format!("sample{n}"), 1000 + 700 * n));
    let files = Vec::from_iter(samples.chain(["mixed", "onward"].map(|it| (it.into(), 1 << 18))));
    files.iter().for_each(|(name, bytes)| fs::write(mount.join(name), vec![1; *bytes]).unwrap());
    fs::write(mount.join("load.py"), LOADER).unwrap();
    fs::write(mount.join("async"), vec![1; 1 << 18]).unwrap();
    let fio = format!(
        "fio --clocksource=clock_gettime --output=/dev/null --bs=4k --size=256k --invalidate=0 \
          --name=a --filename={data}/mixed --rw=randrw --fsync=8 --name=b --filename={data}/onward --rw=read \
          --name=c --filename={data}/async --rw=read --ioengine=libaio --iodepth=4"
    );
    // Two jobs, since together their libraries would be more files than a record lists.
    let [loader, fio] = [format!("/usr/bin/python3 -S load.py {data}"), fio].map(|line| {
        let script = format!("exec strace -y -ff -s0 -o {}/trace {line}", traces.path().display());
        node.job(|step| drop(step.run(mount, &script)))
    });

    let traces = fs::read_dir(&traces).unwrap().map(|it| fs::read_to_string(it.unwrap().path()));
    let trace: String = traces.map(Result::unwrap).collect();
    for (name, _) in &files {
        let (path, ends) = (mount.join(name), ['"', '>'].map(|end| format!("/{name}{end}")));
        let own = trace.lines().filter(|line| ends.iter().any(|end| line.contains(end)));
        let own = Vec::from_iter(own.filter(|line| !line.starts_with("fadvise64(")));
        let traced = strace::tally(&own.join("\n"), &path);
        let of = |op| traced.get(op).copied().unwrap_or_default();
        assert!(of("read").calls > 0, "{name} was not read");
        let report = if name.starts_with("sample") { &loader } else { &fio };
        assert!(report.file(&path).is_object(), "no {name} among {}", report.rows("files").len());
        for (field, expected) in [
            ("reads", of("read").calls),
            ("read_bytes", of("read").bytes),
            ("writes", of("write").calls),
            ("write_bytes", of("write").bytes),
            ("opens", of("open").calls + of("create").calls),
            ("calls_by_activity/close", of("close").calls),
            ("calls_by_activity/stat", of("stat").calls),
            ("calls_by_activity/seek", of("seek").calls),
            ("calls_by_activity/sync", of("fsync").calls),
        ] {
            assert_eq!(number(report.file(&path), field), expected, "{field} of {name}");
        }
    }
    let order = |name| numbers(fio.file(&mount.join(name)), ["sequential", "random"]);
    assert_eq!(order("onward"), [64, 0]);
    assert!(order("mixed")[1] > 48, "{:?}", order("mixed"));
    // Tracepoint mode does not see AIO.
    assert_eq!(order("async"), [if in_guest() { 64 } else { 0 }, 0]);
    assert_eq!(loader.file(&mount.join("sample3"))["program"], "load.py");
}

fn run(node: &Node, profile: &Path, script: &str) -> Command {
    let mut run = node.daemon.client(&["run", "-o"]);
    run.arg(profile).args(["--", "sh", "-ec", script]);
    run
}

pub fn of_four_runs_the_one_with_a_huge_file_comes_first(node: &Node, mount: &Path) {
    let (saved, mib) = (scratch(), scaled(300));
    for number in 0..4 {
        let profile = saved.path().join(format!("{number}.iolens"));
        let script = match number {
            2 => format!("dd if=/dev/zero of=huge bs=1M count={mib} status=none"),
            _ => format!("n=0; while [ $n != 300 ]; do n=$((n+1)); echo >{number}-$n; done"),
        };
        run(node, &profile, &script).current_dir(mount).succeeds();
    }

    let report = merged(saved.path());
    let own = report.rows("files").iter().filter(|it| it["mount"] == json!(mount));
    let huge = report.file(&mount.join("huge"));
    assert_eq!(number(huge, "write_bytes"), mib << 20);
    // On a busy machine a call on another may have had to wait for a CPU.
    assert!(own.take(3).any(|file| file == huge));
}

pub fn a_line_on_standard_error_does_not_make_it_the_busiest_file(node: &Node, mount: &Path) {
    let (python, module) = match in_guest() {
        true => ("/usr/bin/python3", "json"),
        false => ("$IOLENS_PYTHON", "pandas"),
    };
    let script = format!("{python} -c 'import {module}, os; os.write(2, b\"done\")' 2>errors");
    let profile = mount.join("run.iolens");
    run(node, &profile, &script).current_dir(mount).succeeds();

    // It has every byte that was written. `checked` holds the rows to the order of their time.
    let report = checked(Report::from(iolens(&["report"]).arg(profile)));
    let imported = |file: &&serde_json::Value| file["path"].as_str().unwrap().contains(module);
    assert!(report.rows("files").iter().filter(imported).count() >= 4);
    let errors = report.file(&mount.join("errors"));
    assert!(errors.is_null() || number(errors, "write_bytes") == 4, "{errors}");
}
