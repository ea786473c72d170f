//! The schema `EBPF_SAMPLER`: node-wide latency buckets, one metric per mount and bucket.
//!
//! A new shape costs an aggregator samples and a store a new file, so the shape changes as seldom
//! as it can: a mount has all its buckets at once, and keeps them until another mount needs some.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use profiler_records::{
    counts::{BUCKETS, Op},
    names::Mount,
};

use super::{settings::Settings, text};
use crate::{
    ldms::image::{Field, Place, Room, Schema, Shape},
    snapshot::MountTotals,
};

const LEADING: [(&str, Place); 3] =
    [("component_id", Place::Meta), ("job_id", Place::Data), ("app_id", Place::Data)];

pub struct Columns {
    /// The same allocation for as long as the shape is the same.
    pub schema: Arc<Schema>,
    /// In the order of the schema.
    mounts: Vec<Arc<MountTotals>>,
}

impl Columns {
    pub fn new(previous: Option<&Self>, mounts: &[Arc<MountTotals>], ops: &[Op]) -> Self {
        let counted: BTreeMap<&Mount, &Arc<MountTotals>> = mounts
            .iter()
            .filter(|totals| ops.iter().any(|&op| totals.counters.get(op).is_some()))
            .map(|totals| (&*totals.mount, totals))
            .collect();
        if let Some(previous) = previous {
            let kept = previous.mounts.iter().filter(|old| counted.contains_key(&*old.mount));
            if kept.count() == counted.len() {
                let newest = |old| Arc::clone(newest(&counted, old));
                let mounts = previous.mounts.iter().map(newest).collect();
                return Self { schema: previous.schema.clone(), mounts };
            }
        }
        let stems = stems(&counted.keys().copied().collect::<Vec<_>>());
        let buckets = stems.iter().flat_map(|stem| {
            (0..BUCKETS).map(move |bucket| (format!("fs_{stem}_bkt{bucket}"), Place::Data))
        });
        let fields = (LEADING.into_iter().map(|(name, place)| (name.to_owned(), place)))
            .chain(buckets)
            .map(|(name, place)| Field { name, place, shape: Shape::U64 });
        Self {
            schema: Arc::new(Schema::new("EBPF_SAMPLER", fields.collect())),
            mounts: counted.into_values().cloned().collect(),
        }
    }

    pub fn fill(&self, index: usize, room: Room, settings: &Settings) {
        let value = match index.checked_sub(LEADING.len()) {
            Some(index) => {
                let counters = &self.mounts[index / BUCKETS].counters;
                let ops = settings.sampler_ops.iter().filter_map(|&op| counters.get(op));
                ops.map(|op| op.latency[index % BUCKETS]).sum()
            }
            None if index == 0 => settings.component_id,
            None => 0,
        };
        room.numbers(&[value]);
    }
}

/// A mount that has left keeps its last counts.
fn newest<'a>(
    counted: &BTreeMap<&Mount, &'a Arc<MountTotals>>,
    old: &'a Arc<MountTotals>,
) -> &'a Arc<MountTotals> {
    counted.get(&*old.mount).copied().unwrap_or(old)
}

/// A different `<mnt>_<fstype>` for each mount.
fn stems(mounts: &[&Mount]) -> Vec<String> {
    /// Bounds the work that users' deep, alike mount points can cause.
    const MAX_COMPONENTS: usize = 8;

    let mut stems: Vec<String> = mounts.iter().map(|mount| stem(mount, 1)).collect();
    for components in 2..=MAX_COMPONENTS {
        let mut uses = HashMap::<String, usize>::new();
        for stem in &stems {
            *uses.entry(stem.clone()).or_default() += 1;
        }
        for (name, mount) in stems.iter_mut().zip(mounts).filter(|(name, _)| uses[*name] > 1) {
            *name = stem(mount, components);
        }
    }
    // Paths that differ only in characters that a name cannot hold are told apart by a number.
    let mut taken = HashSet::new();
    for (index, stem) in stems.iter_mut().enumerate() {
        while !taken.insert(stem.clone()) {
            *stem = format!("{}_{stem}", index + 1);
        }
    }
    stems
}

fn stem(mount: &Mount, components: usize) -> String {
    let (prefix, path) = match mount.path.strip_prefix("container:") {
        Some(path) => ("container_", path),
        // The parentheses of `(overflow)` and `(unknown)`.
        None if mount.path.starts_with('(') => ("", mount.path.trim_matches(['(', ')'])),
        None => ("", mount.path.as_str()),
    };
    let parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
    let tail = parts[parts.len().saturating_sub(components)..].join("_");
    let tail = if tail.is_empty() { "root" } else { &tail };
    let fstype = if mount.fstype.is_empty() { "none" } else { &mount.fstype };
    format!("{prefix}{}_{}", text::word(tail, 96), text::word(fstype, 32))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stems_of(mounts: &[(&str, &str)]) -> Vec<String> {
        let mounts: Vec<_> =
            mounts.iter().map(|&(path, fstype)| Mount::new(path, fstype)).collect();
        stems(&mounts.iter().collect::<Vec<_>>())
    }

    #[test]
    fn mount_is_named_by_its_last_component() {
        assert_eq!(
            stems_of(&[
                ("/", "xfs"),
                ("/global/cfs", "gpfs"),
                ("container:/", "overlay"),
                ("(overflow)", "")
            ]),
            ["root_xfs", "cfs_gpfs", "container_root_overlay", "overflow_none"]
        );
    }

    #[test]
    fn only_clashing_mounts_get_more_components() {
        assert_eq!(
            stems_of(&[
                ("/a/x/data", "nfs"),
                ("/b/x/data", "nfs"),
                ("/c/data", "nfs"),
                ("/d/data", "xfs")
            ]),
            ["a_x_data_nfs", "b_x_data_nfs", "c_data_nfs", "data_xfs"]
        );
    }

    #[test]
    fn mounts_that_no_component_tells_apart_are_numbered() {
        assert_eq!(
            stems_of(&[("/", "xfs"), ("/a b", "xfs"), ("/a,b", "xfs"), ("/root", "xfs")]),
            ["root_xfs", "a_b_xfs", "3_a_b_xfs", "4_root_xfs"]
        );
    }
}
