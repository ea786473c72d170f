//! The cheapest possible fentry and fexit programs, written as instructions so that no compiler or loader adds any.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::{fs, io};

use anyhow::{Context, Result};
use btf_rs::{Btf, Type};

/// An instruction that names only register 0.
const fn instruction(opcode: u8, immediate: u32) -> u64 {
    opcode as u64 | (immediate as u64) << 32
}

const CALL_KTIME_GET_NS: u64 = instruction(0x85, 5);
const SET_R0_TO_ZERO: u64 = instruction(0xb7, 0);
const EXIT: u64 = instruction(0x95, 0);

pub const EMPTY: &[u64] = &[SET_R0_TO_ZERO, EXIT];
pub const READ_CLOCK: &[u64] = &[CALL_KTIME_GET_NS, SET_R0_TO_ZERO, EXIT];

const BPF_PROG_LOAD: i32 = 5;
const BPF_RAW_TRACEPOINT_OPEN: i32 = 17;
const BPF_PROG_TYPE_TRACING: u32 = 26;
const BPF_TRACE_FENTRY: u32 = 24;
const BPF_TRACE_FEXIT: u32 = 25;

/// The start of `union bpf_attr` for `BPF_PROG_LOAD`.
#[repr(C)]
#[derive(Default)]
struct Load {
    prog_type: u32,
    insn_cnt: u32,
    insns: u64,
    license: u64,
    log_to_ifindex: [u32; 11],
    expected_attach_type: u32,
    btf_and_line_info: [u32; 9],
    attach_btf_id: u32,
}

/// The start of `union bpf_attr` for `BPF_RAW_TRACEPOINT_OPEN`.
#[repr(C)]
#[derive(Default)]
struct Open {
    name: u64,
    prog_fd: u32,
    padding: u32,
}

/// Attached until dropped.
pub struct Program {
    program: OwnedFd,
    _link: OwnedFd,
}

impl Program {
    /// How often it ran while the kernel kept statistics.
    pub fn runs(&self) -> Result<u64> {
        let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", self.program.as_raw_fd()))?;
        Ok(info
            .lines()
            .find_map(|line| line.strip_prefix("run_cnt:"))
            .context("no run_cnt")?
            .trim()
            .parse()?)
    }
}

/// Attaches `code` to both the entry and the exit of the kernel's `function`.
pub fn attach_pair(function: &str, code: &[u64]) -> Result<[Program; 2]> {
    let btf = Btf::from_file("/sys/kernel/btf/vmlinux")?;
    let is_function = |id: &u32| matches!(btf.resolve_type_by_id(*id), Ok(Type::Func(_)));
    let id = btf
        .resolve_ids_by_name(function)?
        .into_iter()
        .find(is_function)
        .context("no such function in BTF")?;
    let attach = |expected_attach_type| -> Result<Program> {
        let load = Load {
            prog_type: BPF_PROG_TYPE_TRACING,
            insn_cnt: code.len().try_into()?,
            insns: code.as_ptr() as u64,
            license: c"GPL".as_ptr() as u64,
            expected_attach_type,
            attach_btf_id: id,
            ..Load::default()
        };
        let program = bpf(BPF_PROG_LOAD, &load).context("cannot load")?;
        let open = Open { prog_fd: program.as_raw_fd().try_into()?, ..Open::default() };
        Ok(Program {
            _link: bpf(BPF_RAW_TRACEPOINT_OPEN, &open).context("cannot attach")?,
            program,
        })
    };
    Ok([attach(BPF_TRACE_FENTRY)?, attach(BPF_TRACE_FEXIT)?])
}

fn bpf<T>(command: i32, attributes: &T) -> io::Result<OwnedFd> {
    // SAFETY: for both commands the kernel only reads these attributes and what they point to.
    let fd = unsafe {
        libc::syscall(libc::SYS_bpf, command, std::ptr::from_ref(attributes), size_of::<T>())
    };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: both commands return a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
}
