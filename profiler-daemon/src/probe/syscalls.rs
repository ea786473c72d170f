//! Which system calls are counted, and as what.

use profiler_common::{Op, layout::SYSCALLS};

/// `TS_COMPAT` in `thread_info.status`.
#[cfg(target_arch = "x86_64")]
pub const COMPAT_BIT: u32 = 1 << 1;
/// `TIF_32BIT` in `thread_info.flags`.
#[cfg(target_arch = "aarch64")]
pub const COMPAT_BIT: u32 = 1 << 22;

const CALLS: [(libc::c_long, Op); 4] = [
    (libc::SYS_read, Op::Read),
    (libc::SYS_pread64, Op::Read),
    (libc::SYS_write, Op::Write),
    (libc::SYS_pwrite64, Op::Write),
];

pub fn table() -> [u8; SYSCALLS] {
    let mut table = [0; SYSCALLS];
    for (number, op) in CALLS {
        table[number as usize] = op as u8 + 1;
    }
    table
}
