//! A sample with the minutes before it. Every caller may ask for that, so all share one reading of
//! the history, and a pause follows each.

use std::{
    collections::BTreeMap,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use profiler_records::{
    names::{Mount, Workload},
    record::{Micros, micros},
};
use serde::Serialize;
use tokio::{
    sync::{Mutex, oneshot},
    time::{sleep, timeout},
};

use super::{api::AllSeries, caller::Caller, own};
use crate::{
    history::{History, Recent},
    snapshot::{Snapshot, Snapshots},
};

/// After this the page begins without the history, whose disk may hang.
const PATIENCE: Duration = Duration::from_secs(5);
/// A reading is shared for this many times as long as it took, within these bounds.
const SHARED_FACTOR: u32 = 20;
const SHARED: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(15)];
/// A node with more series gets longer steps.
const FEW_SERIES: usize = 64;
const STEPS: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(5)];

pub struct Readings {
    history: Option<History>,
    snapshots: Snapshots,
    last: Arc<Mutex<Option<Arc<Reading>>>>,
}

/// It has its own snapshot, from which a client goes on without missing a call or counting one twice.
pub struct Reading {
    pub snapshot: Arc<Snapshot>,
    recent: Recent,
}

impl Readings {
    pub fn new(history: Option<History>, snapshots: Snapshots) -> Self {
        Self { history, snapshots, last: Arc::default() }
    }

    /// None while the daemon stops.
    pub async fn get(&self) -> Option<Arc<Reading>> {
        let mut last = Arc::clone(&self.last).lock_owned().await;
        if last.is_some() {
            return last.clone();
        }
        let (history, snapshot) = (self.history.clone(), Arc::clone(&self.snapshots.borrow()));
        let ((reply, answer), place) = (oneshot::channel(), Arc::clone(&self.last));
        // The lock moves along, so a client that hangs up does not let a second reading start.
        tokio::spawn(async move {
            let began = Instant::now();
            let recent = read(history, &snapshot).await.unwrap_or_default();
            let _ = reply.send(Arc::clone(last.insert(Reading { snapshot, recent }.into())));
            drop(last);
            sleep((SHARED_FACTOR * began.elapsed()).clamp(SHARED[0], SHARED[1])).await;
            *place.lock().await = None;
        });
        answer.await.ok()
    }
}

async fn read(history: Option<History>, snapshot: &Snapshot) -> Option<Recent> {
    let (history, step) = (history?, STEPS[usize::from(snapshot.series.len() > FEW_SERIES)]);
    let recent = history.recent(micros(snapshot.time), snapshot.interval, step);
    timeout(PATIENCE, recent).await.ok()?.ok()
}

/// The document at [`super::api::RECENT`].
#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    now: AllSeries<'a>,
    step: f64,
    steps: i64,
    gaps: Vec<Gap>,
    earlier: Vec<Earlier<'a>>,
}

#[derive(Serialize)]
struct Gap {
    start: f64,
    end: f64,
    restart: bool,
}

#[derive(Serialize)]
struct Earlier<'a> {
    workload: &'a Workload,
    mount: &'a Mount,
    ended: bool,
    counts: &'a BTreeMap<&'static str, BTreeMap<i64, [u64; 3]>>,
    left_stuck: BTreeMap<&'static str, f64>,
}

impl Reading {
    /// With `only`, the workloads of that caller alone.
    pub fn write(&self, only: Option<Caller>, out: impl io::Write) -> io::Result<()> {
        let Self { snapshot, recent } = self;
        let own = only.map(|caller| own::part(snapshot, caller));
        let time = |age_us: Micros| (micros(snapshot.time) - age_us) as f64 / 1e6;
        let gaps = recent.gaps.iter().map(|it| Gap {
            start: time(it.start_us),
            end: time(it.end_us),
            restart: it.is_restart,
        });
        let rows =
            recent.rows.iter().filter(|row| only.is_none_or(|it| it.may_see(row.workload.uid)));
        let earlier = rows.map(|row| Earlier {
            workload: &row.workload,
            mount: &row.mount,
            ended: row.has_ended,
            counts: &row.cells,
            left_stuck: row.left_stuck.iter().map(|(&it, &ns)| (it, ns as f64 / 1e9)).collect(),
        });
        let document = Document {
            now: AllSeries::of(own.as_ref().unwrap_or(snapshot)),
            step: recent.step_us as f64 / 1e6,
            steps: recent.steps,
            gaps: gaps.collect(),
            earlier: earlier.collect(),
        };
        Ok(serde_json::to_writer(out, &document)?)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tokio::sync::watch;

    use super::*;
    use crate::history::RecentRow;

    fn sample(sequence: u64) -> Arc<Snapshot> {
        Arc::new(Snapshot { sequence, ..Snapshot::empty(Duration::from_secs(1)) })
    }

    #[tokio::test]
    async fn callers_share_a_reading_until_it_is_dropped() {
        let (sampler, snapshots) = watch::channel(sample(1));
        let readings = Readings::new(None, snapshots);
        let (first, second) = tokio::join!(readings.get(), readings.get());
        assert!(Arc::ptr_eq(&first.unwrap(), &second.unwrap()));
        sampler.send_replace(sample(2));
        while readings.get().await.unwrap().snapshot.sequence == 1 {
            sleep(Duration::from_millis(50)).await;
        }
    }

    #[test]
    fn a_confined_user_gets_only_their_own_workloads() {
        let row = |uid| RecentRow {
            workload: Workload { uid, ..Workload::default() },
            mount: Mount::new("/a", "ext4"),
            has_ended: false,
            cells: BTreeMap::new(),
            left_stuck: BTreeMap::new(),
        };
        let recent = Recent { rows: [Some(7), Some(8), None].map(row).into(), ..Recent::default() };
        let reading = Reading { snapshot: sample(1), recent };
        let owners = |only| {
            let mut bytes = Vec::new();
            reading.write(only, &mut bytes).unwrap();
            let document: Value = serde_json::from_slice(&bytes).unwrap();
            let rows = document["earlier"].as_array().unwrap().iter();
            Value::from_iter(rows.map(|it| it["workload"]["uid"].clone()))
        };
        assert_eq!(owners(None), json!([7, 8, null]));
        assert_eq!(owners(Some(Caller::User(7))), json!([7]));
    }
}
