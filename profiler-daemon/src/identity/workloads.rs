//! Names the workload behind each origin that the kernel announces. Nothing here blocks.

use std::{
    cell::LazyCell,
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
};

use nix::unistd::User;
use profiler_records::names::{ROOT, Workload};

use super::{
    Hierarchies, Settings,
    cgroups::{self, Cgroup, Reading},
    containers::{Containers, Found},
    jobs::{Facts, Jobs},
    lookups::{Lane, Lookup, Lookups},
    memory::Memory,
    node::Node,
    process,
    schedulers::Job,
    text,
};
use crate::sighting::OriginSighting;

/// Records and user names that go unused for twice this many surveys are forgotten.
const SURVEYS_PER_AGE: u64 = 30;

pub struct Workloads {
    node: Node,
    jobs: Jobs,
    /// The jobs of the containers that have cgroups outside them. The first answer stands.
    adopted: Memory<Cgroup, Option<Lineage>>,
    containers: Containers,
    /// Locked because a job's owner can turn up while `is_ready` is being asked.
    users: Mutex<Memory<u32, Lookup<String>>>,
    surveys: u64,
}

/// A workload whose name is being looked up.
pub struct Naming {
    reading: Reading,
    job: Option<Facts>,
    container: Option<Arc<Found>>,
    namespace: Option<(u32, u64)>,
}

/// The job that a process comes from, wherever it has moved since.
#[derive(Clone)]
pub struct Lineage(Arc<((Job, Cgroup), Facts)>);

#[derive(Clone, Debug)]
pub struct Named {
    pub workload: Workload,
    pub anchor: Anchor,
    /// The cgroup of its whole job, or empty.
    pub job_cgroup: String,
}

/// What must exist for a workload to be alive. The ranks of one workload may each have their own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Anchor {
    cgroup: Cgroup,
    /// The inode and serial, for a container that is known by its namespace.
    namespace: Option<(u32, u64)>,
}

impl Anchor {
    #[cfg(test)]
    pub fn of_cgroup(path: &str) -> Self {
        let path = path.trim_start_matches('/').into();
        Self { cgroup: Cgroup { hierarchy: 0, path }, namespace: None }
    }

    pub fn namespace(&self) -> Option<u32> {
        self.namespace.map(|(inode, _)| inode)
    }
}

impl Workloads {
    pub fn new(root: &Path, settings: Settings) -> Self {
        let hierarchies = Hierarchies::find(root).unwrap_or_default();
        if hierarchies.layout().is_none() {
            tracing::warn!(
                "no cgroup hierarchy is visible from its root, as happens in a cgroup namespace, so idle \
                 workloads will seem to have ended; run the daemon in the host's cgroup namespace, \
                 with /sys/fs/cgroup mounted"
            );
        }
        let (root, settings) = (root.into(), Arc::new(settings));
        Self {
            node: Node { root, settings, hierarchies, lookups: Lookups::default() },
            jobs: Jobs::default(),
            adopted: Memory::default(),
            containers: Containers::default(),
            users: Mutex::default(),
            surveys: 0,
        }
    }

    pub fn set_settings(&mut self, settings: Settings) {
        self.node.settings = Arc::new(settings);
    }

    /// Starts the lookups at once, since a container and its record may soon be gone.
    pub fn begin(&mut self, seen: OriginSighting) -> Naming {
        let Self { node, jobs, containers, .. } = self;
        let reading = cgroups::read(&seen.cgroups, &node.settings);
        let outer = reading.container.as_ref();
        let inner = seen.namespace.as_ref().and_then(|it| {
            let found = containers.in_namespace(node, it, seen.uid, outer.map(|it| &it.0))?;
            Some((found, (it.inode, it.serial)))
        });
        let (inner, namespace) = inner.unzip();
        let container =
            inner.or_else(|| outer.map(|(it, maker)| containers.in_cgroup(node, it, *maker)));
        let job = reading.job.as_ref().map(|(job, cgroup)| jobs.meet(node, job, cgroup, seen.uid));
        let naming = Naming { reading, job, container, namespace };
        self.user(&naming);
        naming
    }

    /// A container in a cgroup of its own belongs to the job that its first process comes from.
    pub fn adopt(&mut self, naming: &mut Naming, from: Option<Lineage>) {
        if naming.job.is_none() && naming.reading.container.is_some() {
            let known = self.adopted.entry(naming.reading.cgroup.clone(), || from).as_ref();
            (naming.reading.job, naming.job) = known.map(|it| (*it.0).clone()).unzip();
            self.user(naming);
        }
    }

    /// False while waiting could still give a better name.
    pub fn is_ready(&self, naming: &Naming) -> bool {
        self.user(naming).is_none_or(|user| user.is_done())
            && naming.job.as_ref().is_none_or(Facts::is_ready)
            && naming.container.as_deref().is_none_or(Found::is_ready)
    }

    /// The best name now.
    pub fn finish(&mut self, naming: Naming) -> Named {
        let name = |name| text::bounded(name, text::MAX_NAME_BYTES);
        let user = self.user(&naming).and_then(|user| user.get().cloned()).unwrap_or_default();
        let uid = naming.owner();
        let user = if user.is_empty() && uid == Some(0) { ROOT.into() } else { user };
        let Reading { cgroup, job, monitor, pod_uid, unit, .. } = naming.reading;
        let mut workload = Workload::plain(cgroup.label());
        let job_cgroup = job.as_ref().map(|(_, cgroup)| cgroup.label()).unwrap_or_default();
        (workload.uid, workload.user) = (uid, name(user));
        (workload.pod_uid, workload.unit) = (name(pod_uid), name(unit));
        if let Some(((job, _), facts)) = job.zip(naming.job) {
            workload.job_id = name(facts.id(&job.id));
            (workload.scheduler, workload.step) = (name(job.scheduler), name(job.step));
        }
        if let Some(found) = naming.container {
            let container = found.settle().clone();
            workload.container = self.containers.label(&cgroup, &found);
            workload.runtime.clone_from(&found.runtime);
            (workload.container_id, workload.image) = (container.id, container.image);
            (workload.pod, workload.namespace) = (container.pod, container.namespace);
        } else if let Some(monitor) = monitor {
            (workload.runtime, workload.container_id) =
                (monitor.runtime, name(monitor.container.id));
        }
        Named { workload, anchor: Anchor { cgroup, namespace: naming.namespace }, job_cgroup }
    }

    /// Forgets what has ended, and returns a test of whether an anchor is alive.
    pub fn survey(&mut self) -> impl FnMut(&Anchor) -> bool + use<> {
        // A scheduler may mount its hierarchies after the daemon starts.
        if let Ok(hierarchies) = Hierarchies::find(&self.node.root) {
            self.node.hierarchies = hierarchies;
        }
        let (root, hierarchies) = (self.node.root.clone(), self.node.hierarchies.clone());
        let namespaces = LazyCell::new(move || process::namespaces(&root));
        let mut answers = HashMap::new();
        let mut exists = move |cgroup: &Cgroup| {
            *answers.entry(cgroup.clone()).or_insert_with(|| match hierarchies.folder(cgroup) {
                Some(folder) => folder.is_dir(),
                // On pure v1, the root of v2 is mounted nowhere.
                None => cgroup.path.as_os_str().is_empty() && hierarchies.layout().is_some(),
            })
        };

        self.jobs.0.retain(&mut exists);
        self.adopted.retain(&mut exists);
        self.containers.images.retain(|(cgroup, _)| exists(cgroup));
        self.containers.by_namespace.retain(|inode| namespaces.contains(inode));
        let serials: HashMap<_, _> = self
            .containers
            .by_namespace
            .iter()
            .map(|(&inode, &(serial, _))| (inode, serial))
            .collect();
        let users = self.users.get_mut().unwrap_or_else(PoisonError::into_inner);
        // The user database may have been out of reach.
        let failed: Vec<_> = users.iter().filter(|it| it.1.has_failed()).map(|it| *it.0).collect();
        users.retain(|uid| !failed.contains(uid));
        self.surveys += 1;
        if self.surveys.is_multiple_of(SURVEYS_PER_AGE) {
            self.containers.by_id.age();
            users.age();
        }

        move |anchor| {
            exists(&anchor.cgroup)
                && anchor.namespace.is_none_or(|(inode, serial)| {
                    namespaces.contains(&inode)
                        && serials.get(&inode).is_none_or(|&newest| newest == serial)
                })
        }
    }

    /// The lookup of the owner's name, started if need be.
    fn user(&self, naming: &Naming) -> Option<Lookup<String>> {
        let uid = naming.owner()?;
        let find = move |_| Some(User::from_uid(uid.into()).ok()??.name);
        let mut users = self.users.lock().unwrap_or_else(PoisonError::into_inner);
        let user = users.entry(uid, || self.node.lookups.start(Lane::Accounts, 1, find));
        Some(user.clone())
    }
}

impl Naming {
    pub fn is_known_by_namespace(&self) -> bool {
        self.job.is_none() && self.namespace.is_some()
    }

    pub fn is_job_or_container(&self) -> bool {
        self.job.is_some() || self.container.is_some()
    }

    /// Whether podman's own processes pass through it on their way to a container's cgroup.
    pub fn is_on_the_way(&self) -> bool {
        self.reading.monitor.is_some() || self.reading.unit.starts_with("podman-")
    }

    pub fn lineage(&self) -> Option<Lineage> {
        self.reading.job.clone().zip(self.job.clone()).map(|it| Lineage(it.into()))
    }

    fn owner(&self) -> Option<u32> {
        self.job.as_ref().map_or(self.reading.uid, Facts::owner)
    }
}
