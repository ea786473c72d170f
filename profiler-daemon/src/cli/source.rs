//! Where records come from: a profile file, or the daemon's history.

use std::{ffi::OsStr, path::Path};

use anyhow::{Context, bail};

use super::client::{Client, escaped};
use crate::{
    analysis::{Analysis, Report},
    http::records::{JOBS, Jobs},
    profile::{Filter, Missing, Record, Summary, store::Store},
    terminal::inert,
};

/// The flags that say where the history is.
#[derive(Clone, clap::Args)]
pub struct History {
    #[command(flatten)]
    client: Client,
}

enum Holder {
    File(Store),
    Daemon(Client),
}

/// Some records, which are loaded one at a time.
pub struct Profile {
    /// In the order of their starts.
    pub summaries: Vec<Summary>,
    pub missing: Vec<Missing>,
    holder: Holder,
}

impl History {
    /// The records that the caller may see and the filter admits.
    pub fn list(&self, filter: &Filter) -> anyhow::Result<Profile> {
        let texts = [("name", &filter.names), ("user", &filter.users)];
        let times = [("since_us", filter.since_us), ("until_us", filter.until_us)];
        let texts = texts
            .iter()
            .flat_map(|(key, all)| all.iter().map(move |it| format!("{key}={}", escaped(it))));
        let times = times.iter().filter_map(|(key, time)| Some(format!("{key}={}", (*time)?)));
        let query = Vec::from_iter(texts.chain(times)).join("&");
        let Jobs { listing, .. } = self.client.get(&format!("{JOBS}?{query}"))?;
        if let Some(trouble) = listing.trouble {
            super::say(inert(trouble));
        }
        let holder = Holder::Daemon(self.client.clone());
        Ok(Profile { summaries: listing.jobs, missing: Vec::new(), holder })
    }

    /// A profile file; or else the latest job or container of this name, or the record with this id.
    pub fn find(&self, subject: &OsStr) -> anyhow::Result<Profile> {
        let path = Path::new(subject);
        let name = subject.to_string_lossy();
        // A folder is often named for its job.
        if path.exists() && !path.is_dir() || name.ends_with(".iolens") {
            return Profile::open(path);
        }
        let shown = inert(&*name);
        let list = |filter| self.list(&filter).with_context(|| format!("there is no file {shown}"));
        let mut found = list(Filter { names: vec![name.to_string()], ..Filter::default() })?;
        if found.summaries.is_empty() {
            found = list(Filter::default())?;
            found.summaries.retain(|summary| summary.header.id == name);
        }
        let Some(latest) = found.summaries.pop() else {
            bail!(
                "there is no file {shown}, and no such job or container of yours; see `iolens jobs`"
            );
        };
        if !found.summaries.is_empty() {
            super::say(format_args!(
                "this is the latest of {} records of that name; for another, give its id from \
                 `iolens jobs --format +id`",
                found.summaries.len() + 1
            ));
        }
        found.summaries = vec![latest];
        Ok(found)
    }
}

impl Profile {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let store = Store::open(path)?;
        let (summaries, missing) = (store.list(|_| true)?, store.missing()?);
        Ok(Self { summaries, missing, holder: Holder::File(store) })
    }

    pub fn records(&self) -> impl Iterator<Item = anyhow::Result<Record>> {
        self.summaries.iter().map(|Summary { header, .. }| match &self.holder {
            Holder::File(store) => {
                store.load(&header.id)?.context("a record has just been removed")
            }
            Holder::Daemon(client) => {
                let record: Record = client.get(&format!("{JOBS}/{}", escaped(&header.id)))?;
                record.check().context("the daemon's record does not hold together")?;
                Ok(record)
            }
        })
    }

    pub fn report(&self, subject: &OsStr) -> anyhow::Result<Report> {
        let shown = inert(subject.as_encoded_bytes());
        let mut records = self.records();
        // A running job has gone on since it was listed.
        let first = records.next().with_context(|| format!("{shown} holds no record"))??;
        let others = Vec::from_iter(self.summaries[1..].iter().map(|summary| &summary.header));
        if others.iter().any(|it| (it.kind, &it.name) != (first.header.kind, &first.header.name)) {
            bail!("{shown} holds several jobs, and a report is on one");
        }
        let mut analysis = Analysis::new(&first.header, &others, self.missing.clone());
        analysis.add(&first);
        records.try_for_each(|record| record.map(|it| analysis.add(&it)))?;
        Ok(analysis.finish())
    }
}
