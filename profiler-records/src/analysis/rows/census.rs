//! How many different files several counts stand for. Each count comes with the least hashes of its
//! paths. Up to the lowest of their ends every hash is known, and the share of those that differ is
//! taken for the share of all. That is exact for sets that are the same, and for those that are apart.

use crate::record::FolderRow;

const MOST_HASHES: usize = 256;

#[derive(Clone, Debug, Default)]
pub struct Census {
    counts: u64,
    sum: u64,
    largest: u64,
    has_estimates: bool,
    /// Whether some of the hashes are not known.
    is_partial: bool,
    /// Up to where they all are, unless that is to the end.
    end: Option<u32>,
    /// In rising order, each with the number of counts that have it.
    hashes: Vec<(u32, u32)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Count {
    pub files: u64,
    pub is_estimated: bool,
}

impl Census {
    pub fn of(row: &FolderRow) -> Self {
        let is_partial = (row.sample.len() as u64) < row.files;
        let mut hashes = Vec::from_iter(row.sample.iter().map(|&hash| (hash, 1)));
        hashes.dedup();
        Self {
            counts: (row.files > 0).into(),
            sum: row.files,
            largest: row.files,
            has_estimates: row.files_are_estimated,
            is_partial,
            end: row.sample.last().copied().filter(|_| is_partial),
            hashes,
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.counts += other.counts;
        self.sum = self.sum.saturating_add(other.sum);
        self.largest = self.largest.max(other.largest);
        self.has_estimates |= other.has_estimates;
        self.is_partial |= other.is_partial;
        self.end = self.end.into_iter().chain(other.end).min();
        self.hashes.extend(&other.hashes);
        self.hashes.retain(|it| self.end.is_none_or(|end| it.0 <= end));
        self.hashes.sort();
        self.hashes.dedup_by(|later, first| {
            let is_same = later.0 == first.0;
            first.1 = first.1.saturating_add(if is_same { later.1 } else { 0 });
            is_same
        });
        if self.hashes.len() > MOST_HASHES {
            self.hashes.truncate(MOST_HASHES);
            (self.end, self.is_partial) = (self.hashes.last().map(|it| it.0), true);
        }
        self.hashes.shrink_to_fit();
    }

    pub fn count(&self) -> Count {
        let all = self.hashes.iter().map(|it| u128::from(it.1)).sum::<u128>();
        let scaled = (u128::from(self.sum) * self.hashes.len() as u128 + all / 2).checked_div(all);
        Count {
            files: scaled.map_or(self.sum, |it| it as u64).max(self.largest),
            is_estimated: self.has_estimates || self.is_partial && self.counts > 1,
        }
    }
}
