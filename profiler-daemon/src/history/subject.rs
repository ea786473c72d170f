//! What a record is of. Every workload on the node belongs to one.

use profiler_records::{names::Workload, record::Kind};

use crate::increments::RunSerial;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    Job {
        scheduler: String,
        id: String,
    },
    /// One workload that is in no job.
    Workload {
        cgroup: String,
        container: String,
    },
    Run(RunSerial),
}

impl Subject {
    pub fn of(workload: &Workload) -> Self {
        let Workload { cgroup, container, job_id, scheduler, .. } = workload;
        match job_id.is_empty() {
            false => Self::Job { scheduler: scheduler.clone(), id: job_id.clone() },
            true => Self::Workload { cgroup: cgroup.clone(), container: container.clone() },
        }
    }
}

/// Those of the workload's record.
pub fn kind_and_name(workload: &Workload) -> (Kind, &str) {
    let Workload { cgroup, container, job_id, uid, unit, .. } = workload;
    match [job_id, container, unit].map(|name| !name.is_empty()) {
        [true, ..] => (Kind::Job, job_id),
        [_, true, _] => (Kind::Container, container),
        [.., true] if uid.is_some() => (Kind::Session, unit),
        [.., true] => (Kind::Service, unit),
        _ => (Kind::Cgroup, cgroup),
    }
}
