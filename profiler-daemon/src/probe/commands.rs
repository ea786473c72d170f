//! Two commands of the `bpf` system call that aya does not offer for a bare descriptor.

use std::os::fd::{AsFd, AsRawFd};

use aya::programs::ProgramFd;

/// `attributes` begin with the program, and hold no pointer but to memory that outlives the call.
unsafe fn bpf(command: i32, program: &ProgramFd, attributes: &mut [u32]) -> Option<()> {
    attributes[0] = program.as_fd().as_raw_fd() as u32;
    let size = size_of_val(attributes);
    // SAFETY: the kernel touches `size` bytes, and the caller vouches for what they point to.
    (unsafe { libc::syscall(libc::SYS_bpf, command, attributes.as_mut_ptr(), size) } == 0)
        .then_some(())
}

/// Runs a raw tracepoint's program once. Returns whether it could.
pub fn run(program: &ProgramFd) -> bool {
    const PROG_TEST_RUN: i32 = 10;
    // SAFETY: they hold no pointer.
    unsafe { bpf(PROG_TEST_RUN, program, &mut [0; 2]) }.is_some()
}

/// How often the kernel has not run the program, because a task that was preempted or interrupted
/// on that CPU was inside it. Before Linux 5.12 that is always 0.
pub fn skipped_runs(program: &ProgramFd) -> u64 {
    const OBJ_GET_INFO_BY_FD: i32 = 15;
    // `struct bpf_prog_info`, up to its `recursion_misses`.
    let mut info = [0_u64; 27];
    let [low, high] = zerocopy::transmute!(info.as_mut_ptr().expose_provenance() as u64);
    let mut attributes = [0, size_of_val(&info) as u32, low, high];
    // SAFETY: the pointer is to `info`, with its size.
    unsafe { bpf(OBJ_GET_INFO_BY_FD, program, &mut attributes) }.map_or(0, |()| info[26])
}
