//! `cargo xtask demo`: runs the daemon on a cgroup of its own, does real I/O there and shows the results.

use std::env;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::daemon::Daemon;
use crate::fixtures::Cgroup;
use crate::host::{self, Run};
use crate::{cargo, setup};

pub const AS_ROOT: &str = "demo-as-root";

const PATIENCE: Duration = Duration::from_secs(60);

/// Run in each folder, in this order: `dd`'s operands and what they stand for.
const WORK: &[(&str, &str)] = &[
    ("if=/dev/zero of=data bs=1M count=32 conv=fsync", "a checkpoint"),
    ("if=data of=/dev/null bs=4k", "small cached reads"),
    ("if=/dev/zero of=log bs=100 count=200 oflag=dsync", "a log, flushed line by line"),
];
/// What [`WORK`] writes in one folder.
const BYTES_WRITTEN: u32 = (32 << 20) + 100 * 200;

pub fn run() -> Result<()> {
    setup::for_demo()?;
    let iolens = cargo::build_iolens()?;
    host::as_root(env::current_exe()?).arg(AS_ROOT).arg(iolens).run()
}

pub fn as_root(iolens: &Path) -> Result<()> {
    let cgroup = Cgroup::new("demo")?;
    let folders = [
        TempDir::with_prefix_in("iolens-demo-", "/var/tmp")?,
        TempDir::with_prefix_in("iolens-demo-", "/dev/shm")?,
    ];

    heading(&format!("iolens daemon --cgroup {}", cgroup.name));
    let daemon = Daemon::start(iolens, &["--cgroup", &cgroup.name], PATIENCE)?;
    print!("{}", daemon.log()?);

    for folder in &folders {
        heading(&format!("I/O in that cgroup, in {}", folder.path().display()));
        for (operands, meaning) in WORK {
            println!("dd {operands:<50} # {meaning}");
            cgroup.command("dd").args(operands.split(' ')).current_dir(folder).read()?;
        }
    }
    let written = f64::from(BYTES_WRITTEN) * folders.len() as f64;
    host::wait_for("a sample that holds all of it", PATIENCE, || {
        Ok((daemon.total("iolens_bytes_total", &[r#"op="write""#])? >= written).then_some(()))
    })?;

    heading("iolens hist");
    host::command(iolens).args(["hist", "--socket"]).arg(daemon.socket()).run()?;

    heading(&format!(
        "http://{}/metrics, in part (dd wrote {BYTES_WRITTEN} bytes in each folder)",
        daemon.http
    ));
    let shown = ["iolens_ops_total", "iolens_bytes_total", "iolens_time_seconds_total"];
    for line in
        daemon.metrics()?.lines().filter(|line| shown.iter().any(|name| line.starts_with(name)))
    {
        println!("{line}");
    }

    let port = daemon.ldms.port().to_string();
    let ls = || {
        let mut ls = host::command(iolens);
        ls.args(["ls", "-h", "127.0.0.1", "-p", &port]);
        ls
    };
    heading("iolens ls");
    let sets = ls().read()?;
    print!("{sets}");
    let node_wide =
        sets.lines().find(|set| set.ends_with("/ebpfsampler")).context("no ebpfsampler set")?;
    heading(&format!("iolens ls -l {node_wide}, without its zeros"));
    for line in
        ls().args(["-l", node_wide]).read()?.lines().filter(|line| !line.trim_end().ends_with(" 0"))
    {
        println!("{line}");
    }
    Ok(())
}

fn heading(text: &str) {
    println!("\n== {text}");
}
