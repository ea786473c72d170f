//! A run's busiest files, in bounded memory. What is not listed is in one sum, so no count is lost.

use std::collections::HashMap;

use profiler_records::record::FileUse;

/// The files in a profile.
pub const LISTED: usize = 100;

#[derive(Clone, Default)]
pub struct Busiest {
    by_path: HashMap<String, FileUse>,
    rest: FileUse,
}

impl Busiest {
    /// Keeps at most `room` paths.
    pub fn add(&mut self, path: &str, counts: &FileUse, room: usize) {
        if path.is_empty() {
            return self.rest += counts;
        }
        *self.by_path.entry(path.into()).or_default() += counts;
        if self.by_path.len() > room {
            let kept = self.keep(room / 2);
            self.by_path = kept.into_iter().collect();
        }
    }

    /// The busiest first, and the rest last.
    pub fn list(mut self) -> Vec<FileUse> {
        let listed = self.keep(LISTED).into_iter().map(|(path, it)| FileUse { path, ..it });
        listed.chain(Some(self.rest).filter(|rest| *rest != FileUse::default())).collect()
    }

    /// A file is as busy as its greatest share: of the bytes, of the calls or of the time.
    fn keep(&mut self, most: usize) -> Vec<(String, FileUse)> {
        let measures = |it: &FileUse| [it.read_bytes + it.write_bytes, it.reads + it.writes, it.ns];
        let mut all = self.rest.clone();
        self.by_path.values().for_each(|file| all += file);
        let share = |file: &FileUse| {
            let parts = measures(file).into_iter().zip(measures(&all));
            parts.map(|(own, all)| own as f64 / all.max(1) as f64).fold(0.0, f64::max)
        };
        let mut files: Vec<_> = self.by_path.drain().collect();
        files.sort_by(|a, b| share(&b.1).total_cmp(&share(&a.1)).then_with(|| a.0.cmp(&b.0)));
        files.drain(most.min(files.len())..).for_each(|(_, file)| self.rest += &file);
        files
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reads(reads: u64, read_bytes: u64) -> FileUse {
        FileUse { reads, read_bytes, ..FileUse::default() }
    }

    #[test]
    fn a_flood_of_small_files_keeps_the_busy_ones_and_every_count() {
        let mut files = Busiest::default();
        files.add("/large", &reads(1, 1 << 30), 400);
        (0..10_000).for_each(|n| files.add(&format!("/{n}"), &reads(1, 10), 400));
        files.add("/often", &reads(5000, 5000), 400);
        assert!(files.by_path.len() <= 400);

        let list = files.list();
        let paths = [0, 1, LISTED].map(|at| list[at].path.as_str());
        assert_eq!((paths, list.len()), (["/large", "/often", ""], LISTED + 1));
        assert_eq!(list.iter().map(|file| file.reads).sum::<u64>(), 15_001);
    }
}
