//! The Debian packages that development needs, installed without starting their services.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};

use crate::host::{self, Run};

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Demo,
    Guests,
    Tests,
    Bench,
    Corpus,
    Packages,
}

const PACKAGES: &[(&str, Need, &str)] = &[
    ("sqlite3", Need::Demo, "the program that the demo profiles"),
    ("busybox-static", Need::Guests, "the guests' first process"),
    ("cpio", Need::Guests, "packs the initramfs"),
    ("kmod", Need::Guests, "resolves kernel modules"),
    ("xz-utils", Need::Guests, "unpacks kernel modules"),
    ("e2fsprogs", Need::Guests, "makes ext4 disks"),
    ("xfsprogs", Need::Guests, "makes XFS disks"),
    ("systemd", Need::Guests, "PID 1 of `guest --systemd`"),
    ("dbus", Need::Guests, "systemd's bus in those guests"),
    ("fio", Need::Tests, "I/O with known totals"),
    ("strace", Need::Tests, "an independent count of system calls"),
    ("make", Need::Tests, "a job of many programs"),
    ("bindfs", Need::Tests, "a FUSE server that can be written to and stopped"),
    ("nfs-kernel-server", Need::Tests, "an NFS server, run in guests only"),
    ("util-linux-extra", Need::Tests, "fincore, which tells what is cached"),
    ("bpftool", Need::Tests, "shows what is loaded in the kernel"),
    ("fuse3", Need::Tests, "a filesystem with a known delay"),
    ("prometheus", Need::Tests, "a real scraper, and promtool"),
    ("openssl", Need::Tests, "makes certificates"),
    ("curl", Need::Tests, "a real TLS client"),
    ("nginx-light", Need::Tests, "a real reverse proxy"),
    ("slurmctld", Need::Tests, "a real scheduler: its controller"),
    ("slurmd", Need::Tests, "its node daemon"),
    ("slurm-client", Need::Tests, "its commands"),
    ("munge", Need::Tests, "its authentication"),
    ("mpich", Need::Tests, "a real MPI launcher"),
    ("libmpich-dev", Need::Tests, "builds a program for it"),
    ("podman", Need::Tests, "a container runtime"),
    ("crun", Need::Tests, "starts podman's containers"),
    ("charliecloud-runtime", Need::Tests, "a container runtime"),
    ("squashfs-tools", Need::Tests, "packs container images"),
    ("tmux", Need::Tests, "a real terminal"),
    ("chromium-headless-shell", Need::Tests, "a real browser"),
    ("fonts-dejavu-core", Need::Tests, "its font"),
    ("libfaketime", Need::Tests, "gives one daemon a wrong clock"),
    ("python3-venv", Need::Tests, "holds DuckDB and pandas"),
    ("shellcheck", Need::Tests, "lints the shell scripts"),
    ("g++", Need::Tests, "compiles libFuzzer, for linting the fuzzers"),
    ("libbpf-tools", Need::Bench, "ext4dist and filetop, peers of the probes"),
    ("sqlite3", Need::Bench, "makes synthetic nodes"),
    ("time", Need::Tests, "tells a command's CPU time and memory"),
    ("bpftrace", Need::Bench, "another peer"),
    ("prometheus-node-exporter", Need::Bench, "the daemon's peer"),
    ("fio", Need::Corpus, "a program of the corpus"),
    ("git", Need::Corpus, "another"),
    ("make", Need::Corpus, "another"),
    ("sqlite3", Need::Corpus, "another"),
    ("gcc", Need::Corpus, "another"),
    ("mpich", Need::Corpus, "runs those that use MPI"),
    ("libmpich-dev", Need::Corpus, "builds them"),
    ("python3-venv", Need::Corpus, "holds h5py, pandas and scipy"),
    ("squashfs-tools", Need::Corpus, "packs those into an image"),
    ("e2fsprogs", Need::Corpus, "makes disks with cold caches"),
    ("rpm", Need::Packages, "makes and checks the .rpm"),
    ("binutils", Need::Packages, "tells which glibc a binary needs"),
];

pub fn is_this_system() -> bool {
    let release = fs::read_to_string("/etc/os-release").unwrap_or_default();
    release.lines().any(|line| line == "VERSION_CODENAME=bookworm")
}

pub fn install(needs: &[Need]) -> Result<()> {
    let wanted = PACKAGES.iter().filter(|(_, need, _)| needs.contains(need));
    ensure!(
        is_this_system(),
        "tests take their tools and guest kernels from Debian 12, which this system is not. \
         Run them in a Debian 12 virtual machine; `cargo build`, `cargo test` and `cargo xtask demo` work here"
    );
    let known = host::command("dpkg-query")
        .args(["-W", "-f", "${db:Status-Status} ${Package}\n"])
        .read()?;
    let installed: Vec<_> =
        known.lines().filter_map(|line| line.strip_prefix("installed ")).collect();
    let missing: Vec<_> = wanted.filter(|(name, ..)| !installed.contains(name)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    for (name, _, purpose) in &missing {
        eprintln!("setup: installing {name} ({purpose})");
    }
    apt_install(&missing.iter().map(|(name, ..)| *name).collect::<Vec<_>>())?;
    // Packages enable their units, which would start them at the next boot.
    for (_, unit) in
        UNITS.iter().filter(|(package, _)| missing.iter().any(|(name, ..)| name == package))
    {
        if host::has_program("systemctl") {
            host::as_root("systemctl").args(["disable", unit]).read()?;
        }
    }
    Ok(())
}

pub fn apt_install(packages: &[&str]) -> Result<()> {
    update_lists()?;
    let _quiet = NoServices::begin()?;
    host::as_root("env")
        .args([
            "DEBIAN_FRONTEND=noninteractive",
            "apt-get",
            "install",
            "-y",
            "-qq",
            "--no-install-recommends",
        ])
        .args(["--no-remove", "-o", "DPkg::Lock::Timeout=300"])
        .args(packages)
        .read()?;
    Ok(())
}

/// Services that a package above brings, and that only tests should ever start.
const UNITS: &[(&str, &str)] = &[
    ("prometheus", "prometheus.service"),
    ("prometheus-node-exporter", "prometheus-node-exporter.service"),
    ("slurmctld", "slurmctld.service"),
    ("slurmd", "slurmd.service"),
    ("munge", "munge.service"),
    ("podman", "podman.service"),
    ("podman", "podman.socket"),
    ("podman", "podman-restart.service"),
    ("podman", "podman-auto-update.service"),
    ("podman", "podman-auto-update.timer"),
    ("nfs-kernel-server", "nfs-server.service"),
    ("nfs-kernel-server", "nfs-client.target"),
    ("nfs-kernel-server", "nfs-blkmap.service"),
    ("nfs-kernel-server", "rpcbind.service"),
    ("nfs-kernel-server", "rpcbind.socket"),
];

/// Refreshes apt's lists, once per run.
pub fn update_lists() -> Result<()> {
    static DONE: AtomicBool = AtomicBool::new(false);
    if !DONE.swap(true, Ordering::Relaxed) {
        host::as_root("apt-get").args(["update", "-qq"]).read()?;
    }
    Ok(())
}

const POLICY: &str = "/usr/sbin/policy-rc.d";

/// While this lives, package scripts start no service. A policy that the machine already has is left to decide.
struct NoServices;

impl NoServices {
    fn begin() -> Result<Option<Self>> {
        if Path::new(POLICY).symlink_metadata().is_ok() {
            return Ok(None);
        }
        let scratch = host::scratch()?;
        let policy = scratch.path().join("policy");
        fs::write(&policy, "#!/bin/sh\nexit 101\n")?;
        fs::set_permissions(&policy, fs::Permissions::from_mode(0o755))?;
        host::as_root("cp").arg(policy).arg(POLICY).run()?;
        Ok(Some(Self))
    }
}

impl Drop for NoServices {
    fn drop(&mut self) {
        let _ = host::as_root("rm").arg(POLICY).status();
    }
}
