//! Takes in a spool of profile files.

use std::{fs, os::unix::fs::MetadataExt, path::Path};

use anyhow::{Context, Result, ensure};
use nix::unistd::geteuid;
use profiler_records::{
    profile::spool, record::Filter, store::Store as File, text::terminal::inert,
};

use crate::{
    protocol::pack,
    state::now_us,
    store::{Arrival, Outcome, Store},
};

const IN_ONE_COMMIT: usize = 256;

#[derive(Debug, Default)]
pub struct Imported {
    pub stored: usize,
    pub known: usize,
    /// Files, folders and records. Each has been logged.
    pub passed_over: usize,
}

/// Doing it again changes nothing. It fails only if the spool or the database cannot be used.
pub fn spool(store: &Store, top: &Path) -> Result<Imported> {
    let (mut done, mut batch) = (Imported::default(), Vec::new());
    for path in spool::files(top)? {
        let records = path.map_err(Into::into).and_then(|path| read(&path));
        for record in records.unwrap_or_else(|error| vec![Err(error)]) {
            match record {
                Ok(arrival) => batch.push(arrival),
                Err(error) => done.pass_over(&format!("{error:#}")),
            }
        }
        if batch.len() >= IN_ONE_COMMIT {
            done.commit(store, &mut batch)?;
        }
    }
    done.commit(store, &mut batch).map(|()| done)
}

impl Imported {
    fn pass_over(&mut self, cause: &str) {
        tracing::warn!("passing over {}", inert(cause));
        self.passed_over += 1;
    }

    fn commit(&mut self, store: &Store, batch: &mut Vec<Arrival>) -> Result<()> {
        let outcomes = store.take_in(batch, now_us())?;
        for (arrival, outcome) in batch.drain(..).zip(outcomes) {
            match outcome {
                Outcome::Stored => self.stored += 1,
                Outcome::Known => self.known += 1,
                Outcome::Refused(cause) => {
                    self.pass_over(&format!("a record of {}: {cause}", arrival.summary.header.name))
                }
            }
        }
        Ok(())
    }
}

fn read(path: &Path) -> Result<Vec<Result<Arrival>>> {
    let file = File::open(path)?;
    let (listed, writer) = (file.list(&Filter::every_kind())?, fs::symlink_metadata(path)?.uid());
    let load = |id: &str| {
        let record = file.load(id)?.context("it has changed meanwhile")?;
        // The epilog gives each file to its job's owner, who could have changed it since.
        ensure!(
            [0, geteuid().as_raw()].contains(&writer) || record.header.uid == Some(writer),
            "it belongs to uid {writer}, and holds a record of another user"
        );
        Ok(Arrival::new(&record, pack(&record)?.context("a record is too large")?, 0))
    };
    let loaded = listed
        .summaries
        .iter()
        .map(|it| load(&it.header.id).with_context(|| path.display().to_string()));
    Ok(loaded.chain(listed.damaged.into_iter().map(|it| Err(it.into()))).collect())
}
