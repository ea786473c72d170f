//! How the probes read a system call's arguments. The daemon has the table of calls.

/// One row of that table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Syscall {
    /// One of [`shape`].
    pub shape: u8,
    /// The [`crate::Op`], unless the flags say otherwise.
    pub op: u8,
    /// The arguments that the shape speaks of, counted from 0.
    pub first: u8,
    pub second: u8,
}

pub mod shape {
    /// Not counted.
    pub const NONE: u8 = 0;
    /// `first` is a descriptor. Unless it is 0, `second` holds an offset, or -1 for the file's position.
    pub const DESCRIPTOR: u8 = 1;
    /// It reads the descriptor `first` and writes the descriptor `second`. The argument after each
    /// may point to its offset, except after a `second` that is 0.
    pub const COPY: u8 = 2;
    /// It takes a path.
    pub const PATH: u8 = 3;
    /// It takes a path, and `first` holds the flags of `open`.
    pub const OPEN: u8 = 4;
    /// It takes a path, and `first` points to the flags of `open`.
    pub const OPEN_HOW: u8 = 5;
    /// It takes a path, and `first` may hold `AT_REMOVEDIR`.
    pub const UNLINK_AT: u8 = 6;
    /// It takes a descriptor and a path, and `first` may hold `AT_EMPTY_PATH`.
    pub const STAT_AT: u8 = 7;
}
