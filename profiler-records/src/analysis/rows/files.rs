//! The files of a profile. One path is one row, on whichever nodes and filesystems it was.

use std::collections::HashMap;

use serde::Serialize;

use super::{
    costliest::{Costliest, Sums},
    hiding::Hiding,
    merged::Merged,
    numbers::Numbers,
    paths,
};
use crate::{
    counts::Work,
    record::{FileRow, Micros, Record, listed},
};

const MOST_LISTED: usize = 1000;
/// Of a file's phases, and of its programs.
const MOST_SHARES: usize = 16;

/// The rest has only an empty path and a size.
#[derive(Clone, Debug, Default, Serialize)]
pub struct File {
    pub path: String,
    pub mount: Option<String>,
    /// The greatest on any node.
    pub size_bytes: u64,
    pub nodes: Option<u64>,
    /// How many different numbers of ranks used it.
    pub ranks: Option<u64>,
    /// Its number, if that is one.
    #[serde(skip)]
    pub only_rank: Option<u32>,
    pub first_us: Option<Micros>,
    pub last_us: Option<Micros>,
    /// These two had most of its time.
    pub phase: Option<String>,
    pub program: Option<String>,
}

#[derive(Default)]
struct FileSums {
    mount: Option<String>,
    size_bytes: u64,
    records: Numbers,
    nodes: Numbers,
    ranks: Numbers,
    first_us: Option<Micros>,
    last_us: Option<Micros>,
    phases: Shares,
    programs: Shares,
}

impl Sums for FileSums {
    fn take_in(&mut self, dropped: &Self) {
        self.size_bytes = self.size_bytes.max(dropped.size_bytes);
    }
}

/// Time by name.
#[derive(Default)]
struct Shares(Vec<(Box<str>, u64)>);

impl Shares {
    fn add(&mut self, name: &str, ns: u64) {
        if let Some(known) = self.0.iter_mut().find(|it| &*it.0 == name) {
            known.1 = known.1.saturating_add(ns);
        } else if self.0.len() < MOST_SHARES {
            self.0.reserve_exact(1);
            self.0.push((name.into(), ns));
        } else if let Some(least) = self.0.iter_mut().min_by_key(|it| it.1).filter(|it| it.1 < ns) {
            *least = (name.into(), ns);
        }
    }

    fn greatest(self) -> Option<String> {
        self.0.into_iter().rev().max_by_key(|it| it.1).map(|it| it.0.into())
    }
}

#[derive(Default)]
pub struct Files {
    rows: Costliest<String, FileSums, 2048>,
    hiding: Hiding,
}

impl Files {
    pub fn add(&mut self, record: &Record, number: u32, node: u32) {
        for row in listed(&record.rows.files) {
            let sums = self.rows.add(row.path.clone(), row, row.is_short);
            sums.mount = sums.mount.take().or_else(|| record.mount_path(row.mount).map(Into::into));
            sums.size_bytes = sums.size_bytes.max(row.size_bytes);
            sums.records.insert(number);
            sums.nodes.insert(node);
            row.ranks.iter().for_each(|&rank| sums.ranks.insert(rank));
            sums.first_us = sums.first_us.into_iter().chain(row.first_us).min();
            sums.last_us = sums.last_us.max(row.last_us);
            row.phases
                .iter()
                .for_each(|&(at, ns)| sums.phases.add(&record.phases[at as usize], ns));
            row.programs.iter().for_each(|(name, ns)| sums.programs.add(name, *ns));
        }
        if let Some(rest) = record.rest(&record.rows.files) {
            let sums = self.rows.add(String::new(), &rest, false);
            sums.size_bytes = sums.size_bytes.max(rest.size_bytes);
            let own = Numbers::from_iter([number]);
            with_unlisted_files(record).for_each(|folder| self.hiding.note(folder, &own));
        }
    }

    pub fn finish(self) -> Vec<Merged<File>> {
        let Self { rows, hiding } = self;
        let show = |(path, row): (String, Merged<FileSums>)| {
            let Merged { own: it, work, is_short, is_rest } = row;
            let is_short = is_short || hiding.highest(&path, &it.records).is_some();
            let ranks = it.ranks.count();
            let own = File {
                path,
                mount: it.mount,
                size_bytes: it.size_bytes,
                nodes: (!is_rest).then(|| it.nodes.count()),
                ranks: (!is_rest && (ranks > 0 || work.unsplit.is_none())).then_some(ranks),
                only_rank: it.ranks.least().filter(|_| ranks == 1),
                first_us: it.first_us,
                last_us: it.last_us,
                phase: it.phases.greatest(),
                program: it.programs.greatest(),
            };
            Merged { own, work, is_short, is_rest }
        };
        rows.finish(MOST_LISTED).map(show).collect()
    }
}

/// The record's folders that have files which it does not list, and an empty path if those could be
/// anywhere. The rest of the files cannot tell, since it also has the calls on folders.
fn with_unlisted_files(record: &Record) -> impl Iterator<Item = &str> {
    let folders = &record.rows.folders;
    let mut known = HashMap::<_, _>::from_iter(listed(folders).map(|it| (&*it.path, (0, 0))));
    known.insert("", (0, 0));
    for FileRow { path, work, .. } in listed(&record.rows.files) {
        let folder = paths::ancestors(path).find(|it| known.contains_key(it)).unwrap_or_default();
        let (files, moves) = known.entry(folder).or_default();
        *files += 1;
        *moves += work.transfers();
    }
    let has_more = move |path: &str, files: u64, work: &Work| {
        files > known[path].0 || work.transfers() > known[path].1
    };
    let rest = record.rest(folders);
    let anywhere = rest.filter(|it| it.work.unsplit.is_some() || has_more("", it.files, &it.work));
    let named = listed(folders)
        .filter(move |it| it.files_are_estimated || has_more(&it.path, it.files, &it.work));
    named.map(|it| &*it.path).chain(anywhere.map(|_| ""))
}
