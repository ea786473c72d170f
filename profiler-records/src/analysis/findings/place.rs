//! Where calls were made. Each call of a profile is in one place, so that its time is claimed once.

use super::content;
use crate::{
    analysis::wall::Window,
    counts::{Activity, Moved, Work},
};

/// Files of the system that are smaller are settings, which every program reads as it starts.
const MOST_SETTINGS_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Extent {
    File,
    /// Without its listed files.
    Folder,
    /// The calls on it that have no name. Before format 4, those are nearly all.
    #[default]
    Mount,
}

#[derive(Clone, Default)]
pub struct Place {
    pub extent: Extent,
    pub path: String,
    pub mount: Option<String>,
    /// What no finding has explained yet.
    pub work: Work,
    /// How many different ones, as far as is known.
    pub files: u64,
    /// These five are of a file. What is not known is 0.
    pub size_bytes: u64,
    /// Also if a finding has explained that.
    pub written_bytes: u64,
    pub nodes: u64,
    pub ranks: u64,
    pub only_rank: Option<u32>,
    /// These two had most of its time.
    pub program: Option<String>,
    pub phase: Option<String>,
    pub window: Option<Window>,
    /// Whether it is code that was loaded, and not data.
    pub is_software: bool,
    pub is_database: bool,
}

impl Place {
    pub fn is_file(&self) -> bool {
        self.extent == Extent::File
    }

    /// Whether programs use it only because they start.
    pub fn is_incidental(&self) -> bool {
        self.is_software
            || content::is_of_the_system(&self.path) && self.size_bytes < MOST_SETTINGS_BYTES
    }

    /// The one that fits what it holds.
    pub fn advice(
        &self,
        general: &'static str,
        for_chunks: &'static str,
        for_sqlite: &'static str,
    ) -> &'static str {
        match self {
            _ if self.is_chunked() => for_chunks,
            _ if self.is_database => for_sqlite,
            _ => general,
        }
    }

    pub fn is_chunked(&self) -> bool {
        self.is_file() && content::is_chunked(&self.path)
    }

    pub fn calls(&self, activity: Activity) -> f64 {
        self.work[activity].calls as f64
    }

    /// Inside the calls, summed over threads.
    pub fn seconds(&self, activity: Activity) -> f64 {
        self.work[activity].ns as f64 / 1e9
    }

    /// The opens that found a file.
    pub fn opens(&self) -> f64 {
        let found = self.work[Activity::Open].calls.saturating_sub(self.work.failed_lookups);
        // The failed lookups may have been of other calls.
        found.max(self.work[Activity::Close].calls.min(self.work[Activity::Open].calls)) as f64
    }

    /// Its reads or its writes.
    pub fn moved(&self, activity: Activity) -> &Moved {
        if activity == Activity::Read { &self.work.read } else { &self.work.written }
    }

    /// A finding has explained these calls.
    pub fn settle(&mut self, activity: Activity) {
        let work = &mut self.work;
        work[activity] = Default::default();
        match activity {
            Activity::Read => (work.read, work.fetched_bytes) = Default::default(),
            Activity::Write => work.written = Moved::default(),
            Activity::Open | Activity::Stat => work.failed_lookups = 0,
            _ => {}
        }
    }
}
