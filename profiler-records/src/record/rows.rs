//! The rows that say which files, folders, programs and ranks a record's calls were of.

use serde::{Deserialize, Serialize};

use super::{course::Course, time::Micros};
use crate::counts::Work;

/// In each table, the row with an empty key stands for all that is not listed. With it the rows add up to the totals.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Rows {
    pub files: Vec<FileRow>,
    pub folders: Vec<FolderRow>,
    pub programs: Vec<ProgramRow>,
    pub ranks: Vec<RankRow>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileRow {
    /// As the job saw it.
    pub path: String,
    /// Its place in the record's mounts.
    pub mount: Option<u32>,
    #[serde(flatten)]
    pub work: Work,
    /// Whether some of its calls may be in the rest.
    #[serde(rename = "may_be_short", default = "before_format_4")]
    pub is_short: bool,
    /// The greatest that it is known to have had.
    pub size_bytes: u64,
    /// The numbers of the ranks that used it, in rising order.
    #[serde(default)]
    pub ranks: Vec<u32>,
    pub first_us: Option<Micros>,
    pub last_us: Option<Micros>,
    /// Its time in the phases that had most of it, by their place in the record's phases.
    #[serde(default)]
    pub phases: Vec<(u32, u64)>,
    /// Its time in the programs that had most of it.
    #[serde(default)]
    pub programs: Vec<(String, u64)>,
}

/// A file's row had only its reads and writes then.
fn before_format_4() -> bool {
    true
}

/// With all below it that has no row of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FolderRow {
    pub path: String,
    pub mount: Option<u32>,
    #[serde(flatten)]
    pub work: Work,
    /// Whether some of its calls may be in a row above it, or in the rest.
    #[serde(rename = "may_be_short")]
    pub is_short: bool,
    /// How many different paths of files were used.
    pub files: u64,
    pub files_are_estimated: bool,
    /// The least of the hashes of those paths, in rising order. They tell how many files two nodes had in common.
    pub sample: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProgramRow {
    pub name: String,
    #[serde(flatten)]
    pub work: Work,
    #[serde(rename = "may_be_short")]
    pub is_short: bool,
    pub processes: u64,
    pub cpu_ns: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RankRow {
    /// None for the rest.
    pub rank: Option<u32>,
    /// Empty outside a scheduler's steps.
    pub step: String,
    #[serde(flatten)]
    pub work: Work,
    #[serde(rename = "may_be_short")]
    pub is_short: bool,
    pub cpu_ns: u64,
    /// None for the rest, and for a rank that made no call.
    #[serde(default)]
    pub over_time: Option<Course>,
}

/// What the four tables have in common. The default is an empty rest.
pub trait Row: Clone + Default + PartialEq {
    fn is_rest(&self) -> bool;
    fn work(&self) -> &Work;
    fn work_mut(&mut self) -> &mut Work;
}

macro_rules! row {
    ($type:ty, $key:ident.$is_empty:ident) => {
        impl Row for $type {
            fn is_rest(&self) -> bool {
                self.$key.$is_empty()
            }

            fn work(&self) -> &Work {
                &self.work
            }

            fn work_mut(&mut self) -> &mut Work {
                &mut self.work
            }
        }
    };
}

row!(FileRow, path.is_empty);
row!(FolderRow, path.is_empty);
row!(ProgramRow, name.is_empty);
row!(RankRow, rank.is_none);

/// A table without its rest.
pub fn listed<R: Row>(table: &[R]) -> impl Iterator<Item = &R> {
    table.iter().filter(|row| !row.is_rest())
}
