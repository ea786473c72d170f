//! PBS: `pbs_jobs.service/jobid/ID.SERVER`, `pbs_jobs.service/jobs/ID[.N]` and `pbspro/ID.SERVER`.

use super::job::{Job, is_job_number};

pub fn job(names: &[&str]) -> Option<Job> {
    match *names {
        ["pbs_jobs.service" | "pbspro.service", "jobid", name, ..] => without_server(name, 3),
        ["pbs_jobs" | "pbspro", name, ..] => without_server(name, 2),
        ["pbs_jobs.service", "jobs", name, ..] => {
            let job = without_server(name, 3)?;
            // Here the members of an array are numbered one higher than in their ids.
            match name.split_once('.').and_then(|(_, it)| it.parse::<u32>().ok()?.checked_sub(1)) {
                Some(index) => Some(Job::new(format!("{}[{index}]", job.id), 3)),
                None => Some(job),
            }
        }
        _ => None,
    }
}

fn without_server(name: &str, depth: usize) -> Option<Job> {
    name.split('.').next().filter(|id| is_job_number(id)).map(|id| Job::new(id, depth))
}
