//! A process's whole life: fork, exec of a tiny static program, exit and wait.

use std::ffi::CString;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;
use std::{env, ptr};

use anyhow::{Result, ensure};
use lexopt::Parser;

use super::report::Spread;
use crate::Task;
use crate::fixtures::{Cgroup, Mount};
use crate::host::Run;

pub const COMMAND: &str = "bench-processes";
/// It names the cgroups and the program too.
pub const KEY: &str = "process";
pub const TITLE: &str = "Process";
pub const COUNT: u64 = 201;

/// A job's environment, through which the probe looks for a rank.
const VARIABLES: usize = 64;
const BYTES_PER_VARIABLE: usize = 64;

pub struct Program {
    path: PathBuf,
    /// Not ext4, where a peer would count the kernel's reads of it.
    _mount: Mount,
}

impl Program {
    pub fn new() -> Result<Self> {
        let mount = Mount::tmpfs("/mnt/program".into())?;
        let path = mount.point.join(KEY);
        fs::write(&path, only_exits())?;
        fs::set_permissions(&path, Permissions::from_mode(0o755))?;
        Ok(Self { path, _mount: mount })
    }

    /// Nanoseconds for the median process. A fork's cost depends on its parent's mappings, so the
    /// parent is new each time, and has the same addresses.
    pub fn measure(&self, cgroup: &Cgroup) -> Result<f64> {
        let mut parent = cgroup.command("setarch");
        parent.arg("--addr-no-randomize").arg(env::current_exe()?).arg(COMMAND).arg(&self.path);
        Ok(parent.read()?.trim().parse()?)
    }
}

/// An ELF file for x86-64, as the guests are, with one segment and three instructions.
fn only_exits() -> Vec<u8> {
    const BASE: u64 = 0x40_0000;
    const HEADERS: u64 = 64 + 56;
    // mov eax, SYS_exit_group; xor edi, edi; syscall
    const CODE: &[u8] = &[0xb8, 231, 0, 0, 0, 0x31, 0xff, 0x0f, 0x05];
    let size = HEADERS + CODE.len() as u64;
    let halves = |all: &[u16]| Vec::from_iter(all.iter().flat_map(|it| it.to_le_bytes()));
    let words = |all: &[u64]| Vec::from_iter(all.iter().flat_map(|it| it.to_le_bytes()));
    [
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec(),
        // The type, the machine and the version.
        halves(&[libc::ET_EXEC, libc::EM_X86_64, 1, 0]),
        // The entry, and the offsets of the segments and of the sections.
        words(&[BASE + HEADERS, 64, 0]),
        // The flags, the header's size, and the size and number of segments and of sections.
        halves(&[0, 0, 64, 56, 1, 0, 0, 0]),
        [libc::PT_LOAD, libc::PF_R | libc::PF_X].map(u32::to_le_bytes).concat(),
        // The segment's offset, its two addresses, its two sizes and its alignment.
        words(&[0, BASE, BASE, size, size, 4096]),
        CODE.to_vec(),
    ]
    .concat()
}

pub fn parse(mut args: Parser) -> Result<Task> {
    let program = CString::new(args.value()?.into_vec())?;
    Ok(Box::new(move || {
        let variable =
            |at| CString::new(format!("{:x<1$}", format!("V{at}="), BYTES_PER_VARIABLE - 1));
        let variables = (0..VARIABLES).map(variable).collect::<Result<Vec<_>, _>>()?;
        let environment =
            Vec::from_iter(variables.iter().map(|it| it.as_ptr()).chain([ptr::null()]));
        let arguments = [program.as_ptr(), ptr::null()];
        let mut times = Vec::new();
        for _ in 0..COUNT {
            let (start, mut status) = (Instant::now(), -1);
            // SAFETY: this process has one thread, both lists end in null, and the child never returns.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::execve(program.as_ptr(), arguments.as_ptr(), environment.as_ptr());
                    libc::_exit(127);
                }
                libc::waitpid(child, &raw mut status, 0);
            }
            times.push(start.elapsed().as_nanos() as f64);
            ensure!(status == 0, "cannot run {program:?}: the wait's status is {status}");
        }
        println!("{}", Spread::of(times).median);
        Ok(ExitCode::SUCCESS)
    }))
}
