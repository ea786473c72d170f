//! Slurm: `slurm[_NODE]/uid_U/job_J/step_S` on v1, `[NODE_]slurmstepd.scope/job_J/step_S` on v2.

use super::job::Job;
use crate::identity::text::is_number;

pub fn job(names: &[&str]) -> Option<Job> {
    let mut job = match *names {
        [top, user, job, ..]
            if top == "slurm" || top.starts_with("slurm_") && user.starts_with("uid_") =>
        {
            let uid = user.strip_prefix("uid_")?.parse().ok()?;
            Job { uid: Some(uid), ..Job::new(id(job)?, 3) }
        }
        [top, job, ..] if top == "slurmstepd.scope" || top.ends_with("_slurmstepd.scope") => {
            Job::new(id(job)?, 2)
        }
        _ => return None,
    };
    if let Some(step) = names.get(job.depth).and_then(|name| name.strip_prefix("step_")) {
        job.step = step.into();
        job.depth += 1;
    }
    Some(job)
}

fn id(name: &str) -> Option<&str> {
    name.strip_prefix("job_").filter(|id| is_number(id)).or(is_sluid(name).then_some(name))
}

/// A SLUID stands for a job without telling its number. Slurm writes 13 characters after the
/// `s`, but only Slurm makes these directories, so a longer one is a job too.
pub fn is_sluid(name: &str) -> bool {
    name.strip_prefix('s').is_some_and(|rest| {
        rest.len() >= 13 && rest.bytes().all(|it| it.is_ascii_digit() || it.is_ascii_uppercase())
    })
}

/// The job's number in a process title such as `slurmstepd: [123.batch]`.
pub fn id_in_title(title: &[u8]) -> Option<String> {
    let id = title.strip_prefix(b"slurmstepd: [")?.split(|&byte| byte == b'.').next()?;
    str::from_utf8(id).ok().filter(|id| is_number(id)).map(String::from)
}

/// Whether a cgroup, by its path below the job's, runs what the job's owner submitted.
pub fn holds_tasks(path: &str) -> bool {
    !path.contains("step_extern")
        && path.split_once("/user/task_").is_some_and(|(_, task)| is_number(task))
}

/// Whether the tasks of a step are ranks. A batch script is its step's task 0, and is none.
pub fn has_ranks(step: &str) -> bool {
    !matches!(step, "batch" | "extern" | "interactive")
}

/// The task's number in its step, from the names in a cgroup's path.
pub fn task<'a>(names: impl Iterator<Item = &'a str>) -> Option<u32> {
    let mut below = names.skip_while(|name| !name.starts_with("step_"));
    below.find_map(|name| name.strip_prefix("task_")?.parse().ok())
}
