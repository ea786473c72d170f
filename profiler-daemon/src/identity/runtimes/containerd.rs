//! containerd, under Kubernetes or nerdctl.

use super::{
    oci,
    runtime::{Container, InCgroup, Runtime, id_after, is_hex},
};
use crate::identity::stores::Stores;

pub const RUNTIME: Runtime =
    Runtime { cgroup: Some(cgroup), record: Some(record), ..Runtime::named("containerd") };

fn cgroup(names: &[&str]) -> Option<InCgroup> {
    let name = names.first()?;
    // The last form comes of a systemd kubelet over a cgroupfs containerd.
    let id = id_after("cri-containerd", name)
        .or(id_after("nerdctl", name))
        .or(name.split_once(":cri-containerd:").map(|it| it.1).filter(|id| is_hex(id, 64)))?;
    Some(InCgroup::new(id, 1))
}

pub fn record(stores: &Stores, id: &str) -> Option<Container> {
    let keys = [
        "io.kubernetes.cri.container-name",
        "io.kubernetes.cri.image-name",
        "io.kubernetes.cri.sandbox-name",
        "io.kubernetes.cri.sandbox-namespace",
    ];
    ["k8s.io", "default"].iter().find_map(|namespace| {
        let file = format!("{namespace}/{id}/config.json");
        stores.find(&stores.folders.containerd, &file, |json| oci::annotated(json, id, keys))
    })
}
