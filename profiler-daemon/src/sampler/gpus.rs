//! Tells which workloads the processes on each card are of, for the snapshot.

use std::{collections::BTreeMap, sync::Arc};

use profiler_records::names::{UNKNOWN, Workload};

use crate::{
    gpus::{Process, Reading},
    series::Ledger,
    snapshot::{GpuHolder, Gpus},
};

pub fn describe(reading: Arc<Reading>, ledger: &Ledger) -> Gpus {
    let unknown = Arc::new(Workload::plain(UNKNOWN));
    let owner = |process: &Process| {
        let is_in_root = process.cgroups.iter().all(|it| it == "/");
        let holding = ledger.anchored().filter(|(workload, anchor)| {
            // The root would otherwise take in every cgroup that has no series.
            (is_in_root || workload.cgroup != "/")
                && process.is_below(&workload.cgroup)
                && anchor.namespace().is_none_or(|it| Some(it) == process.namespace)
        });
        let innermost = holding.max_by_key(|(it, anchor)| (it.cgroup.len(), anchor.namespace()));
        innermost.map_or(&unknown, |(workload, _)| workload)
    };
    let mut holders = Vec::new();
    for card in &reading.cards {
        let mut owned = BTreeMap::new();
        for process in &card.processes {
            let it = owner(process);
            owned.entry((&it.cgroup, &it.container)).or_insert((it, Vec::new())).1.push(process);
        }
        holders.extend(owned.into_values().map(|(workload, own)| GpuHolder {
            workload: workload.clone(),
            gpu: card.index,
            claim: card.claim(&own),
        }));
    }
    Gpus { reading, holders }
}
