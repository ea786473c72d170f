//! The cgroups that batch schedulers make for jobs.

mod flux;
mod htcondor;
mod lsf;
mod pbs;
pub mod slurm;

/// Recognises a job at the start of these directory names.
type Grammar = fn(&[&str]) -> Option<Job>;

const SCHEDULERS: [(&str, Grammar); 5] = [
    ("slurm", slurm::job),
    ("pbs", pbs::job),
    ("lsf", lsf::job),
    ("flux", flux::job),
    ("htcondor", htcondor::job),
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Job {
    pub scheduler: String,
    pub id: String,
    pub step: String,
    pub uid: Option<u32>,
    /// How many directories lead to the job's own.
    pub job_depth: usize,
    /// How many lead to the step's, or to the job's if there is no step.
    pub depth: usize,
    /// The directory serves one job after another, so its owner may change.
    pub is_slot: bool,
}

impl Job {
    fn new(id: impl Into<String>, depth: usize) -> Self {
        Self { id: id.into(), job_depth: depth, depth, ..Self::default() }
    }
}

pub fn innermost(names: &[&str]) -> Option<Job> {
    (0..names.len()).rev().find_map(|at| {
        SCHEDULERS.iter().find_map(|&(scheduler, grammar)| {
            let job = grammar(&names[at..])?;
            let (job_depth, depth) = (at + job.job_depth, at + job.depth);
            Some(Job { scheduler: scheduler.into(), job_depth, depth, ..job })
        })
    })
}

/// `12`, or `12[3]` for a member of an array.
fn is_job_number(id: &str) -> bool {
    use super::text::is_number;
    match id.strip_suffix(']').and_then(|id| id.split_once('[')) {
        Some((array, index)) => is_number(array) && is_number(index),
        None => is_number(id),
    }
}
