//! Whether some folders are all still there. Looking for each costs as much as the rest of a sample,
//! so that is done only after the kernel has said that something beside one was removed.

use std::{collections::HashSet, path::PathBuf};

use nix::{
    errno::Errno,
    sys::inotify::{AddWatchFlags, InitFlags, Inotify},
};

pub struct Lookout {
    /// None if the node allows no more of them.
    removals: Option<Inotify>,
    /// Each was there after its parent was watched, and nothing has been removed since.
    found: Vec<PathBuf>,
}

impl Lookout {
    pub fn new() -> Self {
        let removals = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok();
        Self { removals, found: Vec::new() }
    }

    pub fn are_there(&mut self, folders: &[PathBuf]) -> bool {
        let look = || folders.iter().all(|folder| folder.is_dir());
        let Some(removals) = &self.removals else { return look() };
        let mut is_quiet = true;
        // Bounded, since removals can come as fast as they are read.
        for _ in 0..64 {
            match removals.read_events() {
                Err(Errno::EAGAIN) => break,
                _ => is_quiet = false,
            }
        }
        if is_quiet
            && self
                .found
                .iter()
                .map(|it| it.as_os_str())
                .eq(folders.iter().map(|it| it.as_os_str()))
        {
            return true;
        }
        let parents: HashSet<_> = folders.iter().filter_map(|folder| folder.parent()).collect();
        let events = AddWatchFlags::IN_DELETE | AddWatchFlags::IN_MOVED_FROM;
        let are_watched = parents.into_iter().all(|it| removals.add_watch(it, events).is_ok());
        let are_there = look();
        self.found = if are_watched && are_there { folders.into() } else { Vec::new() };
        are_there
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_removal_is_seen_at_once_also_under_a_parent_that_was_made_again() {
        let (top, mut lookout) = (tempfile::tempdir().unwrap(), Lookout::new());
        let folders = ["a/job", "b/job"].map(|name| top.path().join(name));
        for _ in 0..2 {
            folders.iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
            assert_eq!([(); 2].map(|()| lookout.are_there(&folders)), [true; 2]);
            fs::remove_dir_all(top.path().join("b")).unwrap();
            assert_eq!([(); 2].map(|()| lookout.are_there(&folders)), [false; 2]);
            assert!(lookout.are_there(&folders[..1]));
        }
    }
}
