//! How the daemon has a program work on a table for it.

/// The only value of the `ERRAND` map.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Errand {
    pub table: u64,
    pub verb: u64,
    /// Of a [`verb::PUT`].
    pub flags: u64,
    pub key: [u64; 3],
    pub value: [u64; 28],
    /// Set by the program.
    pub done: u64,
}

pub mod verb {
    pub const GET: u64 = 0;
    pub const PUT: u64 = 1;
    pub const REMOVE: u64 = 2;
}

pub mod table {
    /// The maps, by their numbers below.
    pub const NAMES: [&str; 7] =
        ["CELL_INDEX", "SPILLED", "REQUESTS", "TOKENS", "FOLLOWED", "FREE_CELLS", "FREE_TALLIES"];

    pub const CELL_INDEX: u64 = 0;
    pub const SPILLED: u64 = 1;
    pub const REQUESTS: u64 = 2;
    pub const TOKENS: u64 = 3;
    pub const FOLLOWED: u64 = 4;
    /// These two can only be put to.
    pub const FREE_CELLS: u64 = 5;
    pub const FREE_TALLIES: u64 = 6;
}
