//! A job as its scheduler's users know it. Its owner's processes tell this, so it never decides whose a record is.

use serde::{Deserialize, Serialize};

/// What is not known is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Submission {
    pub job_name: String,
    pub account: String,
    pub partition: String,
    pub array_job_id: String,
    pub array_task_id: Option<u32>,
    /// The id of the first component, and which one this is.
    pub het_job_id: String,
    pub het_job_offset: Option<u32>,
    /// 1 until the job is requeued.
    pub attempt: Option<u32>,
    /// Of a job whose cgroup has only a SLUID.
    pub job_number: String,
    /// Of a record that has been cut down to one step.
    pub step: String,
}

impl Submission {
    /// Takes what it lacks from another. Returns whether that was anything.
    pub fn learn(&mut self, other: &Self) -> bool {
        let mut has_learnt = false;
        for (own, more) in [
            (&mut self.job_name, &other.job_name),
            (&mut self.account, &other.account),
            (&mut self.partition, &other.partition),
            (&mut self.array_job_id, &other.array_job_id),
            (&mut self.het_job_id, &other.het_job_id),
            (&mut self.job_number, &other.job_number),
        ] {
            if own.is_empty() && !more.is_empty() {
                (*own, has_learnt) = (more.clone(), true);
            }
        }
        for (own, more) in [
            (&mut self.array_task_id, other.array_task_id),
            (&mut self.het_job_offset, other.het_job_offset),
            (&mut self.attempt, other.attempt),
        ] {
            has_learnt |= own.is_none() && more.is_some();
            *own = own.or(more);
        }
        has_learnt
    }

    /// The id of the array or the heterogeneous job that it is a part of.
    pub fn family(&self) -> Option<&str> {
        [&self.array_job_id, &self.het_job_id].into_iter().find(|it| !it.is_empty()).map(|it| &**it)
    }

    /// Such as `4711_2` or `4711+1`.
    pub fn part_id(&self) -> Option<String> {
        let task = self.array_task_id.map(|task| format!("{}_{task}", self.array_job_id));
        task.or(self.het_job_offset.map(|offset| format!("{}+{offset}", self.het_job_id)))
    }

    /// What all parts of its family have in common.
    pub fn of_family(&self) -> Self {
        let (array_task_id, het_job_offset, attempt) = (None, None, None);
        Self { array_task_id, het_job_offset, attempt, job_number: String::new(), ..self.clone() }
    }

    pub fn leave_array(&mut self) {
        (self.array_job_id, self.array_task_id) = Default::default();
    }

    pub(super) fn texts(&self) -> [&String; 7] {
        let Self {
            job_name, account, partition, array_job_id, het_job_id, job_number, step, ..
        } = self;
        [job_name, account, partition, array_job_id, het_job_id, job_number, step]
    }
}

/// The id of a whole family, if this is that of a part: `4711` of `4711_2` or `4711+1`.
pub fn family_of(id: &str) -> Option<&str> {
    let (family, part) = id.split_once(['_', '+'])?;
    [family, part].into_iter().all(is_number).then_some(family)
}

/// A job's id and its step, if the text is such as `4711.0` or `4711_2.batch`.
pub fn split_step(text: &str) -> Option<(&str, &str)> {
    let (id, step) = text.split_once('.')?;
    let is_step = is_number(step) || ["batch", "extern", "interactive"].contains(&step);
    (is_step && (is_number(id) || family_of(id).is_some())).then_some((id, step))
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
