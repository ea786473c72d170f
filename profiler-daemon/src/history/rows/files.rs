//! The files that have taken most time.

use std::{cmp::Reverse, sync::Arc};

use profiler_records::{
    counts::Work,
    record::{FileRow, Micros, path::parent},
};
use smallvec::SmallVec;

use super::{
    hash::hash,
    place::{Place, UNKNOWN_USER},
    ranks::{Member, Step},
    room::{LISTED_FILES, Room, after_eviction},
    sieve::Sieve,
    stored::Stored,
    table::{More, Row, Table},
};
use crate::{identity::Actor, increments::Detail};

/// The phases, and the programs, that one file's row tells apart.
const MOST_PARTS: usize = 6;
const MOST_RANKS: usize = 1024;
/// The first files that meet a grave error stay listed, however cheap they are.
const MOST_PINNED: usize = 4;

/// A detail's circumstances, in the terms of one record.
#[derive(Clone, Copy)]
pub struct Setting {
    pub mount: u32,
    pub phase: u32,
    pub first_us: Micros,
    pub last_us: Micros,
    /// The start of its sample. `first_us` can be of a call that an earlier one had.
    pub sample_us: Micros,
}

/// A file's time in each of some things.
type Parts<T> = SmallVec<[(T, u64); 1]>;

/// When there are too many, the newcomer takes the place of the least.
fn spend<T>(parts: &mut Parts<T>, ns: u64, is_it: impl Fn(&T) -> bool, new: impl FnOnce() -> T) {
    if let Some((_, sum)) = parts.iter_mut().find(|(part, _)| is_it(part)) {
        *sum = sum.saturating_add(ns);
    } else if parts.len() < MOST_PARTS {
        parts.push((new(), ns));
    } else if let Some(least) = parts.iter_mut().min_by_key(|(_, sum)| *sum) {
        *least = (new(), ns);
    }
}

fn most_first<T>(parts: impl Iterator<Item = (T, u64)>) -> Vec<(T, u64)> {
    let mut parts = Vec::from_iter(parts);
    parts.sort_by_key(|&(_, ns)| Reverse(ns));
    parts
}

#[derive(Default)]
struct File {
    place: Place,
    size_bytes: u64,
    first_us: Option<Micros>,
    last_us: Option<Micros>,
    /// By rising number, each once.
    ranks: SmallVec<[Member; 2]>,
    phases: Parts<u32>,
    programs: Parts<Arc<Actor>>,
    is_pinned: bool,
}

impl More for File {
    fn other_ns(&self) -> u64 {
        if self.is_pinned { u64::MAX / 2 } else { 0 }
    }
}

impl File {
    /// `pinned` counts those that have been.
    fn pin_if_failed(&mut self, work: &Work, pinned: &mut usize) {
        if work.grave_error.is_some() && !self.is_pinned && *pinned < MOST_PINNED {
            (self.is_pinned, *pinned) = (true, *pinned + 1);
        }
    }

    fn weight(&self) -> usize {
        size_of::<Member>() * self.ranks.capacity()
            + 16 * (self.phases.capacity() + self.programs.capacity())
    }
}

#[derive(Default)]
pub struct Files {
    table: Table<Arc<str>, File>,
    rest: Work,
    /// The paths that were pushed out. Their folders still tell something when that sieve is full.
    evicted: Sieve,
    folders_of_evicted: Sieve,
    /// The folders in which some calls came without a file's name.
    vague: Sieve,
    pinned: usize,
    /// What the table's keys and rows point to.
    bytes: usize,
}

impl Files {
    pub fn resume(rows: Vec<FileRow>) -> Self {
        let mut files = Self::default();
        for row in rows {
            if row.path.is_empty() {
                files.rest += &row.work;
                continue;
            }
            let actor = |(program, ns)| (Actor { program, ..Actor::default() }.into(), ns);
            let mut more = File {
                place: Place::new(row.mount, row.work.ns(), UNKNOWN_USER),
                size_bytes: row.size_bytes,
                first_us: row.first_us,
                last_us: row.last_us,
                ranks: row.ranks.into_iter().map(Member::stored).collect(),
                phases: row.phases.into(),
                programs: row.programs.into_iter().map(actor).collect(),
                is_pinned: false,
            };
            more.pin_if_failed(&row.work, &mut files.pinned);
            let resumed = Row { work: row.work, is_short: row.is_short, credit_ns: 0, more };
            files.table.rows.insert(row.path.into(), resumed.into());
        }
        files.weigh();
        files
    }

    pub fn add(
        &mut self,
        (path, path_hash): (&Arc<str>, u64),
        detail: &Detail,
        setting: Setting,
        member: Option<Member>,
        stored: &Stored,
    ) {
        let mut is_new = false;
        let row = self.table.row(&**path, || {
            is_new = true;
            let was_evicted = self.evicted.may_have(|| path_hash)
                && self.folders_of_evicted.may_have(|| hash(parent(path)));
            (Arc::clone(path), was_evicted || stored.may_hide_files_of(parent(path)))
        });
        row.work += &detail.work;
        let (file, ns, actor) = (&mut row.more, detail.work.ns(), &detail.actor);
        let before = if is_new { 0 } else { path.len() + file.weight() };
        file.place.absorb(Place::new(Some(setting.mount), ns, detail.uid));
        file.pin_if_failed(&detail.work, &mut self.pinned);
        file.size_bytes = file.size_bytes.max(detail.size_bytes);
        file.first_us = Some(file.first_us.unwrap_or(Micros::MAX).min(setting.first_us));
        file.last_us = file.last_us.max(Some(setting.last_us));
        spend(&mut file.phases, ns, |&it| it == setting.phase, || setting.phase);
        if !actor.program.is_empty() {
            spend(&mut file.programs, ns, |it| it.program == actor.program, || Arc::clone(actor));
        }
        if let Some(member) = member {
            match file.ranks.binary_search_by_key(&member.number, |it| it.number) {
                Ok(at) if file.ranks[at].tier < member.tier => file.ranks[at] = member,
                Err(at) if file.ranks.len() < MOST_RANKS => file.ranks.insert(at, member),
                _ => {}
            }
        }
        self.bytes += path.len() + file.weight() - before;
    }

    /// Calls on no file, or on none that may be named.
    pub fn add_to_rest(&mut self, work: &Work) {
        self.rest += work;
    }

    /// Calls that could have been on any file of this folder.
    pub fn add_within(&mut self, folder: &str, work: &Work, room: Room) {
        self.rest += work;
        self.vague.insert(hash(folder), room.sieve_bytes());
    }

    pub fn keep_within(&mut self, room: Room) {
        if self.table.rows.len() > room.files() {
            let losers = self.table.losers(after_eviction(room.files()));
            losers.iter().for_each(|path| self.give_up(path, Some(room)));
        }
    }

    /// With a `room`, the path is remembered.
    fn give_up(&mut self, path: &str, room: Option<Room>) {
        let Some(row) = self.table.rows.remove(path) else { return };
        self.rest += &row.work;
        self.pinned -= usize::from(row.more.is_pinned);
        self.bytes -= path.len() + row.more.weight();
        if let Some(room) = room {
            self.evicted.insert(hash(path), room.large_sieve_bytes());
            self.folders_of_evicted.insert(hash(parent(path)), room.sieve_bytes());
        }
    }

    pub fn shrink(&mut self, room: Room) {
        self.keep_within(room);
        self.table.rows.shrink_to_fit();
        self.evicted.fit(room.large_sieve_bytes());
        self.folders_of_evicted.fit(room.sieve_bytes());
        self.vague.fit(room.sieve_bytes());
    }

    /// Gives up the names that came from others.
    pub fn keep_for(&mut self, owner: u32, room: Room) {
        let users = self.table.rows.iter().map(|(path, row)| (path.clone(), row.more.place.uid));
        for (path, uid) in Vec::from_iter(users.filter(|&(_, uid)| uid != owner)) {
            // Unless root alone has used it, the owner may have too.
            self.give_up(&path, (uid != 0).then_some(room));
        }
    }

    /// Those of lower tiers that passed for the step's ranks were not.
    pub fn forget_ranks_below(&mut self, step: Step, floor: u8) {
        self.table
            .rows
            .values_mut()
            .for_each(|row| row.more.ranks.retain(|it| it.step != step || it.tier >= floor));
    }

    pub fn renumber_phases(&mut self, places: &[u32]) {
        for row in self.table.rows.values_mut() {
            for (old, ns) in std::mem::take(&mut row.more.phases) {
                let new = places[old as usize];
                spend(&mut row.more.phases, ns, |&it| it == new, || new);
            }
        }
        self.weigh();
    }

    fn weigh(&mut self) {
        self.bytes = self.table.rows.iter().map(|(path, row)| path.len() + row.more.weight()).sum();
    }

    pub fn weight(&self) -> usize {
        let sieves = [&self.evicted, &self.folders_of_evicted, &self.vague].map(Sieve::weight);
        self.table.weight() + self.bytes + sieves.iter().sum::<usize>()
    }

    /// The costliest, and the rest.
    pub fn rows(&self) -> (Vec<FileRow>, FileRow) {
        let (mut listed, mut rest) = (self.table.by_cost(), self.rest.clone());
        listed.drain(LISTED_FILES.min(listed.len())..).for_each(|(_, row)| rest += &row.work);
        listed.sort_by_cached_key(|(_, row)| Reverse((row.work.ns(), row.work.bytes())));
        let rows =
            listed.into_iter().map(|(path, Row { work, is_short, more: file, .. })| FileRow {
                path: path.to_string(),
                mount: file.place.mount,
                work: work.clone(),
                is_short: *is_short || self.vague.may_have(|| hash(parent(path))),
                size_bytes: file.size_bytes,
                ranks: file.ranks.iter().map(|it| it.number).collect(),
                first_us: file.first_us,
                last_us: file.last_us,
                phases: most_first(file.phases.iter().copied()),
                programs: most_first(
                    file.programs.iter().map(|(it, ns)| (it.program.clone(), *ns)),
                ),
            });
        (rows.collect(), FileRow { work: rest, ..FileRow::default() })
    }
}
