//! The calls in each folder. For lack of room, a folder's row is added to its parent's.

use std::{cmp::Reverse, sync::Arc};

use foldhash::HashSet;
use profiler_records::{
    counts::Work,
    record::{
        FolderRow,
        path::{parent, upwards},
    },
};

use super::{
    distinct::Distinct,
    hash::hash,
    place::{Place, UNKNOWN_USER},
    room::{LISTED_FOLDERS, Room, after_eviction},
    sieve::Sieve,
    stored::Stored,
    table::{More, Row, Table},
};
use crate::shares::level;

/// A short row is listed only if it has this part of the time. Otherwise it joins its other calls.
const TELLING_PARTS: u64 = 64;

/// What in a folder some calls were on.
#[derive(Clone, Copy)]
pub enum On {
    /// By the hash of its path.
    File(u64),
    UnnamedFiles,
    NoFile,
}

#[derive(Clone, Default)]
struct Folder {
    place: Place,
    files: Distinct,
    /// Whether it has calls of a folder below it.
    has_taken_in: bool,
}

impl More for Folder {}

#[derive(Clone, Default)]
pub struct Folders {
    table: Table<Arc<str>, Folder>,
    rest: Row<Folder>,
    rolled_up: Sieve,
    /// The hashes in all rows.
    paths: usize,
    /// What keys and rows point to.
    bytes: usize,
}

impl Folders {
    pub fn resume(rows: Vec<FolderRow>) -> Self {
        let mut folders = Self::default();
        for row in rows {
            let place = Place::new(row.mount, row.work.ns(), UNKNOWN_USER);
            let more = Folder { place, files: Distinct::resume(&row), has_taken_in: false };
            *folders.row(&row.path, &Stored::default()) =
                Row { work: row.work, is_short: row.is_short, credit_ns: 0, more };
        }
        folders.weigh();
        folders
    }

    /// An empty path is the rest.
    fn row(&mut self, path: &str, stored: &Stored) -> &mut Row<Folder> {
        if path.is_empty() {
            return &mut self.rest;
        }
        let is_short = !self.table.rows.contains_key(path)
            && (self.may_have_rolled_up(path) || stored.may_hide_folder(path));
        self.table.row(path, || {
            self.bytes += path.len();
            (path.into(), is_short)
        })
    }

    /// The rows above it still tell something when the sieve is full.
    fn may_have_rolled_up(&self, path: &str) -> bool {
        let above = upwards(parent(path)).filter_map(|it| Some(&**self.table.rows.get(it)?));
        self.rolled_up.may_have(|| hash(path))
            && above.chain([&self.rest]).any(|row| row.more.has_taken_in)
    }

    pub fn add(&mut self, path: &str, on: On, work: &Work, place: Place, stored: &Stored) {
        let row = self.row(path, stored);
        row.work += work;
        row.more.place.absorb(place);
        let files = &mut row.more.files;
        let (held, weight) = (files.held(), files.weight());
        match on {
            On::File(hash) => files.add(hash, work),
            On::UnnamedFiles => files.add_unnamed(work),
            On::NoFile => {}
        }
        let (held, weight) = (files.held() - held, files.weight() - weight);
        (self.paths, self.bytes) = (self.paths + held, self.bytes + weight);
    }

    /// Adds each of these rows to its parent's, but for those that have just taken in another.
    fn roll_up(&mut self, mut paths: Vec<Arc<str>>, room: Room, stored: &Stored) {
        paths.sort_unstable_by_key(|path| Reverse(path.len()));
        let mut parents = HashSet::default();
        for path in &paths {
            if parents.contains(&**path) {
                continue;
            }
            let Some(row) = self.table.rows.remove(path) else { continue };
            self.rolled_up.insert(hash(path), room.sieve_bytes());
            parents.insert(parent(path));
            let above = self.row(parent(path), stored);
            // A folder that has nothing but this is no more worth keeping than this was.
            if above.work.calls() == 0 {
                above.credit_ns = row.credit_ns;
            }
            above.work += &row.work;
            above.more.has_taken_in = true;
            above.more.place.absorb(row.more.place);
            above.more.files.absorb(row.more.files);
        }
    }

    pub fn keep_within(&mut self, room: Room, stored: &Stored) {
        if self.table.rows.len() > room.folders() {
            let keep = after_eviction(room.folders());
            while self.table.rows.len() > keep.midpoint(room.folders()) {
                let losers = self.table.losers(keep);
                self.roll_up(losers, room, stored);
            }
            self.weigh();
        }
        if self.paths > room.paths() {
            // From those that hold most, so that a small folder's number stays exact beside a huge one.
            let held = self.all_files().map(|it| it.held()).collect();
            let keep = level(held, after_eviction(room.paths()));
            self.all_files().for_each(|files| files.thin(keep));
            self.weigh();
        }
    }

    fn all_files(&mut self) -> impl Iterator<Item = &mut Distinct> {
        let rows = self.table.rows.values_mut().map(|row| &mut **row);
        rows.chain([&mut self.rest]).map(|row| &mut row.more.files)
    }

    pub fn shrink(&mut self, room: Room, stored: &Stored) {
        self.keep_within(room, stored);
        self.table.rows.shrink_to_fit();
        self.rolled_up.fit(room.sieve_bytes());
    }

    /// Gives up the names that came from others.
    pub fn keep_for(&mut self, owner: u32, room: Room) {
        for (path, row) in self.table.rows.extract_if(|_, row| row.more.place.uid != owner) {
            self.rest.work += &row.work;
            // Unless root alone has used it, the owner may have too.
            if row.more.place.uid != 0 {
                self.rolled_up.insert(hash(&path), room.sieve_bytes());
                self.rest.more.has_taken_in = true;
            }
        }
        self.rest.more.files = Distinct::default();
        self.weigh();
    }

    fn weigh(&mut self) {
        let sum = |(paths, bytes), it: &mut Distinct| (paths + it.held(), bytes + it.weight());
        (self.paths, self.bytes) = self.all_files().fold((0, 0), sum);
        self.bytes += self.table.rows.keys().map(|path| path.len()).sum::<usize>();
    }

    pub fn weight(&self) -> usize {
        self.table.weight() + self.bytes + self.rolled_up.weight()
    }

    /// Rolls up what is not worth listing.
    fn trim(&mut self, room: Room, stored: &Stored) {
        let all_ns = self.table.rows.values().fold(0, |sum, row| row.work.ns().saturating_add(sum));
        loop {
            let rows = self.table.by_cost().into_iter().enumerate();
            let losers = rows.filter(|&(at, (_, row))| {
                at >= LISTED_FOLDERS || row.is_short && row.work.ns() < all_ns / TELLING_PARTS
            });
            let losers = Vec::from_iter(losers.map(|(_, (path, _))| path.clone()));
            if losers.is_empty() {
                break;
            }
            self.roll_up(losers, room, stored);
        }
        // A file that was used before and after its folder was rolled up counts once.
        let short = self.table.rows.iter().filter(|(_, row)| row.is_short);
        for path in Vec::from_iter(short.map(|(path, _)| path.clone())) {
            let files = std::mem::take(&mut self.row(&path, stored).more.files);
            for above in upwards(parent(&path)) {
                let row = self.table.rows.get_mut(above).map(|row| &mut **row);
                row.unwrap_or(&mut self.rest).more.files.cede(&files);
            }
            self.row(&path, stored).more.files = files;
        }
    }

    /// The costliest first, and the rest.
    pub fn rows(&self, room: Room, stored: &Stored) -> (Vec<FolderRow>, FolderRow) {
        let rows = &self.table.rows;
        let needs_trim = rows.len() > LISTED_FOLDERS || rows.values().any(|row| row.is_short);
        let mut trimmed = needs_trim.then(|| self.clone());
        trimmed.iter_mut().for_each(|it| it.trim(room, stored));
        let Self { table, rest, .. } = trimmed.as_ref().unwrap_or(self);

        let row = |path: &str, Row { work, is_short, more, .. }: &Row<Folder>| {
            let (path, mount, work) = (path.into(), more.place.mount, work.clone());
            let mut row =
                FolderRow { path, mount, work, is_short: *is_short, ..FolderRow::default() };
            more.files.count().put_in(&mut row);
            row
        };
        let rows = table.by_cost().into_iter().map(|(path, it)| row(path, it));
        (rows.collect(), FolderRow { mount: None, ..row("", rest) })
    }
}
