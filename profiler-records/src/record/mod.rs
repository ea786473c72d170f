//! What is recorded of one job, container, session, service or run on one node.
//! docs/profile-format.md describes it for users.

mod check;
mod course;
mod estimate;
mod file_count;
mod filter;
pub mod gpus;
mod header;
pub mod load;
mod losses;
mod memory;
pub mod path;
mod points;
mod rest;
mod rows;
mod shed;
mod shed_rows;
mod step;
mod submission;
mod summary;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod time;
pub mod usage;
mod whole;

pub use self::{
    check::{MOST_RANKS, MOST_ROWS},
    course::Course,
    file_count::FileCount,
    filter::Filter,
    header::{Header, Kind, Node, Tags},
    losses::{Gap, Lack, Loss, Missing, Outage},
    memory::MemoryMeasure,
    points::{Flow, Key, NodeMemory, Point, coarsen},
    rows::{FileRow, FolderRow, ProgramRow, RankRow, Row, Rows, listed},
    submission::{Submission, family_of, split_step},
    summary::{Summary, Totals},
    time::{Micros, micros},
    usage::Usage,
    whole::{Mark, Mounted, Record, Span},
};
