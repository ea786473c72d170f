//! Finds the container that a task is in, and gives all its tasks the same name.

use std::sync::{Arc, OnceLock};

use super::{
    cgroups::Cgroup,
    lookups::{Lane, Lookup},
    memory::Memory,
    node::Node,
    process::Process,
    runtimes::{self, Container, InCgroup},
    signs::Signs,
    stores::Stores,
    text,
};
use crate::sighting::NamespaceSighting;

/// A runtime may write its record just after it makes the cgroup.
const RECORD_TRIES: u32 = 4;
const SHORT_ID: usize = 12;

#[derive(Default)]
pub struct Containers {
    /// By maker, runtime and id.
    pub by_id: Memory<(u32, String, String), Arc<Found>>,
    /// By inode: the serial of the newest namespace to have it, and the container in it.
    pub by_namespace: Memory<u32, (u64, Option<Arc<Found>>)>,
    /// The image that each label stands for in a cgroup.
    pub images: Memory<(Cgroup, String), String>,
}

pub struct Found {
    pub runtime: String,
    /// What needed no lookup.
    known: Container,
    lookup: Option<Lookup<Container>>,
    settled: OnceLock<Container>,
}

impl Containers {
    pub fn in_cgroup(&mut self, node: &Node, cgroup: &InCgroup, maker: u32) -> Arc<Found> {
        let InCgroup { runtime, container, record, .. } = cgroup;
        let Some(record) = *record else { return Found::new(runtime, container.clone(), None) };
        let found = self.by_id.entry((maker, runtime.clone(), container.id.clone()), || {
            let (root, settings, id) =
                (node.root.clone(), node.settings.clone(), container.id.clone());
            let find =
                move |_| record(&Stores::new(&root, &settings.folders, maker), &id).map(bounded);
            let lookup = node.lookups.start(Lane::User(maker), RECORD_TRIES, find);
            Found::new(runtime, container.clone(), Some(lookup))
        });
        Arc::clone(found)
    }

    /// The container whose signs this namespace has shown. `outer` is the one that the cgroup names.
    pub fn in_namespace(
        &mut self,
        node: &Node,
        seen: &NamespaceSighting,
        uid: u32,
        outer: Option<&InCgroup>,
    ) -> Option<Arc<Found>> {
        let (serial, found) = self.by_namespace.entry(seen.inode, || (seen.serial, None));
        if *serial != seen.serial {
            (*serial, *found) = (seen.serial, None);
        }
        if found.is_none() {
            let (runtime, mut known) = runtimes::by_signs(&Signs::of(seen))?;
            match outer {
                // The cgroup gives the id with more certainty, and the record gives the rest.
                Some(_) if runtime.record.is_some() => return None,
                Some(outer) if outer.runtime == runtime.name => {
                    known.id.clone_from(&outer.container.id)
                }
                _ => {}
            }
            let lookup = runtime.inspect.filter(|_| known.image.is_empty()).map(|inspect| {
                let (root, settings, known) =
                    (node.root.clone(), node.settings.clone(), known.clone());
                let (pid, namespace) = (seen.pid, Some(seen.inode));
                node.lookups.start(Lane::User(uid), 1, move |_| {
                    let stores = Stores::new(&root, &settings.folders, uid);
                    inspect(&Process { root: &root, pid, namespace }, &stores, &known).map(bounded)
                })
            });
            *found = Some(Found::new(runtime.name, known, lookup));
        }
        found.clone()
    }

    /// The `container` label. A second image of the same name in one cgroup goes by its full path.
    pub fn label(&mut self, cgroup: &Cgroup, found: &Found) -> String {
        let Container { id, name, image, .. } = found.settle();
        let short_id = id.get(..SHORT_ID).unwrap_or(id);
        let choices = [name, runtimes::base_name(image), short_id];
        let label = choices.into_iter().find(|it| !it.is_empty()).unwrap_or(&found.runtime);
        if image.is_empty()
            || self.images.entry((cgroup.clone(), label.into()), || image.clone()) == image
        {
            label.into()
        } else if image == label {
            format!("./{image}")
        } else {
            image.clone()
        }
    }
}

impl Found {
    fn new(runtime: &str, known: Container, lookup: Option<Lookup<Container>>) -> Arc<Self> {
        Arc::new(Self {
            runtime: runtime.into(),
            known: bounded(known),
            lookup,
            settled: OnceLock::new(),
        })
    }

    pub fn is_ready(&self) -> bool {
        self.settled.get().is_some() || self.lookup.as_ref().is_none_or(Lookup::is_done)
    }

    /// The first answer stands, so that a late lookup cannot split a container in two.
    pub fn settle(&self) -> &Container {
        self.settled.get_or_init(|| {
            self.lookup.as_ref().and_then(Lookup::get).unwrap_or(&self.known).clone()
        })
    }
}

fn bounded(Container { id, name, image, pod, namespace }: Container) -> Container {
    let [id, name, image, pod, namespace] =
        [id, name, image, pod, namespace].map(|it| text::bounded(it, text::MAX_NAME_BYTES));
    Container { id, name, image, pod, namespace }
}
