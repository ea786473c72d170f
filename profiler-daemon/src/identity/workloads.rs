//! Names the workload behind each origin that the kernel announces.

use std::path::{Path, PathBuf};

use super::{Hierarchies, Settings, text};
use crate::{sighting::OriginSighting, snapshot::Workload};

pub struct Workloads {
    root: PathBuf,
}

/// A workload whose name is being looked up.
pub struct Naming(String);

#[derive(Clone, Debug)]
pub struct Named {
    pub workload: Workload,
    pub anchor: Anchor,
}

/// What must exist for a workload to be alive.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Anchor(String);

impl Workloads {
    pub fn new(root: &Path, _: Settings) -> Self {
        Self { root: root.into() }
    }

    pub fn begin(&mut self, seen: OriginSighting) -> Naming {
        let directories = seen.cgroups.iter().map(|it| &it.directories).find(|it| !it.is_empty());
        let names: Vec<_> =
            directories.into_iter().flatten().map(|it| text::label(&it.name)).collect();
        Naming(format!("/{}", names.join("/")))
    }

    pub fn is_ready(&self, _: &Naming) -> bool {
        true
    }

    pub fn finish(&mut self, naming: Naming) -> Named {
        Named { workload: Workload::plain(&naming.0), anchor: Anchor(naming.0) }
    }

    pub fn survey(&mut self) -> impl FnMut(&Anchor) -> bool + use<> {
        let hierarchies = Hierarchies::find(&self.root).unwrap_or_default();
        move |anchor| hierarchies.contain(&anchor.0)
    }
}
