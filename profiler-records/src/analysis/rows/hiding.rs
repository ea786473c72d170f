//! Where each record has calls that it does not name. A merged row may be short if a record that
//! does not list it has such calls above it.

use std::collections::HashMap;

use super::{numbers::Numbers, paths};

const MOST_FOLDERS: usize = 4096;

/// The records that have some at or below each folder. The empty path stands for anywhere.
#[derive(Default)]
pub struct Hiding(HashMap<String, Numbers>);

impl Hiding {
    pub fn note(&mut self, folder: &str, records: &Numbers) {
        self.0.entry(folder.into()).or_default().add(records);
        if self.0.len() > MOST_FOLDERS {
            while self.0.len() > MOST_FOLDERS / 2 {
                self.lift_deepest();
            }
        }
    }

    /// The depth of the highest place above `path` that is in a record other than these.
    pub fn highest(&self, path: &str, listed_by: &Numbers) -> Option<usize> {
        let hides = |folder| self.0.get(folder).is_some_and(|it| !it.is_within(listed_by));
        [""].into_iter().chain(paths::lineage(path)).take(paths::depth(path)).position(hides)
    }

    fn lift_deepest(&mut self) {
        let deepest = self.0.keys().map(|it| paths::depth(it)).max();
        let lifted = Vec::from_iter(self.0.extract_if(|it, _| Some(paths::depth(it)) == deepest));
        for (folder, records) in lifted {
            let parent = paths::ancestors(&folder).next().unwrap_or_default();
            self.0.entry(parent.into()).or_default().add(&records);
        }
    }
}
