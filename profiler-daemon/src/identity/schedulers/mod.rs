//! The cgroups that batch schedulers make for jobs.

mod flux;
mod htcondor;
mod job;
mod lsf;
mod pbs;
pub mod slurm;

pub use self::job::Job;

/// Recognises a job at the start of these directory names.
type Grammar = fn(&[&str]) -> Option<Job>;

const SCHEDULERS: [(&str, Grammar); 5] = [
    ("slurm", slurm::job),
    ("pbs", pbs::job),
    ("lsf", lsf::job),
    ("flux", flux::job),
    ("htcondor", htcondor::job),
];

pub fn innermost(names: &[&str]) -> Option<Job> {
    (0..names.len()).rev().find_map(|at| {
        SCHEDULERS.iter().find_map(|&(scheduler, grammar)| {
            let job = grammar(&names[at..])?;
            let (job_depth, depth) = (at + job.job_depth, at + job.depth);
            Some(Job { scheduler: scheduler.into(), job_depth, depth, ..job })
        })
    })
}
