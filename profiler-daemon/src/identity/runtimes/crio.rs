//! CRI-O.

use super::{
    oci,
    runtime::{Container, InCgroup, Runtime, id_after},
};
use crate::identity::stores::Stores;

pub const RUNTIME: Runtime =
    Runtime { cgroup: Some(cgroup), record: Some(record), ..Runtime::named("crio") };

fn cgroup(names: &[&str]) -> Option<InCgroup> {
    let name = names.first()?;
    let monitor = id_after("crio-conmon", name).map(|id| InCgroup::monitor(id, 1));
    monitor.or_else(|| Some(InCgroup::new(id_after("crio", name)?, 1)))
}

pub fn record(stores: &Stores, id: &str) -> Option<Container> {
    let keys = [
        "io.kubernetes.container.name",
        "io.kubernetes.cri-o.ImageName",
        "io.kubernetes.pod.name",
        "io.kubernetes.pod.namespace",
    ];
    let file = format!("overlay-containers/{id}/userdata/config.json");
    stores.find(&stores.folders.crio, &file, |json| oci::annotated(json, id, keys))
}
