//! Names the sets of the newest snapshot, when first asked and once for all connections.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
    time::UNIX_EPOCH,
};

use super::{
    extra,
    sampler::Columns,
    set::{Content, Set},
    settings::Settings,
    text,
};
use crate::{
    ldms::image::Sample,
    snapshot::{Snapshot, Snapshots},
};

/// The sets of one snapshot, by name.
pub type Listing = BTreeMap<Arc<str>, Set>;

/// Shared, because a reader may list on one connection and look up on another.
pub struct Catalog {
    settings: Arc<Settings>,
    snapshots: Snapshots,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What `listing` was made from.
    snapshot: Option<Arc<Snapshot>>,
    listing: Arc<Listing>,
    columns: Option<Arc<Columns>>,
    last_id: u32,
}

impl Catalog {
    pub fn new(mut settings: Settings, snapshots: Snapshots) -> Self {
        settings.host = text::word(&settings.host, 63);
        settings.sampler_ops.sort();
        settings.sampler_ops.dedup();
        Self { settings: Arc::new(settings), snapshots, state: Mutex::default() }
    }

    /// The same allocation until there is a new snapshot.
    pub fn listing(&self) -> Arc<Listing> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let snapshot = self.snapshots.borrow().clone();
        if !state.snapshot.as_ref().is_some_and(|old| Arc::ptr_eq(old, &snapshot)) {
            state.advance(snapshot, &self.settings);
        }
        state.listing.clone()
    }
}

impl State {
    fn advance(&mut self, snapshot: Arc<Snapshot>, settings: &Arc<Settings>) {
        let host = &settings.host;
        let columns = Arc::new(Columns::new(
            self.columns.as_deref(),
            &snapshot.mounts,
            &settings.sampler_ops,
        ));
        // Series ids start again with the daemon, and an aggregator must never see a name twice.
        let run = snapshot.started.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        let io = snapshot.series.iter().map(|it| (it.id, Content::Io(it.clone())));
        let probes = snapshot.probes.iter().map(|it| (it.id, Content::Probe(it.clone())));
        let series = io
            .chain(probes)
            .map(|(id, content)| (format!("{host}/iolens/{run:x}-{}", id.0), content));
        let extras = snapshot.series.iter().filter(|_| settings.extra_sets).filter_map(|it| {
            let name = format!("{host}/iolens_extra/{run:x}-{}", it.id.0);
            // A wait for a lock can end as an `fcntl`, and leave no count here. Its set stays all the same.
            (extra::is_used(it) || self.listing.contains_key(&*name))
                .then(|| (name, Content::Extra(it.clone())))
        });
        let sampler = (format!("{host}/ebpfsampler"), Content::Sampler(columns.clone()));

        let sample = Sample {
            time: snapshot.time.duration_since(UNIX_EPOCH).unwrap_or_default().into(),
            took: snapshot.took.into(),
            generation: snapshot.sequence,
        };
        let mut listing = Listing::new();
        for (name, content) in series.chain(extras).chain([sampler]) {
            let interval = snapshot.interval;
            let mut set = Set {
                id: 0,
                name: name.into(),
                content,
                sample,
                interval,
                settings: settings.clone(),
            };
            set.id = match self.listing.get(&set.name) {
                Some(old)
                    if std::ptr::eq(old.schema(), set.schema()) && old.owner() == set.owner() =>
                {
                    old.id
                }
                _ => {
                    self.last_id = self.last_id.wrapping_add(1);
                    self.last_id
                }
            };
            listing.insert(set.name.clone(), set);
        }
        self.listing = Arc::new(listing);
        self.columns = Some(columns);
        self.snapshot = Some(snapshot);
    }
}
