//! The part of a snapshot that belongs to one caller.

use std::{collections::BTreeMap, sync::Arc};

use profiler_records::counts::Counters;

use super::caller::Caller;
use crate::snapshot::{Gpus, MountTotals, Snapshot};

/// The node's totals would tell of other users' mounts and calls, so the mounts here are sums of
/// the caller's own series.
pub fn part(snapshot: &Snapshot, caller: Caller) -> Snapshot {
    let mut own = snapshot.clone();
    own.series.retain(|series| caller.may_see(series.workload.uid));
    own.probes.retain(|series| caller.may_see(series.workload.uid));
    if let Some(Gpus { reading, holders }) = &mut own.gpus {
        holders.retain(|holder| caller.may_see(holder.workload.uid));
        Arc::make_mut(reading).cards.retain(|card| holders.iter().any(|it| it.gpu == card.index));
    }
    let mut sums = BTreeMap::<_, Counters>::new();
    for series in &own.series {
        *sums.entry(Arc::clone(&series.mount)).or_default() += &series.counters;
    }
    own.mounts = sums
        .into_iter()
        .map(|(mount, counters)| Arc::new(MountTotals { mount, counters }))
        .collect();
    own
}
