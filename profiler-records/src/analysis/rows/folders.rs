//! The folders of a profile. A row has all below it that has no row of its own.

use std::{
    collections::{BTreeMap, HashMap},
    mem::take,
};

use serde::Serialize;

use super::{
    census::{Census, Count},
    grouping::group,
    hiding::Hiding,
    merged::{Merged, order},
    numbers::Numbers,
    paths,
};
use crate::{
    counts::Work,
    record::{FolderRow, Record, listed},
};

const MOST_LISTED: usize = 36;
const MOST_HELD: usize = 4096;
/// A record with this many folders may have summed some that had no files.
const CROWDED: usize = 200;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Folder {
    pub path: String,
    /// None if it spans several.
    pub mount: Option<String>,
    /// How many different paths. None for a rest that has a record without the table.
    pub files: Option<u64>,
    pub files_are_estimated: bool,
}

struct Sums {
    mount: Option<String>,
    work: Work,
    census: Census,
    records: Numbers,
    /// The depth of the highest row that may have some of its calls.
    leak: Option<usize>,
}

impl Sums {
    fn add(&mut self, other: &Self) {
        self.mount.take_if(|own| other.mount.as_ref() != Some(own));
        self.work += &other.work;
        self.census.add(&other.census);
        self.records.add(&other.records);
        self.leak = self.leak.into_iter().chain(other.leak).min();
    }
}

/// The empty path is the rest.
#[derive(Default)]
pub struct Folders {
    rows: BTreeMap<String, Box<Sums>>,
    hiding: Hiding,
}

impl Folders {
    pub fn add(&mut self, record: &Record, number: u32) {
        let (table, own) = (&record.rows.folders, Numbers::from_iter([number]));
        let by_path = HashMap::<_, _>::from_iter(listed(table).map(|it| (&*it.path, it)));
        let mut listed_files = HashMap::<_, u64>::new();
        for folder in listed(&record.rows.files).filter_map(|it| paths::ancestors(&it.path).next())
        {
            *listed_files.entry(folder).or_default() += 1;
        }
        for row in listed(table).chain(&record.rest(table)) {
            // Only files that are listed are known to lie in the folder itself.
            let has_more = row.files > listed_files.get(&*row.path).copied().unwrap_or(0);
            let is_nameless = row.path.is_empty() && row.work.transfers() > 0;
            if has_more || is_nameless || row.work.unsplit.is_some() || table.len() >= CROWDED {
                self.hiding.note(&row.path, &own);
            }
            let sums = Sums {
                mount: record.mount_path(row.mount).map(Into::into),
                work: row.work.clone(),
                census: Census::of(row),
                records: own.clone(),
                leak: row.is_short.then(|| whole_ancestor(&row.path, &by_path)),
            };
            self.put(&row.path, Box::new(sums));
        }
        if self.rows.len() > MOST_HELD {
            for (path, sums, _) in self.regroup(MOST_HELD / 2) {
                self.put(&path, sums);
            }
        }
    }

    /// All that it holds, as the records listed them.
    pub fn ungrouped(&self) -> Vec<Merged<Folder>> {
        let show = |(path, sums): (&String, &Sums)| {
            let Count { files, is_estimated, .. } = sums.census.count();
            let own = Folder {
                path: path.clone(),
                mount: sums.mount.clone(),
                files: Some(files),
                files_are_estimated: is_estimated,
            };
            Merged {
                own,
                work: sums.work.clone(),
                is_short: sums.leak.is_some(),
                is_rest: path.is_empty(),
            }
        };
        self.rows.iter().map(|(path, sums)| show((path, sums))).collect()
    }

    pub fn finish(mut self) -> Vec<Merged<Folder>> {
        let show = |(path, sums, count): (String, Box<Sums>, Count)| {
            let Sums { mount, work, leak, .. } = *sums;
            let (is_rest, is_short) =
                (path.is_empty(), leak.is_some_and(|depth| depth < paths::depth(&path)));
            let own = Folder {
                path,
                mount: mount.filter(|_| !is_rest),
                files: work.known(count.files),
                files_are_estimated: count.is_estimated,
            };
            Merged { own, work, is_short, is_rest }
        };
        let mut rows = Vec::from_iter(self.regroup(MOST_LISTED).into_iter().map(show));
        rows.sort_by_key(|row| (row.is_rest, order(&row.work)));
        rows
    }

    fn put(&mut self, path: &str, sums: Box<Sums>) {
        match self.rows.get_mut(path) {
            Some(known) => known.add(&sums),
            None => drop(self.rows.insert(path.into(), sums)),
        }
    }

    /// Takes all rows out, as at most `most` and the rest.
    fn regroup(&mut self, most: usize) -> Vec<(String, Box<Sums>, Count)> {
        let mut rest = self.rows.remove("");
        let mut all = Vec::from_iter(take(&mut self.rows));
        for (path, sums) in &mut all {
            sums.leak = sums.leak.into_iter().chain(self.hiding.highest(path, &sums.records)).min();
        }
        let folders = all.iter().map(|(path, it)| (&**path, &it.work, it.census.count().files > 0));
        let groups = group(&Vec::from_iter(folders), most);

        let (paths, mut sums): (Vec<_>, Vec<_>) =
            all.into_iter().map(|it| (it.0, Some(it.1))).unzip();
        let mut rows = Vec::new();
        for group in groups {
            let above = [""].into_iter().chain(paths::lineage(&paths[group.members[0]]));
            let path = above.take(group.depth + 1).last().unwrap_or_default();
            let members = group.members.iter().filter_map(|&at| sums[at].take());
            let Some((sums, count)) = sum(members.chain(rest.take_if(|_| path.is_empty()))) else {
                continue;
            };
            if group.members.iter().any(|&at| paths[at] != path) {
                self.hiding.note(path, &sums.records);
            }
            rows.push((path.into(), sums, count));
        }
        rows.extend(sum(rest.into_iter()).map(|(sums, count)| (String::new(), sums, count)));
        rows
    }
}

/// The depth of the nearest row above that lacks nothing, and so has what a short row lacks.
fn whole_ancestor(path: &str, rows: &HashMap<&str, &FolderRow>) -> usize {
    let is_whole = |folder: &&str| rows.get(folder).is_some_and(|row| !row.is_short);
    paths::ancestors(path).find(is_whole).map_or(0, paths::depth)
}

/// Different folders have different files, unless one record has in a parent what another has in its child.
fn sum(mut members: impl Iterator<Item = Box<Sums>>) -> Option<(Box<Sums>, Count)> {
    let mut all = members.next()?;
    let mut apart = all.census.count();
    for member in members {
        let more = member.census.count();
        apart.files = apart.files.saturating_add(more.files);
        apart.is_estimated |= more.is_estimated;
        all.add(&member);
    }
    let count =
        if all.leak.is_some() && all.records.count() > 1 { all.census.count() } else { apart };
    Some((all, count))
}
