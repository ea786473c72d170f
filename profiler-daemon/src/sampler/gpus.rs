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
        let holding = ledger.anchored().filter(|(workload, anchor)| {
            process.is_below(&workload.cgroup)
                && anchor.namespace().is_none_or(|it| Some(it) == process.namespace)
        });
        // On v1 every process is in the root of some hierarchy, so the deepest counts.
        let innermost = holding.max_by_key(|(it, anchor)| (it.cgroup.len(), anchor.namespace()));
        innermost.map_or(&unknown, |(workload, _)| workload)
    };
    let mut holders = Vec::new();
    for card in &reading.cards {
        let owners = Vec::from_iter(card.processes.iter().map(|it| (it, owner(it))));
        let distinct =
            BTreeMap::from_iter(owners.iter().map(|&(_, it)| ((&it.cgroup, &it.container), it)));
        for workload in distinct.into_values() {
            let claim = card.claim(|process| {
                owners.iter().any(|&(it, owner)| it == process && Arc::ptr_eq(owner, workload))
            });
            holders.extend(claim.map(|claim| GpuHolder {
                workload: workload.clone(),
                gpu: card.index,
                claim,
            }));
        }
    }
    Gpus { reading, holders }
}
