//! Fetches one job's record from many nodes at once.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::ProgressBar;
use profiler_net::client::{escaped, with_query};
use profiler_records::{
    profile::{clock, latest},
    record::{Filter, Header, Kind, Micros, Missing, Record, Summary},
    store::Store,
};
use tokio::{runtime, task::JoinSet, time::timeout};

use super::remote::{Remote, Timed};
use crate::http::records::{JOBS, Jobs};

/// An exchange that took longer tells too little of the node's clock, and is tried again.
const GOOD_ROUND_TRIP_US: Micros = 50_000;
const CLOCK_TRIES: usize = 3;

pub struct Fetch {
    pub remote: Remote,
    /// It names the job.
    pub filter: Filter,
    pub step: Option<String>,
    pub at_once: usize,
    pub patience: Duration,
}

impl Fetch {
    /// Adds each host's record to the store as it comes, and returns the hosts that gave none.
    pub fn into_store(self, hosts: Vec<String>, store: &Store) -> Result<Vec<Missing>> {
        let runtime =
            runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let progress = ProgressBar::new(hosts.len() as u64);
        let (own, mut hosts) = (Arc::new(self), hosts.into_iter());
        let (mut fetches, mut missing, mut names) = (JoinSet::new(), Vec::new(), Names::default());
        loop {
            for host in hosts.by_ref().take(own.at_once - fetches.len()) {
                let own = Arc::clone(&own);
                let fetch = async move {
                    let silent =
                        || anyhow!("no answer in {}", humantime::format_duration(own.patience));
                    (
                        timeout(own.patience, own.records(&host))
                            .await
                            .unwrap_or_else(|_| Err(silent())),
                        host,
                    )
                };
                fetches.spawn_on(fetch, runtime.handle());
            }
            let Some(outcome) = runtime.block_on(fetches.join_next()) else { break };
            match outcome? {
                (Ok(records), host) => {
                    for mut record in records {
                        if names.is_new(&mut record.header, &host) {
                            store.add(&record)?;
                        }
                    }
                }
                (Err(error), node) => missing.push(Missing { node, cause: format!("{error:#}") }),
            }
            progress.inc(1);
        }
        progress.finish_and_clear();
        // A name's lookup that hangs holds one of its threads.
        runtime.shutdown_background();
        missing.extend(keep_latest_job(store, &own.filter.names[0], &names.ids)?);
        Ok(missing)
    }

    async fn records(&self, host: &str) -> Result<Vec<Record>> {
        let route = with_query(JOBS, &self.filter.pairs());
        let round_trip = |it: &Timed<Jobs>| it.answered_us - it.asked_us;
        let mut best: Timed<Jobs> = self.remote.get(host, &route).await?;
        for _ in 1..CLOCK_TRIES {
            if round_trip(&best) > GOOD_ROUND_TRIP_US {
                best = std::cmp::min_by_key(best, self.remote.get(host, &route).await?, round_trip);
            }
        }
        let listing = &best.answer.listing;
        let trouble = listing.trouble.as_ref().map(|it| format!("; {it}")).unwrap_or_default();
        if let Some(damage) = listing.damaged.first() {
            bail!("{}", damage.cause);
        }
        let own = latest(
            listing.jobs.iter().filter(|it| it.header.kind == Kind::Job),
            &self.filter.names[0],
        );
        ensure!(!own.is_empty(), "it has no such job of yours{trouble}");
        let mut records = Vec::new();
        for summary in own {
            let route = format!("{JOBS}/{}", escaped(&summary.header.id));
            let mut record: Record = self.remote.get(host, &route).await?.answer;
            clock::correct(
                &mut record,
                clock::offset(best.asked_us, best.answer.time_us, best.answered_us),
            );
            record.check().context("its record does not hold together")?;
            match &self.step {
                Some(step) => records.extend(record.of_step(step)),
                None => records.push(record),
            }
        }
        Ok(records)
    }
}

/// A node that had no part in the job may remember an earlier one with its id. Returns those nodes,
/// and notes the others. `hosts` has the host of each record's id.
fn keep_latest_job(
    store: &Store,
    id: &str,
    hosts: &HashMap<String, String>,
) -> Result<Vec<Missing>> {
    let all = store.list(&Filter::default())?.summaries;
    let own = HashSet::<_>::from_iter(latest(all.iter(), id).into_iter().map(|it| &it.header.id));
    let mut earlier = BTreeSet::new();
    for Summary { header, .. } in &all {
        if own.contains(&header.id) {
            store.add_answered(&hosts[&header.id])?;
        } else {
            store.remove(&header.id)?;
            earlier.insert(hosts[&header.id].clone());
        }
    }
    let answered = store.answered()?;
    earlier.retain(|host| !answered.contains(host));
    let missing = |node| Missing { node, cause: "it has only an earlier job of that id".into() };
    Ok(earlier.into_iter().map(missing).collect())
}

#[derive(Default)]
struct Names {
    /// The host that gave each record.
    ids: HashMap<String, String>,
    /// The host that first gave each node's name.
    hosts: HashMap<String, String>,
}

impl Names {
    /// One node may be listed under two addresses. Of two daemons that give one name, the second goes by its address too.
    fn is_new(&mut self, header: &mut Header, host: &str) -> bool {
        if self.hosts.entry(header.node.name.clone()).or_insert_with(|| host.into()) != host {
            header.node.name = format!("{}@{host}", header.node.name);
        }
        self.ids.insert(header.id.clone(), host.into()).is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_with_another_users_earlier_job_of_the_id_is_missing() {
        let folder = tempfile::tempdir().unwrap();
        let file =
            profiler_records::store::NewFile::create(&folder.path().join("job"), 0o600).unwrap();
        for (node, uid) in [("a", 1), ("b", 2), ("c", 2)] {
            let mut record = Record::of_job("7", node);
            record.header.uid = Some(uid);
            record.header.start_us -= Micros::from(uid == 1);
            file.store.add(&record).unwrap();
        }
        let hosts = ["a", "b", "c"].map(|node| (format!("7@{node}"), format!("{node}:1")));
        let missing = keep_latest_job(&file.store, "7", &hosts.into()).unwrap();
        assert_eq!(file.store.answered().unwrap(), ["b:1", "c:1"]);
        assert_eq!(Vec::from_iter(missing.iter().map(|it| &it.node)), ["a:1"]);
        assert_eq!(file.store.list(&Filter::default()).unwrap().summaries.len(), 2);
    }
}
