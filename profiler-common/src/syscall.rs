//! How the probes read a system call's arguments. The daemon has the table of calls.

/// One row of that table. Arguments are counted from 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(not(target_arch = "bpf"), derive(zerocopy::FromBytes, zerocopy::IntoBytes))]
#[repr(C)]
pub struct Syscall {
    /// One of [`shape`].
    pub shape: u8,
    /// The [`crate::Op`], unless the flags say otherwise.
    pub op: u8,
    /// The arguments that the shape speaks of.
    pub first: u8,
    pub second: u8,
    /// Of a call that takes a path: the argument that holds it. Of two, it is the new one.
    pub path: u8,
    /// The argument with the descriptor that the path starts from, or [`NO_ARGUMENT`].
    pub directory: u8,
    /// The argument that may hold `AT_EMPTY_PATH` and `AT_SYMLINK_NOFOLLOW`, or [`NO_ARGUMENT`].
    pub flags: u8,
    /// One of [`ending`].
    pub ending: u8,
}

pub const NO_ARGUMENT: u8 = u8::MAX;

pub mod shape {
    /// Not counted.
    pub const NONE: u8 = 0;
    /// `first` is a descriptor. Unless it is 0, `second` holds an offset, or -1 for the file's position.
    pub const DESCRIPTOR: u8 = 1;
    /// It reads the descriptor `first` and writes the descriptor `second`. The argument after each
    /// may point to its offset, except after a `second` that is 0.
    pub const COPY: u8 = 2;
    /// `first` is a descriptor, and `second` a command that may wait for a lock.
    pub const FCNTL: u8 = 3;
    /// `first` is an address at which a file may be mapped.
    pub const MAPPING: u8 = 4;
    /// It is not counted, but may give up memory. Unless `first` is 0, only if that argument is `MADV_DONTNEED`.
    pub const RELEASE: u8 = 5;
    /// The same, for all of it.
    pub const LEAVE: u8 = 6;
    /// It takes a path, as all from here on do. Without one it acts on its `directory`.
    pub const PATH: u8 = 7;
    /// `first` holds the flags of `open`.
    pub const OPEN: u8 = 8;
    /// `first` points to the flags of `open`.
    pub const OPEN_HOW: u8 = 9;
    /// `first` may hold `AT_REMOVEDIR`.
    pub const UNLINK_AT: u8 = 10;
}

/// What a call does with the last component of its path.
pub mod ending {
    /// If that is a symbolic link it goes on, unless its flags say otherwise.
    pub const FOLLOW: u8 = 0;
    pub const STAY: u8 = 1;
    /// It changes the directory, in which that need not exist.
    pub const PARENT: u8 = 2;
    /// The same, after it has looked up the directory of an old path, whose arguments come just before.
    pub const RENAME: u8 = 3;
    /// The same, after it has looked up the file at such an old path.
    pub const LINK: u8 = 4;
}
