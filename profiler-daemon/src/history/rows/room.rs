//! How much one record's tables may hold.

/// The full room, halved this many times.
#[derive(Clone, Copy, Default)]
pub struct Room(u32);

/// A record lists fewer than it follows, so that those it lists have seldom been pushed out before.
pub const LISTED_FILES: usize = 200;
pub const LISTED_FOLDERS: usize = 256;

impl Room {
    pub fn halved(self) -> Option<Self> {
        (self.0 < 7).then_some(Self(self.0 + 1))
    }

    pub fn doubled(self) -> Self {
        Self(self.0.saturating_sub(1))
    }

    pub fn files(self) -> usize {
        1024 >> self.0
    }

    pub fn folders(self) -> usize {
        1024 >> self.0
    }

    /// The hashes by which all folders count their files.
    pub fn paths(self) -> usize {
        24_576 >> self.0
    }

    pub fn programs(self) -> usize {
        (256 >> self.0).max(4)
    }

    pub fn ranks(self) -> usize {
        2048 >> self.0
    }

    /// For the files that were pushed out.
    pub fn large_sieve_bytes(self) -> usize {
        65_536 >> self.0
    }

    pub fn sieve_bytes(self) -> usize {
        16_384 >> self.0
    }
}

/// What stays of a full table. Giving up many rows at once spreads the cost of choosing them.
pub fn after_eviction(room: usize) -> usize {
    room - room / 4
}
