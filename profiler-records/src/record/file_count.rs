//! How many files a folder's row stands for, and how two such numbers become one row's.

use super::rows::FolderRow;

#[derive(Clone, Default)]
pub struct FileCount {
    pub files: u64,
    pub is_estimated: bool,
    /// The least hashes of their paths, in rising order.
    pub sample: Vec<u32>,
}

impl FileCount {
    /// The most hashes that a row keeps.
    pub const SAMPLE: usize = 64;

    pub fn of(row: &FolderRow) -> Self {
        Self { files: row.files, is_estimated: row.files_are_estimated, sample: row.sample.clone() }
    }

    pub fn put_in(self, row: &mut FolderRow) {
        (row.files, row.files_are_estimated, row.sample) =
            (self.files, self.is_estimated, self.sample);
    }

    pub fn is_all_in_sample(&self) -> bool {
        self.files <= self.sample.len() as u64
    }

    /// Up to here, the sample has every hash.
    fn reach(&self) -> u32 {
        self.sample.last().copied().filter(|_| !self.is_all_in_sample()).unwrap_or(u32::MAX)
    }

    /// Takes in other files, `shared` of which it has already.
    pub fn absorb(&mut self, other: &Self, shared: u64) {
        let reach = self.reach().min(other.reach());
        self.sample.extend(&other.sample);
        self.sample.retain(|&hash| hash <= reach);
        self.sample.sort_unstable();
        self.sample.dedup();
        self.sample.truncate(Self::SAMPLE);
        self.sample.shrink_to_fit();
        self.files = self.files.saturating_add(other.files.saturating_sub(shared));
        self.is_estimated |= other.is_estimated;
    }
}
