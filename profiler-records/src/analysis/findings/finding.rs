//! One thing to fix, where it is, and what it costs.

use clap::ValueEnum;
use serde::Serialize;

use crate::{
    record::Micros,
    text::format::{duration, percent},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Kind {
    FailedCalls,
    FailedLookups,
    FailedWrites,
    FrequentFsync,
    IdleGpu,
    Imports,
    LockWaits,
    ManySmallFiles,
    MetadataTime,
    PeriodicBursts,
    RandomReads,
    Reopening,
    Rereading,
    Rewriting,
    SlowFilesystem,
    SmallReads,
    SmallWrites,
    Stalls,
    Stragglers,
    UnbalancedRanks,
}

impl Kind {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied()
    }

    /// As in JSON.
    pub fn name(self) -> String {
        self.to_possible_value().map(|it| it.get_name().into()).unwrap_or_default()
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::FailedCalls => "Failed calls",
            Self::FailedLookups => "Failed lookups",
            Self::FailedWrites => "Failed writes",
            Self::FrequentFsync => "Frequent syncing (fsync)",
            Self::IdleGpu => "The GPU idles while the job reads",
            Self::Imports => "Slow imports",
            Self::LockWaits => "Waiting for locks",
            Self::ManySmallFiles => "Many small files",
            Self::MetadataTime => "Time lost to metadata",
            Self::PeriodicBursts => "Periodic bursts of writes",
            Self::RandomReads => "Random small reads",
            Self::Reopening => "Reopening a file",
            Self::Rereading => "Rereading",
            Self::Rewriting => "Rewriting the same data",
            Self::SlowFilesystem => "The filesystem was slow",
            Self::SmallReads => "Small reads",
            Self::SmallWrites => "Small writes",
            Self::Stalls => "Stalls",
            Self::Stragglers => "Straggling nodes",
            Self::UnbalancedRanks => "One rank does the I/O",
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: Kind,
    /// That of its kind, or one that says more.
    pub title: String,
    /// It names the file or folder and the program, as far as they are known.
    pub evidence: String,
    pub advice: &'static str,
    /// About what following the advice would take off the clock. No two findings have the same time.
    pub seconds: f64,
    /// Of the whole profile's length, from 0 to 1.
    pub share: f64,
    /// An error or a hang, which is shown whatever it costs.
    pub urgent: bool,
    /// None if it is of the whole profile.
    pub phase: Option<String>,
    /// A file.
    pub path: Option<String>,
    pub folder: Option<String>,
    pub program: Option<String>,
    pub rank: Option<u32>,
    pub node: Option<String>,
    pub mount: Option<String>,
    /// Its stretch of the timeline.
    pub start_us: Option<Micros>,
    pub end_us: Option<Micros>,
    /// Of periodic bursts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period_seconds: Option<f64>,
}

impl Finding {
    pub(super) fn new(kind: Kind, evidence: String, advice: &'static str) -> Self {
        Self {
            kind,
            title: kind.title().into(),
            evidence,
            advice,
            seconds: 0.0,
            share: 0.0,
            urgent: false,
            phase: None,
            path: None,
            folder: None,
            program: None,
            rank: None,
            node: None,
            mount: None,
            start_us: None,
            end_us: None,
            period_seconds: None,
        }
    }

    pub(super) fn titled(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Such as `1.20 s, 40% of the time`.
    pub fn cost(&self) -> String {
        format!("{}, {} of the time", duration(self.seconds), percent(self.share))
    }
}
