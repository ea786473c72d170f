//! Sends the history's records to the site server. The history is the outbox, so nothing waits here.

mod link;
mod status;

use std::{
    collections::HashMap,
    time::{Duration, Instant, SystemTime},
};

use anyhow::Result;
use profiler_net::{log_limit::LogLimit, pauses::Pauses};
use profiler_records::{
    blame::LEAST_LOAD,
    record::{
        Micros, Record,
        load::{Demand, Hour, hour_of},
    },
    store::Unsent,
};
use tokio::{
    sync::{oneshot, watch},
    task::JoinHandle,
    time::timeout,
};

pub use self::{
    link::{Link, Settings},
    status::{Counts, Status, Statuses},
};
use crate::history::History;

/// For the last round of a daemon that stops.
const FAREWELL: Duration = Duration::from_secs(5);
/// Sessions and services are many, and nobody waits for their reports.
const BACKGROUND_INTERVALS: u32 = 8;

static LOG: LogLimit = LogLimit::new();

pub struct Sender {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

struct Rounds {
    settings: Settings,
    history: History,
    status: watch::Sender<Status>,
    /// When each running record last had its turn.
    sent: HashMap<String, Instant>,
    /// How much of each the server has, by the record's clock, and when that was sent.
    held: HashMap<String, (Micros, Instant)>,
    server: String,
    is_leaving: bool,
    /// When the server last said who it is.
    met: Option<Instant>,
}

impl Sender {
    pub fn start(settings: Settings, history: History) -> (Self, Statuses) {
        let (status, statuses) = watch::channel(Status::new(&settings.url));
        let mut rounds = Rounds {
            settings,
            history,
            status,
            sent: HashMap::new(),
            held: HashMap::new(),
            server: String::new(),
            is_leaving: false,
            met: None,
        };
        let (stop, stopped) = oneshot::channel();
        let task = tokio::spawn(async move {
            tokio::select! {
                () = rounds.repeat() => {}
                _ = stopped => {}
            }
            rounds.sent.clear();
            rounds.is_leaving = true;
            let last = async { while rounds.round().await.is_ok_and(|more| more) {} };
            // The next daemon sends what is left.
            let _ = timeout(FAREWELL, last).await;
        });
        (Self { stop, task }, statuses)
    }

    /// Sends what it still can, for a node that is about to lose its history.
    pub async fn stop(self) {
        drop(self.stop);
        // A panic has ended the process.
        let _ = self.task.await;
    }
}

impl Rounds {
    async fn repeat(&mut self) {
        let mut pauses = Pauses::default();
        self.history.next_save().await;
        loop {
            pauses.wait().await;
            let outcome = self.round().await;
            pauses.after(&outcome);
            let outcome = outcome.map_err(|error| format!("{error:#}"));
            let url = &self.settings.url;
            self.status.send_modify(|status| match (&outcome, status.trouble.take()) {
                (Ok(_), None) => {}
                (Ok(_), Some(_)) => tracing::info!("records are being sent to {url} again"),
                (Err(cause), before) => {
                    if before.as_ref() != Some(cause) {
                        LOG.warn(format_args!(
                            "cannot send to {url}, so records wait in the history: {cause}"
                        ));
                    }
                    (status.counts.failures, status.trouble) =
                        (status.counts.failures + 1, Some(cause.clone()));
                }
            });
            if outcome == Ok(false) {
                self.history.next_save().await;
            }
        }
    }

    async fn due(&mut self) -> Result<Vec<Unsent>> {
        let (mut all, backlog) = self.history.unsent().await?;
        self.status.send_modify(|it| {
            (it.counts.waiting, it.counts.dropped) = (backlog.waiting, backlog.dropped)
        });
        let interval = self.settings.interval;
        self.sent.retain(|_, then| then.elapsed() < interval);
        self.held.retain(|_, (_, then)| then.elapsed() < 2 * interval * BACKGROUND_INTERVALS);
        all.retain(|it| !it.is_running || !self.sent.contains_key(&it.id));
        Ok(all)
    }

    /// A session or service can, unless it may have had a part in a slow spell since it was last sent.
    fn can_wait(&self, record: &Record, (end_us, then): (Micros, Instant)) -> bool {
        let hours = record.load.iter().filter(|it| it.start_us >= hour_of(end_us));
        let news =
            hours.flat_map(Hour::beats).filter(|it| it.time.end > end_us).flat_map(|it| it.demands);
        let busy_seconds = |it: Demand| it.weight().max(it.wait_us.max(it.pending_us) as f64 / 1e6);
        record.header.kind.is_background()
            && record.header.running
            && !self.is_leaving
            && then.elapsed() < self.settings.interval * BACKGROUND_INTERVALS
            && news.map(busy_seconds).sum::<f64>() < LEAST_LOAD * then.elapsed().as_secs_f64()
    }

    /// Returns whether it has sent any finished record, after which there may be more.
    async fn round(&mut self) -> Result<bool> {
        // Even an idle node must hear of a server that needs its records again.
        let is_fresh = self.met.is_some_and(|it| it.elapsed() < self.settings.interval);
        if self.due().await?.is_empty() && is_fresh {
            return Ok(false);
        }
        self.met = None;
        let mut link = Link::open(&self.settings).await?;
        self.history.meet_server(link.server.clone()).await?;
        if std::mem::replace(&mut self.server, link.server.clone()) != link.server {
            self.held.clear();
        }
        let mut has_finished = false;
        for unsent in self.due().await? {
            let (record, held) = (
                self.history.to_send(unsent.id.clone()).await?,
                self.held.get(&unsent.id).copied(),
            );
            let end_us = record.as_ref().map(|it| it.header.end_us);
            let refusal = match (record, held) {
                (Some(record), Some(held)) if self.can_wait(&record, held) => {
                    self.sent.insert(unsent.id, Instant::now());
                    continue;
                }
                (Some(mut record), _) => {
                    // The server keeps the earlier hours, of which a job of weeks has many.
                    record
                        .load
                        .retain(|it| held.is_none_or(|(end_us, _)| it.start_us >= hour_of(end_us)));
                    link.send(record, unsent.ahead_us).await?
                }
                (None, _) => Some("it is damaged".into()),
            };
            match end_us.filter(|_| refusal.is_none() && unsent.is_running) {
                Some(end_us) => self.held.insert(unsent.id.clone(), (end_us, Instant::now())),
                None => self.held.remove(&unsent.id),
            };
            refusal.iter().for_each(|cause| {
                LOG.warn(format_args!("the record {} is not sent: {cause}", unsent.id))
            });
            self.status.send_modify(|Status { counts, .. }| {
                *if refusal.is_some() { &mut counts.refused } else { &mut counts.sent } += 1;
            });
            if unsent.is_running {
                self.sent.insert(unsent.id.clone(), Instant::now());
            }
            has_finished |= !unsent.is_running;
            self.history.was_sent(unsent).await?;
        }
        self.met = Some(Instant::now());
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        self.status.send_modify(|it| it.counts.last_success = now);
        Ok(has_finished)
    }
}
