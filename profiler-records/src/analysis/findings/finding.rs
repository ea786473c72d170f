//! The kinds of finding, and what to do about each.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    SmallReads,
    SmallWrites,
    MetadataTime,
    FrequentFsync,
    FailedLookups,
    Rereading,
    PeriodicBursts,
    Stalls,
    LockWaits,
    Stragglers,
}

impl Kind {
    pub fn title(self) -> &'static str {
        match self {
            Self::SmallReads => "Mostly small reads",
            Self::SmallWrites => "Mostly small writes",
            Self::MetadataTime => "Time lost to metadata",
            Self::FrequentFsync => "Frequent fsync",
            Self::FailedLookups => "Failed lookups",
            Self::Rereading => "Rereading from storage",
            Self::PeriodicBursts => "Periodic bursts",
            Self::Stalls => "Stalls",
            Self::LockWaits => "Waiting for locks",
            Self::Stragglers => "Straggling nodes",
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::SmallReads => {
                "Read 1 MiB or more at a time: enlarge the library's buffer or chunks, or load the file once. \
                 For many small files, use one archive or image."
            }
            Self::SmallWrites => {
                "Write 1 MiB or more at a time: enlarge the buffer, and do not flush after each record."
            }
            Self::MetadataTime => {
                "Keep files open, do not stat or list in a loop, and use fewer, larger files. \
                 Put software in a container image or on a local disk."
            }
            Self::FrequentFsync => {
                "Sync once for each batch or checkpoint, not for each record. In a database, use larger transactions."
            }
            Self::FailedLookups => {
                "Shorten the search paths (PYTHONPATH, LD_LIBRARY_PATH, PATH) and put the likeliest folder first, \
                 or run from a container image. Do not poll for files."
            }
            Self::Rereading => {
                "Keep the data in memory or on a local disk, ask for enough memory for it to stay cached, \
                 or do all passes over one part before the next."
            }
            Self::PeriodicBursts => {
                "If these are checkpoints, write them less often or in the background, \
                 or to a local disk or burst buffer first."
            }
            Self::Stragglers => {
                "If they moved more than the others, share the I/O out evenly. If not, the nodes or their \
                 path to storage are slow: exclude them, and tell the operators."
            }
            Self::Stalls => {
                "The filesystem was slow or hung: give its operators the mount and the time."
            }
            Self::LockWaits => {
                "Another process held the lock, perhaps on another node. Hold locks for less time, \
                 or give each process a file of its own."
            }
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: Kind,
    /// None if it is of the whole profile.
    pub phase: Option<String>,
    pub evidence: String,
    pub advice: &'static str,
    /// The time inside the calls concerned.
    pub seconds: f64,
    /// Of periodic bursts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period_seconds: Option<f64>,
}

impl Finding {
    pub(super) fn new(kind: Kind, seconds: f64, evidence: String) -> Self {
        Self { kind, phase: None, evidence, advice: kind.advice(), seconds, period_seconds: None }
    }
}
