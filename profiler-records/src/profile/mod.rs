//! Some records, wherever they are. They are loaded one at a time.

pub mod groups;

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, bail};

use crate::{
    analysis::{Analysis, Report},
    record::{Filter, Header, Kind, Missing, Record, Summary},
    store::{self, Store},
    text::terminal::inert,
};

/// Loads the record with an id from a daemon.
pub type Fetch = Rc<dyn Fn(&str) -> anyhow::Result<Record>>;

#[derive(Clone)]
enum Place {
    File(Rc<Path>),
    Daemon(Fetch),
}

#[derive(Default)]
pub struct Profile {
    /// In the order of their starts.
    entries: Vec<(Summary, Place)>,
    pub missing: Vec<Missing>,
    /// The hosts, as they were asked for, that gave records. Their daemons may go by other names.
    pub answered: BTreeSet<String>,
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

    pub fn add_file(&mut self, path: &Path, filter: &Filter) -> Result<(), store::Error> {
        let (store, place) = (Store::open(path)?, Place::File(path.into()));
        let found = store.list(|header| filter.admits(header))?;
        if !found.is_empty() {
            self.missing.extend(store.missing()?);
            self.answered.extend(store.answered()?);
        }
        self.entries.extend(found.into_iter().map(|summary| (summary, place.clone())));
        Ok(())
    }

    /// Keeps the fullest copy of each record, and forgets that a node was missing if it is there now.
    pub fn tidy(&mut self) {
        // Two copies can have had their clocks corrected differently.
        self.entries.sort_by(|(a, _), (b, _)| {
            let order = |it: &Header| Reverse(it.end_us.saturating_sub(it.start_us));
            (&a.header.id, order(&a.header)).cmp(&(&b.header.id, order(&b.header)))
        });
        self.entries.dedup_by(|(a, _), (b, _)| a.header.id == b.header.id);
        self.entries.sort_by_key(|(summary, _)| summary.header.start_us);
        // A host list has short names, and a node may give its full one.
        let names = self.summaries().map(|summary| summary.header.node.name.as_str());
        let mut known: HashSet<_> = names
            .flat_map(|it| [it, it.split('.').next().unwrap_or(it)])
            .map(String::from)
            .chain(self.answered.iter().cloned())
            .collect();
        self.missing.retain(|lack| known.insert(lack.node.clone()));
    }

    pub fn summaries(&self) -> impl Iterator<Item = &Summary> {
        self.entries.iter().map(|(summary, _)| summary)
    }

    pub fn retain(&mut self, wanted: impl Fn(&Summary) -> bool) {
        self.entries.retain(|(summary, _)| wanted(summary));
    }

    pub fn records(&self) -> impl Iterator<Item = anyhow::Result<Record>> {
        let mut open: Option<(Rc<Path>, Store)> = None;
        self.entries.iter().map(move |(Summary { header, .. }, place)| match place {
            Place::File(path) => {
                let store = match open.take().filter(|(known, _)| known == path) {
                    Some((_, store)) => store,
                    None => Store::open(path)?,
                };
                let record = open.insert((path.clone(), store)).1.load(&header.id)?;
                record.with_context(|| format!("{} has changed meanwhile", path.display()))
            }
            Place::Daemon(fetch) => {
                let record = fetch(&header.id)?;
                record.check().context("the daemon's record does not hold together")?;
                Ok(record)
            }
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
        two_of(self.summaries().map(name))
            .or_else(|| two_of(self.summaries().filter_map(with_owner)))
    }

    pub fn report(&self) -> anyhow::Result<Report> {
        if let Some([one, other]) = self.two_jobs() {
            bail!("it holds both {one} and {other}; take one out with `iolens collect`");
        }
        let mut records = self.records();
        // A running job has gone on since it was listed.
        let first = records.next().context("it holds no record")??;
        let others = Vec::from_iter(self.summaries().skip(1).map(|summary| &summary.header));
        let mut analysis = Analysis::new(&first.header, &others, self.missing.clone());
        analysis.add(&first);
        records.try_for_each(|record| record.map(|it| analysis.add(&it)))?;
        Ok(analysis.finish())
    }
}

fn two_of(mut all: impl Iterator<Item = String>) -> Option<[String; 2]> {
    let first = all.next()?;
    Some([all.find(|other| *other != first)?, first])
}
