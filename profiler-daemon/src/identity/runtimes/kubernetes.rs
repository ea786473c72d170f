//! Kubernetes pods, and their containers where the path does not tell the runtime.

use super::{
    containerd, crio, docker,
    runtime::{Container, InCgroup, Runtime, is_hex},
};
use crate::identity::stores::Stores;

pub const RUNTIME: Runtime =
    Runtime { cgroup: Some(cgroup), record: Some(record), ..Runtime::named("cri") };

fn cgroup(names: &[&str]) -> Option<InCgroup> {
    let [pod, id, ..] = *names else { return None };
    (is_hex(id, 64) && uid(pod).is_some()).then(|| InCgroup::new(id, 2))
}

fn record(stores: &Stores, id: &str) -> Option<Container> {
    [containerd::record, crio::record, docker::record].iter().find_map(|record| record(stores, id))
}

/// The innermost pod's uid, and how many directories lead to it.
pub fn pod(names: &[&str]) -> Option<(String, usize)> {
    let top = names.iter().position(|name| name.contains("kubepods"))?;
    (top..names.len()).rev().find_map(|at| Some((uid(names[at])?, at + 1)))
}

fn uid(name: &str) -> Option<String> {
    let uid = match name.split_once(".slice") {
        Some((slice, _)) => slice.rsplit_once("-pod")?.1.replace('_', "-"),
        None => name.strip_prefix("pod")?.into(),
    };
    // A static pod's has no dashes.
    is_hex(&uid.replace('-', ""), 32).then_some(uid)
}
