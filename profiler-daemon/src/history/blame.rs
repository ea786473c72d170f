//! Blame on this node's history. The recorder only reads the file for it; the work is on another thread.

use std::{
    ops::Range,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use profiler_records::{
    blame::{self, Blame, Inquiry, Ledger},
    record::{Filter, Header, Kind, Micros, Mounted, Record, load::Hour, micros},
    store::{self, Store},
    text::time::local_span,
};
use tokio::{runtime::Handle, task, time::timeout};

use super::{answers::Error, handle::History, subject::kind_and_name};

/// A record is given without its setbacks rather than late.
const PATIENCE: Duration = Duration::from_secs(3);

const EFFORT: Duration = Duration::from_secs(2);

/// The last are the kinds and names of the records to leave out.
struct Pages(History, Handle, Vec<(Kind, String)>);

impl Pages {
    fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T, store::Error> + Send + 'static,
    ) -> anyhow::Result<T> {
        Ok(self.1.block_on(self.0.read(|recorder| recorder.saved_archive()?.with_store(work)))?)
    }
}

impl Ledger for Pages {
    fn mounts(&self, time: &Range<Micros>) -> anyhow::Result<Vec<Mounted>> {
        let time = time.clone();
        self.read(move |store| store.mounts_in(&time))
    }

    fn load(&self, filesystem: &str, hours: &[Micros]) -> anyhow::Result<Vec<(String, Hour)>> {
        let (filesystem, hours) = (filesystem.to_owned(), hours.to_vec());
        let mut all = self.read(move |store| store.load_on(&filesystem, &hours))?;
        let ids = Vec::from_iter(all.iter().filter(|_| !self.2.is_empty()).map(|it| it.0.clone()));
        for header in
            self.headers(&ids)?.iter().filter(|it| self.2.contains(&(it.kind, it.name.clone())))
        {
            all.retain(|it| it.0 != header.id);
        }
        Ok(all)
    }

    fn headers(&self, ids: &[String]) -> anyhow::Result<Vec<Header>> {
        let ids = ids.to_vec();
        self.read(move |store| store.headers(&ids))
    }
}

impl History {
    /// One at a time, so that it never takes more than one CPU.
    async fn consult<T: Send + 'static>(
        &self,
        without: Vec<(Kind, String)>,
        work: impl FnOnce(&dyn Ledger) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let (turn, pages) = (
            Arc::clone(&self.judge).acquire_owned().await?,
            Pages(self.clone(), Handle::current(), without),
        );
        task::spawn_blocking(move || (work(&pages), drop(turn)).0).await?
    }

    pub async fn blame(&self, inquiry: Inquiry) -> Result<Blame, Error> {
        let now_us = micros(SystemTime::now());
        let fault = |error: anyhow::Error| {
            error.downcast().unwrap_or_else(|it| Error::Unanswerable(format!("{it:#}")))
        };
        let time = inquiry.time(now_us).map_err(fault)?;
        // No record has this id. The listing brings them all up to date, and has the outages.
        let filter =
            Filter { since_us: Some(time.start), until_us: Some(time.end), ..Filter::with_id("") };
        let outages = self.list(filter).await?.outages;
        let found = self
            .consult(Vec::new(), move |ledger| inquiry.answer(ledger, now_us))
            .await
            .map_err(fault)?;
        let lacks = outages
            .iter()
            .map(|it| format!("From {}, {}.", local_span(it.start_us, it.end_us), it.cause));
        Ok(Blame { lacks: lacks.take(10).collect(), ..found })
    }

    /// Writes into a record what slow spells have cost it, as far as this node has seen.
    pub async fn add_setbacks(&self, record: &mut Record) {
        if !blame::may_have_setbacks(record) {
            return;
        }
        let (mounts, load) = (record.mounts.clone(), record.load.clone());
        let own = Record { mounts, load, ..Record::new(record.header.clone()) };
        // A run's calls are in the records around it too.
        let around =
            record.workloads.iter().filter(|_| record.header.kind == Kind::Run).map(kind_and_name);
        let (around, start) = (around.map(|it| (it.0, it.1.into())).collect(), Instant::now());
        let find =
            move |ledger: &dyn Ledger| blame::setbacks(&own, ledger, || start.elapsed() < EFFORT);
        match timeout(PATIENCE, self.consult(around, find)).await {
            Ok(Ok(found)) => record.setbacks = found,
            failure => {
                tracing::debug!("the record {} lacks its setbacks: {failure:?}", record.header.id)
            }
        }
    }
}
