//! A job as its cgroup path shows it.

use crate::identity::text::is_number;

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
    pub(super) fn new(id: impl Into<String>, depth: usize) -> Self {
        Self { id: id.into(), job_depth: depth, depth, ..Self::default() }
    }
}

/// `12`, or `12[3]` for a member of an array.
pub fn is_job_number(id: &str) -> bool {
    match id.strip_suffix(']').and_then(|id| id.split_once('[')) {
        Some((array, index)) => is_number(array) && is_number(index),
        None => is_number(id),
    }
}
