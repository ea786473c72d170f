//! Docker.

use serde::Deserialize;

use super::runtime::{Container, InCgroup, Runtime, id_after, is_hex};
use crate::identity::stores::Stores;

pub const RUNTIME: Runtime =
    Runtime { cgroup: Some(cgroup), record: Some(record), ..Runtime::named("docker") };

fn cgroup(names: &[&str]) -> Option<InCgroup> {
    match *names {
        ["docker", id, ..] if is_hex(id, 64) => Some(InCgroup::new(id, 2)),
        _ => Some(InCgroup::new(id_after("docker", names.first()?)?, 1)),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Record {
    name: String,
    config: Config,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Config {
    image: String,
}

pub fn record(stores: &Stores, id: &str) -> Option<Container> {
    stores.find(&stores.folders.docker, &format!("containers/{id}/config.v2.json"), |json| {
        let Record { name, config } = serde_json::from_slice(json).ok()?;
        let name = name.trim_start_matches('/').into();
        Some(Container { id: id.into(), name, image: config.image, ..Container::default() })
    })
}
