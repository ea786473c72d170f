//! `iolens run`, `mark` and `report` on real programs.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::harness::{IOLENS, Mount, Report, Run, in_guest, iolens, scratch, strace};

const MIB: u64 = 1 << 20;

/// Root's `iolens run` of a script, with no daemon. It gets `$iolens`, and the mount as `$data`.
fn run(profile: &Path, mount: &Path, script: &str) -> Command {
    let mut run = iolens(&["run", "--socket", "/dev/null/none", "-o"]);
    run.arg(profile).args(["--", "sh", "-ec", script]).current_dir("/");
    run.env("iolens", IOLENS).env("data", mount);
    // cargo's search path, and a locale, would make every program's start a storm of failed lookups.
    run.env_remove("LD_LIBRARY_PATH").env("LC_ALL", "C");
    run
}

fn report(profile: &Path) -> Report {
    Report::from(iolens(&["report"]).arg(profile))
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn an_archive_unpacked_and_imported_by_python_agrees_with_strace() {
    let (mount, folder) = (Mount::tmpfs(), scratch());
    let prepare = "cd /usr/lib/python3.* && tar -cf $data/json.tar --exclude=__pycache__ --transform=s/^/own_/ json";
    crate::harness::command("sh", &["-ec", prepare]).env("data", &*mount).succeeds();
    let (profile, traces) = (folder.path().join("profile"), folder.path().join("trace"));
    let script = format!(
        "strace -y -ff -s0 -o {} sh -ec 'tar -xf $data/json.tar -C $data; PYTHONPATH=$data PYTHONDONTWRITEBYTECODE= /usr/bin/python3 -Sc \"import own_json\"'",
        traces.display()
    );

    run(&profile, &mount, &script).succeeds();

    let traces = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().path());
    let trace: String =
        traces.filter(|it| *it != profile).map(|it| fs::read_to_string(it).unwrap()).collect();
    let (report, traced) = (report(&profile), strace::tally(&trace, &mount));
    for op in
        ["read", "write", "open", "create", "close", "stat", "seek", "readdir", "mkdir", "rename"]
    {
        assert!(traced.contains_key(op), "the program made no {op}");
    }
    let ops = report.ops("*", &mount).as_object().unwrap();
    assert!(ops.keys().all(|op| traced.contains_key(&**op)), "{ops:?}");
    for (op, mut expected) in traced {
        // strace does not show where such a link leads, and neither does tracepoint mode.
        if op == "setattr" && in_guest() {
            expected.calls += trace.matches("chmod(\"/proc/self/fd/").count() as u64;
        }
        let [calls, errors, bytes] =
            ["calls", "errors", "bytes"].map(|it| ops[op][it].as_u64().unwrap_or(0));
        assert_eq!(strace::Traced { calls, errors, bytes }, expected, "{op}");
    }
    let (archive, size) =
        (mount.join("json.tar"), fs::metadata(mount.join("json.tar")).unwrap().len());
    let file = report.file(&archive);
    assert_eq!(
        [&file["read_bytes"], &file["size_bytes"], &file["sequential"]],
        [size, size, size / 10_240]
    );
}

mod on_host {
    use std::os::unix::process::ExitStatusExt;

    use nix::sys::signal::Signal;

    use super::*;
    use crate::harness::{Browser, Cgroup, Daemon, as_user, public_iolens};

    const HOSTILE: &str = "<img src=x onerror=alert(1)>@@main@@\"";

    /// The line that the manual gives.
    fn pythons_mark() -> &'static str {
        let manual = include_str!("../../../docs/profiles.md");
        manual.split("```python\n").nth(1).unwrap().split("```").next().unwrap()
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_pipeline_gives_exact_phases_its_findings_and_a_page() {
        let (mount, folder) = (Mount::ext4(), scratch());
        fs::write(mount.join(HOSTILE), vec![1; 2 * MIB as usize]).unwrap();
        let script = r#"
            $iolens mark load
            dd if="$data/$hostile" of=/dev/null bs=512 count=4096 status=none
            /usr/bin/python3 -Sc "$python"
            for n in 0 1 2 3 4 5; do
                dd if=/dev/zero of=$data/checkpoint$n bs=1M count=8 status=none &
            done
            wait
            $iolens mark "save/$hostile"
            dd if=/dev/zero of=$data/journal bs=4K count=300 status=none
            sync $(yes $data/journal | head -300)
            (trap '' XFSZ; ulimit -f 0; ! dd if=/dev/zero of="$data/$hostile.out" status=none 2>&-)
        "#;
        let profile = folder.path().join("profile");

        run(&profile, &mount, script)
            .env("hostile", HOSTILE)
            .env("python", pythons_mark())
            .succeeds();

        let (report, last) = (report(&profile), format!("save/{HOSTILE}"));
        let moved = |phase| ["read", "write", "fsync"].map(|op| report.moved(phase, &mount, op));
        assert_eq!(moved("load"), [(4096, 2 * MIB), (0, 0), (0, 0)]);
        assert_eq!(moved("solve"), [(0, 0), (48, 48 * MIB), (0, 0)]);
        assert_eq!(moved(&last), [(0, 0), (301, 300 * 4096), (300, 0)]);
        assert_eq!(moved("save"), moved(&last));
        // Whether the small reads and the syncs cost enough to be shown is up to the machine.
        let findings = report.findings();
        assert!(findings.contains(&format!("failed_writes in {last}")), "{findings:?}");
        let input = report.file(&mount.join(HOSTILE));
        assert_eq!([&input["reads"], &input["sequential"]], [4096; 2]);

        let page = folder.path().join("report.html");
        iolens(&["report"]).arg(&profile).arg("-o").arg(&page).succeeds();
        let mut browser = Browser::open(&format!("file://{}", page.display()));
        browser.settles_at("document.querySelectorAll('figure .line').length > 8", true);
        browser.screenshot("report");
        let texts = |selector| {
            format!("[...document.querySelectorAll('{selector}')].map(it => it.textContent)")
        };
        assert_eq!(browser.eval(&texts("#findings h3")).as_array().unwrap().len(), findings.len());
        let phases = browser.eval(&texts("#phases td:first-child"));
        let parts = last.split('/').map(String::from);
        let whole = ["(unmarked)", "load", "solve"].map(String::from).into_iter().chain(parts);
        assert_eq!(phases, serde_json::Value::from_iter(whole.chain(["(all)".into()])));
        assert_eq!(
            browser
                .eval("document.images.length + performance.getEntriesByType('resource').length"),
            0
        );
        assert_eq!(browser.errors(), [""; 0]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_large_sequential_copy_has_no_finding_and_reading_it_often_from_storage_has() {
        let (mount, folder) = (Mount::ext4(), scratch());
        fs::write(mount.join("large"), vec![1; 64 * MIB as usize]).unwrap();
        let profile = folder.path().join("profile");

        run(
            &profile,
            &mount,
            "cp $data/large $data/one; dd if=$data/one of=$data/two bs=1M conv=fsync",
        )
        .succeeds();
        let copy = report(&profile);
        assert_eq!((copy.findings(), copy.moved("*", &mount, "write").1), (vec![], 128 * MIB));
        assert_eq!(copy.0["sequential_share"].as_f64().map(f64::round), Some(1.0));

        run(
            &profile,
            &mount,
            "for n in $(seq 24); do dd if=$data/two of=/dev/null bs=1M iflag=direct; done",
        )
        .succeeds();
        let first = report(&profile).0["findings"][0].take();
        assert_eq!([&first["kind"], &first["program"]], ["rereading", "dd"]);
        assert_eq!(first["path"], mount.join("two").to_str().unwrap());
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_full_disk_is_told_with_its_error_and_its_file_in_the_summary_and_the_brief() {
        let (mount, folder) = (Mount::tmpfs(), scratch());
        crate::harness::command("mount", &["-o", "remount,size=1m"]).arg(&*mount).succeeds();
        let profile = folder.path().join("profile");

        let script = "dd if=/dev/zero of=$data/big bs=64K 2>&- || ls $data/missing 2>&- || true";
        let summary = run(&profile, &mount, script).output().unwrap().stderr;

        let brief = iolens(&["report", "--brief"]).arg(&profile).succeeds();
        let told =
            format!("dd got ENOSPC (no space left) in a call of write on {}/big.", mount.display());
        assert!(brief.contains(&told) && brief.lines().count() <= 10, "{brief}");
        assert!(String::from_utf8_lossy(&summary).contains(&told));
        let report = report(&profile);
        assert_eq!(report.file(&mount.join("big"))["error_number"], 28);
        let whole = iolens(&["report"]).arg(&profile).succeeds();
        let verdict = report.0["verdict"]["text"].as_str();
        assert_eq!([brief.lines().next(), whole.lines().next()], [verdict; 2]);
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn streams_signals_and_the_status_pass_through() {
        let (mount, folder) = (Mount::tmpfs(), scratch());
        let profile = folder.path().join("profile");
        fs::write(mount.join("input"), "in\n").unwrap();

        let mut failing = run(&profile, &mount, "cat; echo err >&2; exit 7");
        let mut failing =
            failing.stdin(fs::File::open(mount.join("input")).unwrap()).in_background();
        assert_eq!((failing.wait().code(), &*failing.stdout()), (Some(7), "in\n"));
        assert!(failing.stderr().starts_with("err\niolens: "), "{}", failing.stderr());
        assert_eq!(report(&profile).0["exit_status"], 7);

        let mut patient = run(
            &profile,
            &mount,
            "trap 'echo got' USR1; echo ready; while sleep 0.02; do :; done # srun",
        )
        .in_background();
        patient.wait_for("its start", |own| own.stdout().contains("ready").then_some(()));
        patient.signal(Signal::SIGUSR1);
        patient.wait_for("the trap", |own| own.stdout().contains("got").then_some(()));
        patient.signal(Signal::SIGTERM);
        assert_eq!(patient.wait().signal(), Some(libc::SIGTERM));
        assert!(patient.stderr().contains("belong to the job"), "{}", patient.stderr());
        assert_eq!(report(&profile).0["exit_status"], 143);

        let mut absent = iolens(&["run", "--socket", "/dev/null/none", "-o"]);
        assert_eq!(absent.arg(&profile).arg("/no/such").in_background().wait().code(), Some(127));
        assert_eq!(report(&profile).0["exit_status"], 143, "the earlier profile stays");
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_users_run_has_its_descendants_and_nothing_else() {
        let (parent, mount, folder) = (Cgroup::new(), Mount::tmpfs(), scratch());
        let (watched, own) = (parent.child("watched"), parent.child("own"));
        let daemon = Daemon::watching(&watched);
        let outer = r#"
            install -m 4755 /usr/bin/head privileged; head -c 16000 /dev/zero >secret; chmod 600 secret
            chmod 777 .; mkfifo -m 666 begun done
            $user sh -c 'cat begun; head -c 1 /dev/zero >sibling; : >done' &
            $user $iolens run --tag size=small -o profile -- sh -ec "$inner"
        "#;
        let inner = r#"
            : >begun; cat done
            (head -c 20 /dev/zero >orphan && : >done &); cat done
            $iolens mark nested
            $iolens run -o inner -- sh -c 'head -c 300 /dev/zero >nested'
            $iolens mark after
            fio --name=x --filename=random --size=400k --bs=4k --rw=randwrite --fallocate=none --output=/dev/null
            ./privileged -c 16000 secret >/dev/null
            /usr/bin/python3 -Sc 'ballast = b"x" * (200 << 20)'
            grep ^0:: /proc/self/cgroup
        "#;
        let mut shell = own.shell(&mount, outer);
        shell
            .env("iolens", public_iolens(folder.path()))
            .env("user", as_user(42002))
            .env("inner", inner);

        let cgroup = shell.env("IOLENS_SOCKET", daemon.socket()).succeeds();

        assert_eq!(cgroup.trim(), format!("0::{}", own.path));
        let (outer, inner) = (report(&mount.join("profile")), report(&mount.join("inner")));
        assert_eq!(
            (outer.moved("", &mount, "write"), inner.moved("*", &mount, "write")),
            ((1, 20), (1, 300))
        );
        assert_eq!(outer.file(&mount.join("nested"))["write_bytes"], 300);
        assert_eq!(outer.moved("after", &mount, "write"), (100, 409_600));
        assert!(outer.file(&mount.join("random"))["random"].as_u64().unwrap() > 80);
        assert_eq!(outer.moved("after", &mount, "read").1, 16_000);
        assert!(
            !outer.0.to_string().replace("16000 secret", "").contains("secret"),
            "root's file is named"
        );
        assert!(outer.0["total"]["peak_memory_bytes"].as_u64().unwrap() > 200 * MIB);
        assert!(outer.0["total"]["cpu_ns"].as_u64().unwrap() > 0);
        assert_eq!((&outer.0["uid"], &outer.0["tags"]["size"]), (&42002.into(), &"small".into()));
        daemon.settles_at(0, |metrics| metrics.count("iolens_ops_total"));
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_daemon_that_dies_costs_the_profile_its_end_and_the_command_nothing() {
        let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
        let daemon = Daemon::watching(&cgroup);
        let script = format!("kill -9 {}; {IOLENS} mark late; echo finished", daemon.process.pid());

        let mut run = daemon
            .client(&["run", "--", "sh", "-ec", &script])
            .current_dir(&*mount)
            .in_background();

        assert_eq!((run.wait().code(), &*run.stdout()), (Some(0), "finished\n"));
        assert!(run.stderr().contains("the profile lacks its end"), "{}", run.stderr());
        assert_eq!(report(&mount.join("run.iolens")).0["gaps"].as_array().unwrap().len(), 1);
    }
}
