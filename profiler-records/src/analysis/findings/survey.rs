//! Divides a profile's calls into places: each listed file, the remainder of each folder, and on
//! each mount what has no name.

use std::collections::{BTreeMap, HashMap, HashSet};

use profiler_common::buckets::request_size;

use super::{
    content,
    place::{Extent, Place},
    scene::Facts,
};
use crate::{
    analysis::{
        figures::Figures,
        rows::{File, Folder, Merged, Tables},
        wall::activity_of,
    },
    counts::{Activity, Counters, Errno, Moved, Op, Source, Spent, Work},
    record::path::{parent, upwards},
};

const ENOENT: Errno = Errno(2);
/// A folder with more unlisted files is a data set, even if code lies beside them.
const MOST_MODULES: u64 = 1000;

/// `folders` are as the records have them, before a report groups them.
pub fn places(facts: Facts, folders: &[Merged<Folder>]) -> Vec<Place> {
    let Facts { tables, total, .. } = facts;
    let listed = tables.files.iter().filter(|it| !it.is_rest);
    let mut files = Vec::from_iter(listed.map(|row| of_file(row, total)));
    let journals = files.iter().filter_map(|it| content::database_of(&it.path));
    let databases = HashSet::<_>::from_iter(journals.map(String::from));
    files.iter_mut().for_each(|it| it.is_database |= databases.contains(&it.path));

    let mut all = of_folders(folders, &files, tables);
    all.extend(files);
    all.extend(of_mounts(facts, &all));
    all
}

fn of_file(row: &Merged<File>, total: &Figures) -> Place {
    let file = &row.own;
    let mounts = || total.mounts.keys().map(|it| &*it.path);
    let above = || upwards(&file.path).find(|&folder| mounts().any(|it| it == folder));
    let mut place = Place {
        extent: Extent::File,
        path: file.path.clone(),
        mount: file.mount.clone().or_else(|| above().map(Into::into)),
        work: split(&row.work),
        files: 1,
        size_bytes: file.size_bytes,
        written_bytes: row.work.written.bytes,
        nodes: file.nodes.unwrap_or(0),
        ranks: file.ranks.unwrap_or(0),
        only_rank: file.only_rank,
        program: file.program.clone(),
        phase: file.phase.clone(),
        window: file.first_us.zip(file.last_us).map(|(first, last)| first..last),
        is_software: false,
        is_database: content::is_database(&file.path),
    };
    place.is_software = content::is_code(&file.path) && is_loaded(&place);
    place
}

/// Whether code there is used as code. Python writes the modules that it compiles.
fn is_loaded(place: &Place) -> bool {
    !place.program.as_deref().is_some_and(content::walks_trees)
        && (place.work.written.bytes <= place.work.read.bytes
            || place.path.contains("/__pycache__"))
}

/// Before format 4 a file had only sums, so its reads and writes are taken to be alike.
fn split(work: &Work) -> Work {
    let Some(unsplit) = work.unsplit else { return work.clone() };
    let mut split = Work { unsplit: None, ..work.clone() };
    for (activity, moved) in
        [(Activity::Read, &mut split.read), (Activity::Write, &mut split.written)]
    {
        let calls = work[activity].calls;
        let part = |all: u64| (all as f64 * calls as f64 / work.transfers().max(1) as f64) as u64;
        split.spent[activity as usize].ns = work[activity].ns.saturating_add(part(unsplit.ns));
        moved.sizes = Default::default();
        moved.sizes[request_size(moved.bytes / calls.max(1))] = calls;
        moved.sequential += part(unsplit.sequential);
        moved.forward += part(unsplit.random);
    }
    split
}

fn of_folders(rows: &[Merged<Folder>], files: &[Place], tables: &Tables) -> Vec<Place> {
    let rows = rows.iter().filter(|it| !it.is_rest);
    let mut folders = BTreeMap::from_iter(rows.map(|row| {
        let place = Place {
            extent: Extent::Folder,
            path: row.own.path.clone(),
            mount: row.own.mount.clone(),
            work: row.work.clone(),
            files: row.own.files.unwrap_or(0),
            ..Place::default()
        };
        (&*row.own.path, place)
    }));
    // For each folder, how many more of the things in it are code than are not.
    let mut votes = HashMap::<&str, i64>::new();
    // The listed files are a sample of their neighbours.
    let mut samples = HashMap::<&str, Vec<&Place>>::new();
    for file in files {
        upwards(parent(&file.path))
            .take(2)
            .for_each(|it| samples.entry(it).or_default().push(file));
        *votes.entry(parent(&file.path)).or_default() += if file.is_software { 1 } else { -1 };
        let above = upwards(parent(&file.path)).find(|it| folders.contains_key(it));
        if let Some(folder) = above.and_then(|it| folders.get_mut(it)) {
            subtract(&mut folder.work, &file.work);
            folder.files = folder.files.saturating_sub(1);
        }
    }
    // A folder comes after all that lie in it.
    for (path, folder) in folders.iter_mut().rev() {
        let has_files = folder.files > 0 || folder.work.transfers() > 0;
        let inside = samples.get(path).into_iter().flatten();
        let sample = Vec::from_iter(inside.filter(|it| has_files || parent(&it.path) == *path));
        let is_the_sample = |program: &&String| {
            2 * sample.iter().filter(|it| it.program.as_ref() == Some(program)).count()
                > sample.len()
        };
        let sampled = sample.get(sample.len() / 2).and_then(|it| it.program.as_ref());
        folder.program = (sampled.filter(is_the_sample).cloned())
            .or_else(|| likeliest_program(tables, &folder.work));
        let has_code = votes.get(path).is_some_and(|&it| it > 0) && folder.files <= MOST_MODULES;
        folder.is_software = (has_code || content::is_among_software(path)) && is_loaded(folder);
        // Most packages are too cheap to have a listed file, but Python looks for their caches.
        let weight = if path.ends_with("/__pycache__") { 2 } else { 1 };
        let vote = if folder.is_software { weight } else { -i64::from(has_files) };
        *votes.entry(parent(path)).or_default() += vote;
    }
    folders.into_values().collect()
}

/// The one that spent most on what a place spent most on.
fn likeliest_program(tables: &Tables, work: &Work) -> Option<String> {
    let activity = Activity::ALL.into_iter().max_by_key(|&it| work[it].ns)?;
    let program = tables.programs.iter().max_by_key(|it| it.work[activity].ns)?;
    (!program.is_rest).then(|| program.own.name.clone())
}

fn of_mounts(facts: Facts, named: &[Place]) -> Vec<Place> {
    // Folders do not tell their phases, so those can be kept apart only where there are none.
    let is_by_phase = named.iter().all(Place::is_file);
    let mut mounts = BTreeMap::<_, BTreeMap<_, Work>>::new();
    for &(phase, figures) in facts.phases {
        for (mount, counters) in &figures.mounts {
            let phases = mounts.entry(&*mount.path).or_default();
            *phases.entry(is_by_phase.then_some(phase)).or_default() += &work_of(counters);
        }
    }
    for place in named {
        let mut work = place.work.clone();
        let on_descriptors = work[Activity::Descriptor];
        work[Activity::Lock] += on_descriptors;
        let likeness = |all: &Work| {
            Activity::ALL.map(|it| all[it].calls.min(work[it].calls)).iter().sum::<u64>()
        };
        let phases = place.mount.as_deref().and_then(|it| mounts.get_mut(it));
        if let Some(own) = phases.and_then(|it| it.values_mut().max_by_key(|it| likeness(it))) {
            subtract(own, &work);
        }
    }
    let mut places = Vec::new();
    for (path, phases) in mounts {
        places.extend(phases.into_iter().map(|(phase, work)| Place {
            path: path.into(),
            mount: Some(path.into()),
            phase: phase.map(Into::into),
            program: likeliest_program(facts.tables, &work),
            work,
            ..Place::default()
        }));
    }
    // A folder that spans mounts has been taken from none.
    let sum = |all: &[Place]| all.iter().map(|it| it.work.ns() as f64).sum::<f64>();
    let unnamed_ns = facts.total.totals().io_ns as f64 - sum(named);
    let scale = (unnamed_ns / sum(&places).max(1.0)).clamp(0.0, 1.0);
    for spent in places.iter_mut().flat_map(|it| &mut it.work.spent) {
        spent.ns = (spent.ns as f64 * scale) as u64;
    }
    places.retain(|it| it.work.ns() > 0);
    places
}

fn work_of(all: &Counters) -> Work {
    let mut work = Work::default();
    for (op, counters) in all.iter() {
        let activity = activity_of(op);
        work[activity] += Spent { calls: counters.ops(), ns: counters.ns };
        work.errors += counters.errors;
        if [Op::Open, Op::Stat, Op::Access].iter().any(|it| op == *it) {
            let missing = counters.failures().filter(|it| it.0.is_none_or(|it| it == ENOENT));
            work.failed_lookups += missing.map(|it| it.1).sum::<u64>();
        }
        if let Some(transfers) = &counters.transfers {
            let moved = if op == Op::Read { &mut work.read } else { &mut work.written };
            moved.bytes += counters.bytes();
            for (bucket, calls) in transfers.size.iter().enumerate() {
                moved.sizes[request_size(1 << bucket)] += calls;
            }
            work.fetched_bytes += transfers.by_source[Source::Storage as usize];
            work.fetched_bytes += transfers.by_source[Source::Direct as usize];
        }
    }
    work
}

fn subtract(all: &mut Work, part: &Work) {
    fn less(all: &mut u64, part: u64) {
        *all = all.saturating_sub(part);
    }
    fn less_moved(all: &mut Moved, part: &Moved) {
        less(&mut all.bytes, part.bytes);
        all.sizes.iter_mut().zip(part.sizes).for_each(|(all, part)| less(all, part));
        less(&mut all.sequential, part.sequential);
        less(&mut all.forward, part.forward);
        less(&mut all.backward, part.backward);
    }
    for (all, part) in all.spent.iter_mut().zip(part.spent) {
        less(&mut all.calls, part.calls);
        less(&mut all.ns, part.ns);
    }
    less_moved(&mut all.read, &part.read);
    less_moved(&mut all.written, &part.written);
    less(&mut all.errors, part.errors);
    less(&mut all.failed_lookups, part.failed_lookups);
    less(&mut all.fetched_bytes, part.fetched_bytes);
    all.grave_error.take_if(|own| Some(*own) == part.grave_error);
}
