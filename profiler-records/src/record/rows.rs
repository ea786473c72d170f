//! The rows that say which files, folders, programs and ranks a record's calls were of.

use super::time::Micros;
use crate::counts::Work;

/// In each table, the row with an empty key stands for all that is not listed. With it the rows add up to the totals.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rows {
    pub files: Vec<FileRow>,
    pub folders: Vec<FolderRow>,
    pub programs: Vec<ProgramRow>,
    pub ranks: Vec<RankRow>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileRow {
    /// As the job saw it.
    pub path: String,
    /// Its place in the record's mounts.
    pub mount: Option<u32>,
    pub work: Work,
    /// Whether some of its calls may be in the rest.
    pub is_short: bool,
    /// The greatest that it is known to have had.
    pub size_bytes: u64,
    /// The numbers of the ranks that used it, in rising order.
    pub ranks: Vec<u32>,
    pub first_us: Option<Micros>,
    pub last_us: Option<Micros>,
    /// Its time in the phases that had most of it, by their place in the record's phases.
    pub phases: Vec<(u32, u64)>,
    /// Its time in the programs that had most of it.
    pub programs: Vec<(String, u64)>,
}

/// With all below it that has no row of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FolderRow {
    pub path: String,
    pub mount: Option<u32>,
    pub work: Work,
    /// Whether some of its calls may be in a row above it, or in the rest.
    pub is_short: bool,
    /// How many different paths of files were used.
    pub files: u64,
    pub files_are_estimated: bool,
    /// The least of the hashes of those paths, in rising order. They tell how many files two nodes had in common.
    pub sample: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProgramRow {
    pub name: String,
    pub work: Work,
    pub is_short: bool,
    pub processes: u64,
    pub cpu_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RankRow {
    /// None for the rest.
    pub rank: Option<u32>,
    /// Empty outside a scheduler's steps.
    pub step: String,
    pub work: Work,
    pub is_short: bool,
    pub cpu_ns: u64,
}
