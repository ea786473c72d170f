//! Starting, refusing to start, and stopping.

use std::collections::BTreeSet;
use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::chown;
use std::process::Command;

use nix::sys::signal::Signal;

use crate::harness::{
    Cgroup, Daemon, DaemonOptions, IOLENS, Run, attach_mode, command, iolens, wait_for,
};

/// The ids of the BPF objects of `kind`, `prog` or `map`, that a process holds.
pub fn held(pid: u32, kind: &str) -> BTreeSet<u64> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fdinfo")).unwrap();
    let infos: String =
        descriptors.filter_map(|entry| fs::read_to_string(entry.ok()?.path()).ok()).collect();
    infos
        .lines()
        .filter_map(|line| line.strip_prefix(&format!("{kind}_id:"))?.trim().parse().ok())
        .collect()
}

pub fn is_loaded(kind: &str, id: u64) -> bool {
    command("bpftool", &[kind, "show", "id", &id.to_string()]).output().unwrap().status.success()
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn sigterm_ends_it_cleanly_and_leaves_no_program_or_map() {
    let cgroup = Cgroup::new();
    let mut daemon = Daemon::watching(&cgroup);
    let objects = ["prog", "map"].map(|kind| (kind, held(daemon.process.pid(), kind)));
    for (kind, ids) in &objects {
        assert!(
            ids.first().is_some_and(|id| is_loaded(kind, *id)),
            "bpftool sees no {kind} of a running daemon"
        );
    }

    daemon.process.signal(Signal::SIGTERM);

    assert_eq!(daemon.process.wait().code(), Some(0));
    for (kind, ids) in objects {
        for id in ids {
            // The kernel frees them after a grace period.
            wait_for("the kernel to free it", || {
                if is_loaded(kind, id) { Err(format!("{kind} {id}")) } else { Ok(()) }
            });
        }
    }
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn check_passes_where_the_daemon_runs() {
    let cgroup = Cgroup::new();
    let report = iolens(&["check"]).args(DaemonOptions::watching(&cgroup).flags()).succeeds();
    for topic in ["btf", "privileges", attach_mode(), "cgroups", "configuration", "history"] {
        assert!(
            report.lines().any(|line| line.split_whitespace().take(2).eq(["ok", topic])),
            "{topic} is not ok:\n{report}"
        );
    }
}

/// Refusals come before any probe is loaded, so one kernel is enough.
mod on_host {
    use super::*;

    #[track_caller]
    fn refuses_with_one_message(daemon: &mut Command, words: &[&str]) {
        let (_, log) = daemon.fails();
        let messages: Vec<_> = log.lines().filter(|line| line.starts_with("iolens: ")).collect();
        assert!(messages.len() == 1 && !log.contains("panicked"), "{log}");
        assert!(
            words.iter().all(|word| messages[0].contains(word)),
            "expected {words:?} in: {log}"
        );
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn without_privileges_daemon_and_check_name_the_capability() {
        const NOBODY: u32 = 65534;
        let cgroup = Cgroup::new();
        let options = DaemonOptions::watching(&cgroup);
        // The checkout may be closed to other users.
        command("cp", &[IOLENS]).arg(options.folder()).succeeds();
        chown(options.folder(), Some(NOBODY), None).unwrap();
        let as_nobody = |subcommand| {
            let mut setpriv = command(
                "setpriv",
                &[&format!("--reuid={NOBODY}"), &format!("--regid={NOBODY}"), "--clear-groups"],
            );
            setpriv.arg(options.folder().join("iolens")).arg(subcommand).args(options.flags());
            setpriv
        };

        refuses_with_one_message(&mut as_nobody("daemon"), &["CAP_BPF", "root"]);
        fs::write(options.folder().join("state"), "no folder").unwrap();
        let (report, _) = as_nobody("check").fails();
        assert!(report.contains("CAP_BPF") && report.contains("--state-dir"), "{report}");
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn without_btf_daemon_and_check_name_the_kernel_option() {
        let cgroup = Cgroup::new();
        let options = DaemonOptions::watching(&cgroup);
        let without_btf = |subcommand| {
            let hide = r#"mount -t tmpfs none /sys/kernel/btf && exec "$@""#;
            let mut unshare =
                command("unshare", &["--mount", "sh", "-c", hide, "sh", IOLENS, subcommand]);
            unshare.args(options.flags());
            unshare
        };

        refuses_with_one_message(
            &mut without_btf("daemon"),
            &["/sys/kernel/btf/vmlinux", "CONFIG_DEBUG_INFO_BTF"],
        );
        let (report, _) = without_btf("check").fails();
        assert!(report.contains("CONFIG_DEBUG_INFO_BTF"), "{report}");
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_port_in_use_is_named_with_its_flag() {
        let cgroup = Cgroup::new();
        let taken = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = taken.local_addr().unwrap().to_string();
        let options = DaemonOptions::watching(&cgroup).flag("--http", &address);
        refuses_with_one_message(iolens(&["daemon"]).args(options.flags()), &[&address, "--http"]);
    }
}
