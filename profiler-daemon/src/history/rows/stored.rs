//! What the rows that a record was taken up with may have left out.

use foldhash::HashMap;
use profiler_records::record::{
    Rows,
    path::{parent, upwards},
};

use super::room::LISTED_FOLDERS;

#[derive(Default)]
pub struct Stored {
    /// For each folder that had a row, whether it had files that had none.
    folders: HashMap<Box<str>, bool>,
    /// Whether folders were rolled up for lack of room.
    was_full: bool,
}

impl Stored {
    pub fn of(rows: &Rows) -> Self {
        let mut unlisted = HashMap::from_iter(rows.folders.iter().map(|it| (&*it.path, it.files)));
        for file in rows.files.iter().filter(|it| !it.path.is_empty()) {
            let holder = upwards(parent(&file.path)).find(|it| unlisted.contains_key(it));
            if let Some(files) = holder.and_then(|it| unlisted.get_mut(it)) {
                *files = files.saturating_sub(1);
            }
        }
        let folders = rows.folders.iter().map(|it| {
            (it.path[..].into(), it.is_short || it.files_are_estimated || unlisted[&*it.path] > 0)
        });
        Self { folders: folders.collect(), was_full: rows.folders.len() >= LISTED_FOLDERS }
    }

    /// The row that took in what was done in this folder, and whether it had files without a row.
    fn holder<'a>(&self, folder: &'a str) -> Option<(&'a str, bool)> {
        let mut above = upwards(folder).take_while(|_| !self.folders.is_empty());
        above.find_map(|path| Some((path, *self.folders.get(path)?)))
    }

    pub fn may_hide_files_of(&self, folder: &str) -> bool {
        self.holder(folder).is_some_and(|(_, has_unlisted)| has_unlisted)
    }

    pub fn may_hide_folder(&self, folder: &str) -> bool {
        (self.holder(folder))
            .is_some_and(|(path, has_unlisted)| has_unlisted || self.was_full && !path.is_empty())
    }

    pub fn weight(&self) -> usize {
        160 * self.folders.len()
    }
}
