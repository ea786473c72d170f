//! The four tables of one record, and the way of each detail into them.

use profiler_records::{
    counts::Work,
    record::{FileRow, Record, Rows, path::parent},
};

use super::{
    files::{Files, Setting},
    folders::{Folders, On},
    hash::hash,
    place::Place,
    programs::Programs,
    ranks::{Member, Ranks},
    room::Room,
    shortfall::shortfall,
    stored::Stored,
};
use crate::{
    identity::Actor,
    increments::{Detail, Effort, Scope},
    sighting::Target,
};

#[derive(Default)]
pub struct Tables {
    files: Files,
    folders: Folders,
    programs: Programs,
    ranks: Ranks,
    /// What each of them adds up to.
    sum: Work,
    /// The mounts on which calls came without even a folder's name.
    vague_mounts: Vec<u32>,
    stored: Stored,
    /// The ordinary user who can read the record.
    owner: Option<u32>,
    room: Room,
}

impl Tables {
    /// Goes on from a record's rows.
    pub fn resume(rows: Rows, owner: Option<u32>) -> Self {
        let mut sum = Work::default();
        rows.files.iter().for_each(|row| sum += &row.work);
        Self {
            stored: Stored::of(&rows),
            files: Files::resume(rows.files),
            folders: Folders::resume(rows.folders),
            programs: Programs::resume(rows.programs),
            ranks: Ranks::resume(rows.ranks),
            sum,
            owner,
            ..Self::default()
        }
    }

    /// From now on, and for the past, only this user's names are kept. Returns whether that is news.
    pub fn keep_for(&mut self, owner: u32) -> bool {
        let is_news = self.owner.replace(owner) != Some(owner);
        if is_news {
            self.files.keep_for(owner, self.room);
            self.folders.keep_for(owner, self.room);
        }
        is_news
    }

    fn member(&mut self, scope: &Scope, actor: &Actor) -> Option<Member> {
        let demoted = |step, floor| self.files.forget_ranks_below(step, floor);
        self.ranks.member(&scope.workload.step, actor.rank?, demoted)
    }

    pub fn add(&mut self, detail: &Detail, setting: Setting) {
        let Detail { scope, actor, uid, work, .. } = detail;
        let member = self.member(scope, actor);
        self.sum += work;
        self.programs.add(&actor.program, work);
        self.ranks.add(member, work, [setting.first_us.max(setting.sample_us), setting.last_us]);

        let may_be_named = self.owner.is_none_or(|owner| owner == *uid);
        let (folder, on) = match &detail.target {
            Target::File(path) if may_be_named && !path.is_empty() => {
                let hash = hash(path);
                self.files.add((path, hash), detail, setting, member, &self.stored);
                (parent(path), On::File(hash))
            }
            Target::Within(folder) if may_be_named => {
                self.files.add_within(folder, work, self.room);
                (&**folder, On::UnnamedFiles)
            }
            Target::Folder(folder) if may_be_named => {
                self.files.add_to_rest(work);
                (&**folder, On::NoFile)
            }
            Target::Unlisted if may_be_named => {
                if !self.vague_mounts.contains(&setting.mount) {
                    self.vague_mounts.push(setting.mount);
                }
                self.files.add_to_rest(work);
                ("", On::UnnamedFiles)
            }
            _ => {
                self.files.add_to_rest(work);
                ("", On::NoFile)
            }
        };
        let place = Place::new(Some(setting.mount), work.ns(), *uid);
        self.folders.add(folder, on, work, place, &self.stored);
        self.keep_within_room();
    }

    pub fn add_effort(&mut self, effort: &Effort) {
        let member = self.member(&effort.scope, &effort.actor);
        self.programs.add_effort(&effort.actor.program, effort.used.processes, effort.used.cpu_ns);
        self.ranks.add_effort(member, effort.used.cpu_ns);
        self.keep_within_room();
    }

    fn keep_within_room(&mut self) {
        self.files.keep_within(self.room);
        self.folders.keep_within(self.room, &self.stored);
        self.programs.keep_within(self.room);
        self.ranks.keep_within(self.room);
    }

    /// Halves its room until that frees something. Returns false if nothing does.
    pub fn shed(&mut self) -> bool {
        let (before, had) = (self.weight(), self.room);
        while let Some(room) = self.room.halved() {
            self.room = room;
            self.files.shrink(room);
            self.folders.shrink(room, &self.stored);
            self.programs.shrink(room);
            self.ranks.shrink(room);
            if self.weight() < before {
                return true;
            }
        }
        self.room = had;
        false
    }

    /// Takes back one step of shedding.
    pub fn grow(&mut self) {
        self.room = self.room.doubled();
    }

    /// For each phase's old place, its new one.
    pub fn renumber_phases(&mut self, places: &[u32]) {
        self.files.renumber_phases(places);
    }

    /// About the memory that it takes, in bytes.
    pub fn weight(&self) -> usize {
        size_of::<Self>()
            + self.files.weight()
            + self.folders.weight()
            + self.programs.weight()
            + self.ranks.weight()
            + self.stored.weight()
    }

    fn is_vague(&self, mount: Option<u32>) -> bool {
        mount.is_some_and(|it| self.vague_mounts.contains(&it))
    }

    /// What the rests lack, and whether that makes every row short. While the record runs, its
    /// details may only be late.
    fn lack(&self, record: &Record) -> (Work, bool) {
        let lack = shortfall(record, &self.sum);
        let is_short = !record.header.running && lack.calls() > 0;
        (lack, is_short)
    }

    /// The costliest first, and last the rest.
    pub fn files(&self, record: &Record) -> Vec<FileRow> {
        let ((lack, is_short), (mut files, mut rest)) = (self.lack(record), self.files.rows());
        for row in &mut files {
            row.is_short |= is_short || self.is_vague(row.mount);
            for time_us in [&mut row.first_us, &mut row.last_us].into_iter().flatten() {
                *time_us = (*time_us).clamp(record.header.start_us, record.header.end_us);
            }
        }
        rest.work += &lack;
        files.extend(unless_empty(rest));
        files
    }

    /// Each table adds up to the record's totals.
    pub fn rows(&self, record: &Record) -> Rows {
        let (lack, is_short) = self.lack(record);
        let (mut folders, mut rest) = self.folders.rows(self.room, &self.stored);
        folders.iter_mut().for_each(|row| row.is_short |= is_short || self.is_vague(row.mount));
        rest.work += &lack;
        folders.extend(unless_empty(rest));

        let (mut programs, mut rest) = self.programs.rows();
        programs.iter_mut().for_each(|row| row.is_short |= is_short);
        rest.work += &lack;
        programs.extend(unless_empty(rest));

        let (mut ranks, mut rest) = self.ranks.rows();
        ranks.iter_mut().for_each(|row| row.is_short |= is_short);
        rest.work += &lack;
        ranks.extend(unless_empty(rest));
        Rows { files: self.files(record), folders, programs, ranks }
    }
}

fn unless_empty<T: Default + PartialEq>(row: T) -> Option<T> {
    (row != T::default()).then_some(row)
}
