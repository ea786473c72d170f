//! The file in which containerd and CRI-O describe a container.

use std::collections::HashMap;

use serde::Deserialize;

use super::runtime::Container;

/// From an OCI `config.json`, given the annotations for name, image, pod and namespace.
pub fn annotated(json: &[u8], id: &str, keys: [&str; 4]) -> Option<Container> {
    #[derive(Deserialize)]
    struct Spec {
        annotations: HashMap<String, String>,
    }
    let mut spec: Spec = serde_json::from_slice(json).ok()?;
    let [name, image, pod, namespace] =
        keys.map(|key| spec.annotations.remove(key).unwrap_or_default());
    Some(Container { id: id.into(), name, image, pod, namespace })
}
