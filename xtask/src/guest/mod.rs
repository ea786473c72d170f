//! `cargo xtask guest`: runs a command as root in an emulated Debian guest.
//!
//! The guest sees this machine's files through a throw-away overlay, and has no network but its own loopback.

mod initramfs;

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use lexopt::{Arg, Parser, ValueExt};

use crate::Task;
use crate::host::{self, Run};
use crate::setup::{self, Kernel, KernelFiles};

/// In the order of `/dev/vda`, `/dev/vdb`; init.sh mounts them on `/mnt/ext4` and `/mnt/xfs`.
const DISKS: [&str; 2] = ["ext4", "xfs"];
const DISK_BYTES: u64 = 2 << 30;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cgroups {
    V1,
    V2,
}

#[derive(Clone, Copy, Debug)]
pub struct Guest {
    pub kernel: Kernel,
    pub cgroups: Cgroups,
    /// Whether systemd is PID 1.
    pub systemd: bool,
    /// Whether the kernel preempts its own code anywhere, as with `preempt=full`.
    pub preempt: bool,
    /// One CPU whose clock advances a nanosecond per instruction, so that times are instruction counts.
    pub icount: bool,
    /// How many CPUs its kernel must allow for, if more than it uses. Not with `icount`.
    pub possible_cpus: Option<u32>,
    pub timeout: Duration,
}

pub fn parse(mut args: Parser) -> Result<Task> {
    let mut guest = Guest::new(Kernel::V6_1);
    let mut words = Vec::new();
    while let Some(arg) = args.next()? {
        match arg {
            Arg::Long("kernel") => guest.kernel = args.value()?.parse()?,
            Arg::Long("cgroups") => {
                guest.cgroups = args.value()?.parse_with(|layout| match layout {
                    "v1" => Ok(Cgroups::V1),
                    "v2" => Ok(Cgroups::V2),
                    _ => Err("expected v1 or v2"),
                })?;
            }
            Arg::Long("systemd") => guest.systemd = true,
            Arg::Long("preempt") => guest.preempt = true,
            Arg::Long("icount") => guest.icount = true,
            Arg::Long("timeout") => guest.timeout = Duration::from_secs(args.value()?.parse()?),
            Arg::Value(first) => {
                for word in std::iter::once(first).chain(args.raw_args()?) {
                    words.push(word.string()?);
                }
            }
            other => bail!(other.unexpected()),
        }
    }
    ensure!(
        !guest.preempt || guest.kernel != Kernel::V5_10,
        "Debian's 5.10 cannot preempt its own code: choose another --kernel"
    );
    // As with ssh, a single word is a line of shell.
    let script = match words.as_slice() {
        [] => bail!("no command to run in the guest"),
        [line] => line.clone(),
        _ => shell_words(&words),
    };
    Ok(Box::new(move || guest.run(&script, Stdio::inherit()).map(ExitCode::from)))
}

/// Quotes `words` so that a shell reads back exactly those.
pub fn shell_words(words: &[impl AsRef<str>]) -> String {
    let quoted: Vec<_> =
        words.iter().map(|word| format!("'{}'", word.as_ref().replace('\'', r"'\''"))).collect();
    quoted.join(" ")
}

impl Guest {
    pub const fn new(kernel: Kernel) -> Self {
        Self {
            kernel,
            cgroups: Cgroups::V2,
            systemd: false,
            preempt: false,
            icount: false,
            possible_cpus: None,
            timeout: Duration::from_secs(2400),
        }
    }

    /// Boots, runs `script` with bash in the current folder, and gives its exit status.
    pub fn run(&self, script: &str, output: Stdio) -> Result<u8> {
        self.run_keeping(script, output, None)
    }

    /// The same, but the file that the script writes at this absolute path does not vanish.
    pub fn run_keeping(&self, script: &str, output: Stdio, kept: Option<&Path>) -> Result<u8> {
        let kernel = setup::for_guest(self.kernel)?;
        let scratch = host::scratch()?;
        let job = scratch.path();
        let folder = std::env::current_dir()?;
        let folder = folder.to_str().context("the current folder's name is not UTF-8")?;
        let path = shell_words(&[host::search_path()]);
        let prelude = format!(
            "export PATH={path} HOME=/root TERM=dumb IOLENS_GUEST=1; cd {} || exit",
            shell_words(&[folder])
        );
        let copy = kept.map(|it| shell_words(&["cp", &it.to_string_lossy(), "/run/job/kept"]));
        let trap = copy.map(|it| shell_words(&["trap", &it, "EXIT"])).unwrap_or_default();
        fs::write(job.join("command"), format!("{prelude}\n{trap}\n{script}\n"))?;
        fs::write(job.join("folder"), folder)?;
        initramfs::build(&kernel, job)?;
        for disk in DISKS {
            File::create(job.join(disk))?.set_len(DISK_BYTES)?;
            host::command(format!("mkfs.{disk}")).arg("-q").arg(job.join(disk)).read()?;
        }

        let ended =
            self.qemu(&kernel, job)?.stdout(output).start()?.finish("the guest", self.timeout);
        if let Some(path) = kept.filter(|_| job.join("kept").exists()) {
            fs::copy(job.join("kept"), path)?;
        }
        let status = ended.and_then(|qemu| {
            ensure!(qemu.success(), "QEMU failed ({qemu})");
            let status = fs::read_to_string(job.join("status"))
                .ok()
                .and_then(|text| text.trim().parse().ok());
            status.context("the guest stopped before its command finished")
        });
        status.map_err(|error| anyhow!("{error:#}{}", console_tail(job)))
    }

    fn qemu(&self, kernel: &KernelFiles, job: &Path) -> Result<Command> {
        let mut qemu = setup::qemu::command()?;
        // Relative names keep the commas that a path may hold out of QEMU's option syntax.
        qemu.current_dir(job).stdin(Stdio::null());
        if self.icount {
            qemu.args(["-accel", "tcg", "-icount", "shift=0,sleep=off", "-smp", "1"]);
        } else {
            let cpus = self.possible_cpus.unwrap_or(2).to_string();
            // With a thread for each CPU, QEMU before 8.1 can run kernel code that another CPU has
            // just patched, and the guest dies of `Oops: int3`.
            qemu.args(["-accel", "tcg,thread=single", "-smp", &cpus]);
        }
        qemu.args([
            "-cpu",
            "max",
            "-m",
            "4096",
            "-display",
            "none",
            "-monitor",
            "none",
            "-no-reboot",
            "-nic",
            "none",
        ]);
        qemu.args(["-serial", "file:console", "-serial", "stdio", "-initrd", initramfs::FILE]);
        qemu.arg("-kernel").arg(kernel.image());

        let mut options = String::from("console=ttyS0 quiet panic=-1 mitigations=off tsc=reliable");
        if self.cgroups == Cgroups::V1 {
            options += " guest_cgroups=v1 systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=1";
        }
        if self.possible_cpus.is_some() {
            // They are present but not started: under emulation, Linux does not allow for absent ones.
            options += " maxcpus=2";
        }
        if self.preempt {
            options += " preempt=full";
        }
        if self.systemd {
            options += " guest_init=systemd";
        }
        qemu.args(["-append", &options]);

        for disk in DISKS {
            qemu.args(["-drive", &format!("file={disk},format=raw,if=virtio,cache=unsafe")]);
        }
        let modules = kernel.root.join("lib/modules").display().to_string().replace(',', ",,");
        for share in [
            "path=/,mount_tag=host,readonly=on,multidevs=remap",
            &format!("path={modules},mount_tag=modules,readonly=on"),
            "path=.,mount_tag=job",
        ] {
            qemu.args(["-virtfs", &format!("local,security_model=none,{share}")]);
        }
        Ok(qemu)
    }
}

fn console_tail(job: &Path) -> String {
    let console = fs::read(job.join("console")).unwrap_or_default();
    let console = String::from_utf8_lossy(&console);
    let lines: Vec<_> = console.lines().collect();
    lines[lines.len().saturating_sub(40)..]
        .iter()
        .flat_map(|line| ["\n  console: ", line])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_words_reach_a_command_unchanged() {
        let words = ["it's", "", "$HOME `id` *", "two\nlines", "back\\slash"];
        let printed = host::command("sh")
            .args(["-c", &format!("printf '%s|' {}", shell_words(&words))])
            .read();
        assert_eq!(printed.unwrap(), words.join("|") + "|");
    }
}
