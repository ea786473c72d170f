//! Hands each sample to its two readers: the series table, and the recorder.

use std::{sync::Arc, time::SystemTime};

use tokio::sync::watch;

use super::{gpus, settings::Tuning};
use crate::{
    increments::{self, Sample},
    series::Ledger,
    snapshot::Snapshot,
    uptime::Uptime,
};

pub struct Readers {
    pub ledger: Ledger,
    publish: watch::Sender<Arc<Snapshot>>,
    started: (SystemTime, Uptime),
    recorder: increments::Sender,
    /// From when the recorder has had no samples, if it has missed some.
    unrecorded: Option<Uptime>,
}

impl Readers {
    pub fn new(
        tuning: &Tuning,
        publish: watch::Sender<Arc<Snapshot>>,
        recorder: increments::Sender,
    ) -> Self {
        let ledger = Ledger::new(tuning.max_series, tuning.keep_finished);
        let started = (SystemTime::now(), Uptime::now());
        Self { ledger, publish, started, recorder, unrecorded: Some(started.1) }
    }

    /// Whether the next sample must tell what was at work before it.
    pub fn want_elders(&self) -> bool {
        self.unrecorded.is_some() && self.recorder.has_room()
    }

    /// With a tick, `describe` adds to the new snapshot what is not in the series table.
    pub fn hand_out(&mut self, mut sample: Sample, describe: impl FnOnce(&mut Snapshot)) {
        self.publish.send_if_modified(|newest| {
            if !sample.is_tick {
                self.ledger.add(&sample);
                return false;
            }
            // Unless a client is reading it, no series has to be copied once the old snapshot is gone.
            let sequence = newest.sequence + 1;
            *newest = Snapshot::empty(sample.interval).into();
            self.ledger.add(&sample);
            let snapshot = Arc::make_mut(newest);
            (snapshot.sequence, snapshot.attach) = (sequence, sample.attach);
            (snapshot.started, snapshot.time) = (self.started.0, sample.time);
            snapshot.elapsed = sample.end - self.started.1;
            snapshot.series = self.ledger.all_series();
            snapshot.ended = self.ledger.ended();
            snapshot.mounts = self.ledger.all_mounts();
            snapshot.probes = self.ledger.all_probe_series();
            snapshot.tables = self.ledger.tables().into();
            snapshot.gpus =
                sample.gpus.last().map(|it| gpus::describe(it.reading.clone(), &self.ledger));
            describe(snapshot);
            true
        });

        match (self.unrecorded, sample.elders.is_some()) {
            (Some(_), false) => return,
            (Some(since), true) => sample.start = since,
            // It was taken before an earlier one had brought the recorder back.
            (None, true) => sample.elders = None,
            (None, false) => {}
        }
        sample.probes = Vec::new();
        let start = sample.start;
        self.unrecorded = (!self.recorder.offer(sample)).then_some(start);
    }
}
