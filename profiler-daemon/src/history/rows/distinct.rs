//! How many different paths were used in a folder: exactly while there is room for their hashes,
//! and then from those whose hash is under a limit.

use foldhash::HashMap;
use profiler_common::Activity;
use profiler_records::{
    counts::Work,
    record::{FileCount, FolderRow},
};

/// Opens and calls. Where files are used alike, either tells their number.
type Uses<T> = [T; 2];

fn uses(work: &Work) -> Uses<u64> {
    [work[Activity::Open].calls, work.calls()]
}

fn add(sum: &mut Uses<u64>, more: Uses<u64>) {
    *sum = [sum[0] + more[0], sum[1] + more[1]];
}

fn short_hash(hash: u64) -> u32 {
    (hash >> 32) as u32
}

#[derive(Clone)]
pub struct Distinct {
    /// Every path whose hash is at most `limit`, with all its uses.
    paths: HashMap<u64, Uses<u32>>,
    limit: u64,
    named: Uses<u64>,
    unnamed: Uses<u64>,
    /// From before the record was last taken up.
    earlier: Option<Box<FileCount>>,
}

impl Default for Distinct {
    fn default() -> Self {
        let paths = HashMap::default();
        Self { paths, limit: u64::MAX, named: [0; 2], unnamed: [0; 2], earlier: None }
    }
}

impl Distinct {
    pub fn resume(row: &FolderRow) -> Self {
        let earlier = (row.files > 0).then(|| FileCount::of(row).into());
        Self { earlier, ..Self::default() }
    }

    pub fn add(&mut self, hash: u64, work: &Work) {
        let uses = uses(work);
        add(&mut self.named, uses);
        self.note(hash, uses.map(|it| it.try_into().unwrap_or(u32::MAX)));
    }

    fn note(&mut self, hash: u64, more: Uses<u32>) {
        if hash <= self.limit {
            let own = self.paths.entry(hash).or_default();
            *own = [0, 1].map(|at| own[at].saturating_add(more[at]));
        }
    }

    /// Calls on files whose names are not known.
    pub fn add_unnamed(&mut self, work: &Work) {
        add(&mut self.unnamed, uses(work));
    }

    pub fn absorb(&mut self, other: Self) {
        if other.limit < self.limit {
            self.lower(other.limit);
        }
        other.paths.into_iter().for_each(|(hash, uses)| self.note(hash, uses));
        add(&mut self.named, other.named);
        add(&mut self.unnamed, other.unnamed);
        if let Some(other) = other.earlier {
            self.earlier.get_or_insert_default().absorb(&other, 0);
        }
    }

    /// Leaves to the other those paths that both have.
    pub fn cede(&mut self, other: &Self) {
        for uses in other.paths.keys().filter_map(|hash| self.paths.remove(hash)) {
            self.named = [0, 1].map(|at| self.named[at].saturating_sub(uses[at].into()));
        }
    }

    pub fn held(&self) -> usize {
        self.paths.len()
    }

    /// Keeps no more than this many hashes.
    pub fn thin(&mut self, keep: usize) {
        if self.paths.len() > keep {
            let mut all = Vec::from_iter(self.paths.keys().copied());
            self.lower(all.select_nth_unstable(keep).1.saturating_sub(1));
        }
    }

    fn lower(&mut self, limit: u64) {
        self.limit = limit;
        self.paths.retain(|&hash, _| hash <= limit);
        self.paths.shrink_to_fit();
    }

    pub fn weight(&self) -> usize {
        20 * self.paths.capacity() + self.earlier.as_ref().map_or(0, |_| 48 + 8 * FileCount::SAMPLE)
    }

    pub fn count(&self) -> FileCount {
        let mut sample = Vec::from_iter(self.paths.keys().copied().map(short_hash));
        sample.sort_unstable();
        sample.dedup();
        let is_estimated = self.limit < u64::MAX || self.unnamed[1] > 0;
        let files = if is_estimated { self.estimate() } else { self.paths.len() as u64 };
        let Some(earlier) = &self.earlier else {
            sample.truncate(FileCount::SAMPLE);
            sample.shrink_to_fit();
            return FileCount { files, is_estimated, sample };
        };

        let comparable = || earlier.sample.iter().filter(|&&hash| hash <= short_hash(self.limit));
        let again = comparable().filter(|hash| sample.binary_search(hash).is_ok()).count();
        let shared = earlier.files as f64 * again as f64 / comparable().count().max(1) as f64;
        let is_estimated = is_estimated || files > 0 && !earlier.is_all_in_sample();
        let mut count = FileCount::clone(earlier);
        count.absorb(&FileCount { files, is_estimated, sample }, files.min(shared.round() as u64));
        count
    }

    /// The hashes tell the number to some percent. The uses, divided by those of a sampled path, tell
    /// it exactly if all are used alike, but one busy file can mislead them. So they must agree.
    fn estimate(&self) -> u64 {
        let found = self.paths.len();
        if found == 0 {
            return (self.named[0] + self.unnamed[0]).max(1);
        }
        let opened = self.paths.values().filter(|uses| uses[0] > 0).count();
        let by = usize::from(2 * opened <= found);
        let mut uses = Vec::from_iter(self.paths.values().map(|it| u64::from(it[by])));
        let usual = *uses.select_nth_unstable(found / 2).1;
        let are_alike = 10 * uses.iter().filter(|&&it| it == usual).count() >= 9 * found;
        // Where names ran out, a few files have only some of their uses under their name.
        let least = if are_alike && self.unnamed[1] > 0 { usual } else { 0 };
        let sum = uses.iter().map(|&it| it.max(least)).sum::<u64>().max(1);
        let [named, unnamed] =
            [self.named, self.unnamed].map(|all| all[by] as f64 * found as f64 / sum as f64);

        let share = self.limit as f64 / u64::MAX as f64;
        let (expected, deviations) = (named * share, if are_alike { 5.0 } else { 2.0 });
        let agree = (found as f64 - expected).abs() <= deviations * expected.sqrt();
        let named = if agree { named } else { found as f64 / share };
        ((named + unnamed).round() as u64).max(found as u64)
    }
}
