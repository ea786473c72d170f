//! Some records, wherever they are. They are loaded one at a time.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::{groups, marks::JobMarks};
use crate::{
    record::{Filter, Kind, Missing, Outage, Record, Summary},
    store::{self, Fault, Store},
};

/// Loads the record with an id from a daemon or a server. The inner error is of that record alone.
pub type Fetch = Rc<dyn Fn(&str) -> anyhow::Result<Result<Record, String>>>;

#[derive(Clone)]
enum Place {
    File(Rc<Path>),
    Server(Fetch),
}

/// A record or a file that cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Damage {
    /// These two as far as they can be told.
    pub job: String,
    pub node: String,
    pub cause: String,
}

impl From<store::Error> for Damage {
    fn from(error: store::Error) -> Self {
        let (job, node) = match &error.fault {
            Fault::Record { name, node, .. } => (name.clone(), node.clone()),
            _ => Default::default(),
        };
        Self { job, node, cause: error.to_string() }
    }
}

/// What a file says of the nodes that were asked for its job.
#[derive(Clone)]
struct Asked {
    missing: Vec<Missing>,
    /// The hosts, as they were asked for, that gave records. Their daemons may go by other names.
    answered: Vec<String>,
}

#[derive(Default)]
pub struct Profile {
    /// In the order of their starts.
    entries: Vec<(Summary, Place)>,
    /// By the id of the first record of each file that has any.
    asked: HashMap<String, Vec<Asked>>,
    /// What has been passed over so far.
    pub damaged: Vec<Damage>,
    pub outages: Vec<Outage>,
    /// The files and folders of a spool that are another user's.
    pub private: usize,
}

impl Profile {
    pub fn fetched(summaries: Vec<Summary>, fetch: Fetch) -> Self {
        let place = Place::Server(fetch);
        let entries = summaries.into_iter().map(|summary| (summary, place.clone())).collect();
        let mut profile = Self { entries, ..Self::default() };
        profile.tidy();
        profile
    }

    pub fn open_all(paths: &[PathBuf], filter: &Filter) -> anyhow::Result<Self> {
        let mut profile = Self::default();
        paths.iter().try_for_each(|path| profile.add_file(path, filter))?;
        profile.tidy();
        Ok(profile)
    }

    pub(super) fn add_file(&mut self, path: &Path, filter: &Filter) -> Result<(), store::Error> {
        let (store, place) = (Store::open(path)?, Place::File(path.into()));
        let store::Listed { summaries, damaged } = store.list(filter)?;
        if let Some(first) = summaries.first() {
            let asked = Asked { missing: store.missing()?, answered: store.answered()? };
            self.asked.entry(first.header.id.clone()).or_default().push(asked);
        }
        self.damaged.extend(damaged.into_iter().map(Damage::from));
        self.entries.extend(summaries.into_iter().map(|summary| (summary, place.clone())));
        Ok(())
    }

    /// Keeps the fullest copy of each record.
    pub(super) fn tidy(&mut self) {
        // Two copies can have had their clocks corrected differently.
        let order = |Summary { header, complete, .. }: &Summary| {
            (
                !header.submission.step.is_empty(),
                Reverse(header.end_us.saturating_sub(header.start_us)),
                header.running,
                !complete,
            )
        };
        self.entries
            .sort_by(|(a, _), (b, _)| (&a.header.id, order(a)).cmp(&(&b.header.id, order(b))));
        self.entries.dedup_by(|(a, _), (b, _)| a.header.id == b.header.id);
        self.entries.sort_by(|(a, _), (b, _)| a.header.order(&b.header));
        groups::drop_inherited_claims(self.entries.iter_mut().map(|it| &mut it.0.header));
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Leaves only what this step did, and returns the steps that there are.
    pub fn keep_step(&mut self, step: &str) -> anyhow::Result<BTreeSet<String>> {
        let (mut steps, mut own) = (BTreeSet::new(), HashMap::new());
        for record in self.stored() {
            let record = record?;
            steps.extend(record.workloads.iter().map(|it| it.step.clone()));
            own.extend(record.of_step(step).map(|it| (it.header.id.clone(), it.summary())));
        }
        self.entries.retain_mut(|(it, _)| own.remove(&it.header.id).map(|own| *it = own).is_some());
        steps.remove("");
        Ok(steps)
    }

    /// One for each job, in the order of their starts.
    pub fn split(&self) -> Vec<Self> {
        let places =
            HashMap::<_, _>::from_iter(self.entries.iter().map(|it| (&it.0.header.id, it)));
        let part = |group: Vec<&Summary>| {
            let ids = || group.iter().map(|it| &it.header.id);
            Self {
                entries: ids().map(|id| places[id].clone()).collect(),
                asked: ids()
                    .filter_map(|id| Some((id.clone(), self.asked.get(id)?.clone())))
                    .collect(),
                damaged: self.damaged.clone(),
                ..Self::default()
            }
        };
        groups::by_job(self.summaries()).into_iter().map(part).collect()
    }

    pub fn summaries(&self) -> impl Iterator<Item = &Summary> {
        self.entries.iter().map(|(summary, _)| summary)
    }

    pub fn retain(&mut self, wanted: impl Fn(&Summary) -> bool) {
        self.entries.retain(|(summary, _)| wanted(summary));
    }

    /// One summary for each job, over all its nodes.
    pub fn jobs(&self) -> Vec<Summary> {
        let joined = |records: Vec<&Summary>| {
            let mut job = groups::joined(&records)?;
            job.complete &= self.lacked_by(&records).is_empty();
            Some(job)
        };
        groups::by_job(self.summaries()).into_iter().filter_map(joined).collect()
    }

    fn asked_for<'a>(&'a self, records: &[&Summary]) -> impl Iterator<Item = &'a Asked> {
        records.iter().filter_map(|it| self.asked.get(&it.header.id)).flatten()
    }

    pub fn answered(&self) -> BTreeSet<&str> {
        let all = Vec::from_iter(self.summaries());
        self.asked_for(&all).flat_map(|it| &it.answered).map(String::as_str).collect()
    }

    /// The nodes that were not reached, and those whose records were passed over.
    pub fn missing(&self) -> Vec<Missing> {
        self.lacked_by(&Vec::from_iter(self.summaries()))
    }

    fn lacked_by(&self, records: &[&Summary]) -> Vec<Missing> {
        // A host list has short names, and a node may give its full one.
        let names = records.iter().map(|summary| summary.header.node.name.as_str());
        let mut known: HashSet<_> = (names.flat_map(|it| [it, it.split('.').next().unwrap_or(it)]))
            .chain(self.asked_for(records).flat_map(|it| &it.answered).map(String::as_str))
            .collect();
        let unreached = self.asked_for(records).flat_map(|it| &it.missing);
        let unreached = unreached.filter(|lack| known.insert(&lack.node)).cloned();
        let is_own = |damage: &&Damage| {
            records.iter().any(|it| it.header.name == damage.job || it.header.kind == Kind::Run)
        };
        let passed_over = self.damaged.iter().filter(is_own);
        let passed_over =
            passed_over.map(|it| Missing { node: it.node.clone(), cause: it.cause.clone() });
        unreached.chain(passed_over).collect()
    }

    /// As [`Self::stored`], but where only one node of a job has marks, the others get those.
    pub fn records(&mut self) -> impl Iterator<Item = anyhow::Result<Record>> {
        let mut heirs = HashMap::new();
        for group in groups::by_job(self.summaries()) {
            let marked = Vec::from_iter(group.iter().filter(|it| it.marked).map(|it| &it.header));
            let Some(lead) = marked.first().map(|it| &it.node.name) else { continue };
            let others = Vec::from_iter(group.iter().filter(|it| it.header.node.name != *lead));
            if others.is_empty() || others.iter().any(|it| it.marked) {
                continue;
            }
            let is_marked =
                |it: &&(Summary, Place)| marked.iter().any(|own| own.id == it.0.header.id);
            let entries = self.entries.iter().filter(is_marked).cloned().collect();
            // What fails here does so again when its turn comes.
            let mut marks = JobMarks::default();
            Self { entries, ..Self::default() }.stored().flatten().for_each(|it| marks.add(&it));
            let marks = Rc::new(marks);
            heirs.extend(others.iter().map(|it| (it.header.id.clone(), Rc::clone(&marks))));
        }
        self.stored().map(move |record| {
            let mut record = record?;
            if let Some(marks) = heirs.get(&record.header.id).filter(|_| record.marks.is_empty()) {
                marks.apply(&mut record);
            }
            Ok(record)
        })
    }

    /// Loads them one at a time. One that cannot be read goes to `damaged`.
    pub fn stored(&mut self) -> impl Iterator<Item = anyhow::Result<Record>> {
        let mut open: Option<(Rc<Path>, Store)> = None;
        let mut load = move |id: &str, place: &Place| match place {
            Place::File(path) => {
                let store = open.take().filter(|(known, _)| known == path).map(|(_, store)| store);
                let found = (store.map_or_else(|| Store::open(path), Ok))
                    .and_then(|store| open.insert((path.clone(), store)).1.load(id));
                let changed = || format!("{} has changed meanwhile", path.display());
                Ok(found.map_err(|error| error.to_string()).and_then(|it| it.ok_or_else(changed)))
            }
            Place::Server(fetch) => fetch(id).and_then(|found| {
                let checked = found.as_ref().map_or(Ok(()), Record::check);
                checked.context("the server's record does not hold together").map(|()| found)
            }),
        };
        let damaged = &mut self.damaged;
        self.entries.iter().filter_map(move |(Summary { header, .. }, place)| {
            let mut pass_over = |cause| {
                let (job, node) = (header.name.clone(), header.node.name.clone());
                damaged.push(Damage { job, node, cause });
            };
            let as_listed = |mut record: Record| {
                let step = &header.submission.step;
                record = if step.is_empty() { record } else { record.of_step(step)? };
                record.header.submission.clone_from(&header.submission);
                Some(record)
            };
            let found = load(&header.id, place);
            found.map(|found| found.map_err(&mut pass_over).ok().and_then(as_listed)).transpose()
        })
    }
}
