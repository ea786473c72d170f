//! The cheapest possible programs, written as instructions so that no compiler or loader adds any.

use std::ffi::CStr;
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
const BPF_ENABLE_STATS: i32 = 32;
const BPF_PROG_TYPE_RAW_TRACEPOINT: u32 = 17;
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

/// The same code at an entry and at its exit, attached until dropped.
pub struct Pair([Program; 2]);

impl Pair {
    /// By fentry and fexit.
    pub fn around(function: &str, code: &[u64]) -> Result<Self> {
        let btf = Btf::from_file("/sys/kernel/btf/vmlinux")?;
        let is_function = |id: &u32| matches!(btf.resolve_type_by_id(*id), Ok(Type::Func(_)));
        let found = btf.resolve_ids_by_name(function)?.into_iter().find(is_function);
        let attach_btf_id = found.context("no such function in BTF")?;
        let attach = |expected_attach_type| {
            let prog_type = BPF_PROG_TYPE_TRACING;
            Program::attach(
                Load { prog_type, expected_attach_type, attach_btf_id, ..Load::default() },
                code,
                None,
            )
        };
        Ok(Self([attach(BPF_TRACE_FENTRY)?, attach(BPF_TRACE_FEXIT)?]))
    }

    /// By raw tracepoints.
    pub fn around_system_calls(code: &[u64]) -> Result<Self> {
        let attach = |tracepoint| {
            let load = Load { prog_type: BPF_PROG_TYPE_RAW_TRACEPOINT, ..Load::default() };
            Program::attach(load, code, Some(tracepoint))
        };
        Ok(Self([attach(c"sys_enter")?, attach(c"sys_exit")?]))
    }

    /// How often both ran while the kernel kept statistics.
    pub fn runs(&self) -> Result<u64> {
        Ok(self.0[0].runs()?.min(self.0[1].runs()?))
    }
}

/// Has the kernel count the runs of programs until this is dropped.
pub fn keep_statistics() -> Result<OwnedFd> {
    bpf(BPF_ENABLE_STATS, &0_u32).context("cannot turn on BPF statistics")
}

struct Program {
    program: OwnedFd,
    _link: OwnedFd,
}

impl Program {
    fn attach(kind: Load, code: &[u64], tracepoint: Option<&CStr>) -> Result<Self> {
        let load = Load {
            insn_cnt: code.len().try_into()?,
            insns: code.as_ptr() as u64,
            license: c"GPL".as_ptr() as u64,
            ..kind
        };
        let program = bpf(BPF_PROG_LOAD, &load).context("cannot load a bare program")?;
        let name = tracepoint.map_or(0, |name| name.as_ptr() as u64);
        let open = Open { name, prog_fd: program.as_raw_fd().try_into()?, padding: 0 };
        let link = bpf(BPF_RAW_TRACEPOINT_OPEN, &open).context("cannot attach a bare program")?;
        Ok(Self { program, _link: link })
    }

    fn runs(&self) -> Result<u64> {
        let path = format!("/proc/thread-self/fdinfo/{}", self.program.as_raw_fd());
        let info = fs::read_to_string(path)?;
        let count = info.lines().find_map(|line| line.strip_prefix("run_cnt:"));
        Ok(count.context("no run_cnt")?.trim().parse()?)
    }
}

fn bpf<T>(command: i32, attributes: &T) -> io::Result<OwnedFd> {
    // SAFETY: for these commands the kernel only reads these attributes and what they point to.
    let fd = unsafe {
        libc::syscall(libc::SYS_bpf, command, std::ptr::from_ref(attributes), size_of::<T>())
    };
    if fd < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: these commands return a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
}
