//! Some records, wherever they are. They are loaded one at a time.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap, HashSet},
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};

use super::groups;
use crate::{
    analysis::{Analysis, Report},
    record::{Filter, Kind, Missing, Outage, Record, Summary},
    store::{self, Fault, Store},
    text::terminal::inert,
};

/// Loads the record with an id from a daemon. The inner error is of that record alone.
pub type Fetch = Rc<dyn Fn(&str) -> anyhow::Result<Result<Record, String>>>;

#[derive(Clone)]
enum Place {
    File(Rc<Path>),
    Daemon(Fetch),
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
}

impl Profile {
    pub fn at_daemon(summaries: Vec<Summary>, fetch: Fetch) -> Self {
        let place = Place::Daemon(fetch);
        let entries = summaries.into_iter().map(|summary| (summary, place.clone())).collect();
        Self { entries, ..Self::default() }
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
            (Reverse(header.end_us.saturating_sub(header.start_us)), header.running, !complete)
        };
        self.entries
            .sort_by(|(a, _), (b, _)| (&a.header.id, order(a)).cmp(&(&b.header.id, order(b))));
        self.entries.dedup_by(|(a, _), (b, _)| a.header.id == b.header.id);
        self.entries.sort_by_key(|(summary, _)| summary.header.start_us);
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

    /// Loads them one at a time. One that cannot be read goes to `damaged`.
    pub fn records(&mut self) -> impl Iterator<Item = anyhow::Result<Record>> {
        let mut open: Option<(Rc<Path>, Store)> = None;
        let mut load = move |id: &str, place: &Place| match place {
            Place::File(path) => {
                let store = open.take().filter(|(known, _)| known == path).map(|(_, store)| store);
                let found = (store.map_or_else(|| Store::open(path), Ok))
                    .and_then(|store| open.insert((path.clone(), store)).1.load(id));
                let changed = || format!("{} has changed meanwhile", path.display());
                Ok(found.map_err(|error| error.to_string()).and_then(|it| it.ok_or_else(changed)))
            }
            Place::Daemon(fetch) => fetch(id).and_then(|found| {
                let checked = found.as_ref().map_or(Ok(()), Record::check);
                checked.context("the daemon's record does not hold together").map(|()| found)
            }),
        };
        let damaged = &mut self.damaged;
        self.entries.iter().filter_map(move |(Summary { header, .. }, place)| {
            let mut pass_over = |cause| {
                let (job, node) = (header.name.clone(), header.node.name.clone());
                damaged.push(Damage { job, node, cause });
            };
            load(&header.id, place).map(|found| found.map_err(&mut pass_over).ok()).transpose()
        })
    }

    /// Two of them, if its records are of more than one job. The tasks of one may run different programs.
    pub fn two_jobs(&self) -> Option<[String; 2]> {
        let name = |Summary { header, .. }: &Summary| match header.kind {
            Kind::Run => "a run".into(),
            kind => format!("{} {}", kind.name(), inert(&header.name)),
        };
        let with_owner = |it: &Summary| {
            let uid = it.header.settled_owner().filter(|_| it.header.kind == Kind::Job)?;
            Some(format!("{} of user {uid}", name(it)))
        };
        let with_cluster = |it: &Summary| {
            let cluster = Some(&it.header.node.cluster).filter(|cluster| !cluster.is_empty())?;
            (it.header.kind == Kind::Job).then(|| format!("{} on {}", name(it), inert(cluster)))
        };
        two_of(self.summaries().map(name))
            .or_else(|| two_of(self.summaries().filter_map(with_cluster)))
            .or_else(|| two_of(self.summaries().filter_map(with_owner)))
    }

    pub fn report(&mut self) -> anyhow::Result<Report> {
        if let Some([one, other]) = self.two_jobs() {
            bail!("it holds both {one} and {other}; take one out with `iolens collect`");
        }
        let mut headers = Vec::from_iter(self.summaries().map(|summary| summary.header.clone()));
        let mut records = self.records();
        let Some(first) = records.next().transpose()? else {
            drop(records);
            bail!(self.damaged.pop().map_or("it holds no record".into(), |it| inert(it.cause)));
        };
        // A running job has gone on since it was listed.
        headers.retain(|header| header.id != first.header.id);
        let mut analysis = Analysis::new(&first.header, &Vec::from_iter(&headers));
        analysis.add(&first);
        records.try_for_each(|record| record.map(|it| analysis.add(&it)))?;
        drop(records);
        Ok(analysis.finish(self.missing()))
    }
}

fn two_of(mut all: impl Iterator<Item = String>) -> Option<[String; 2]> {
    let first = all.next()?;
    Some([all.find(|other| *other != first)?, first])
}
