//! HTCondor: `htcondor/EXECUTE_DIR_SLOT@HOST`. The path tells the slot, which stands for the job.

use super::job::Job;
use crate::identity::text::is_number;

pub fn job(names: &[&str]) -> Option<Job> {
    let ["htcondor", name, ..] = *names else { return None };
    let (_, slot) = name.split_once('@')?.0.rsplit_once("_slot")?;
    let job = Job { is_slot: true, ..Job::new(format!("slot{slot}"), 2) };
    slot.split('_').all(is_number).then_some(job)
}
