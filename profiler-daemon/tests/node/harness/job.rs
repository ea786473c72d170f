//! A job's cgroups, as Slurm makes them, without Slurm.

use super::Cgroup;

/// It must be dropped before its parent.
pub struct Job {
    pub step: Cgroup,
    _above: [Cgroup; 3],
}

impl Job {
    pub fn new(parent: &Cgroup, id: u32, owner: u32) -> Self {
        let top = parent.child(&format!("slurm_{id}"));
        let user = top.child(&format!("uid_{owner}"));
        let job = user.child(&format!("job_{id}"));
        Self { step: job.child("step_0"), _above: [job, user, top] }
    }
}
