//! LSF: `lsf/CLUSTER/job.ID.PID.TIME`.

use super::job::{Job, is_job_number};

pub fn job(names: &[&str]) -> Option<Job> {
    let ["lsf", _, name, ..] = *names else { return None };
    let id = name.strip_prefix("job.")?.split('.').next()?;
    is_job_number(id).then(|| Job::new(id, 3))
}
