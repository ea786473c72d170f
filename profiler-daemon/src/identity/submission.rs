//! What the variables of a job's processes say of the job. Its owner can set them as they like.

use profiler_records::{names::Workload, record::Submission};

use super::{
    schedulers::slurm,
    text::{self, is_number},
};

/// Each `NAME=value` is ended by a NUL.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Variables(pub Box<[u8]>);

impl Variables {
    /// None if it is unset or empty.
    pub fn get(&self, name: &str) -> Option<&[u8]> {
        let mut all = self.0.split(|&byte| byte == 0);
        let value = all.find_map(|it| it.strip_prefix(name.as_bytes())?.strip_prefix(b"="));
        value.filter(|it| !it.is_empty())
    }

    fn text(&self, name: &str) -> String {
        self.get(name).map(text::name).unwrap_or_default()
    }

    fn number(&self, name: &str) -> Option<u32> {
        str::from_utf8(self.get(name)?).ok()?.parse().ok()
    }

    /// How often its job has been requeued.
    pub fn restarts(&self) -> u32 {
        self.number("SLURM_RESTART_COUNT").unwrap_or(0)
    }

    pub fn cluster(&self) -> String {
        self.text("SLURM_CLUSTER_NAME").to_lowercase()
    }

    /// None if they are of another job, or tell nothing.
    pub fn submission(&self, Workload { scheduler, job_id, .. }: &Workload) -> Option<Submission> {
        let names = match &**scheduler {
            "slurm" => return self.of_slurm(job_id),
            "pbs" => ["PBS_JOBNAME", "PBS_ACCOUNT", "PBS_QUEUE"],
            "lsf" => ["LSB_JOBNAME", "LSB_PROJECT_NAME", "LSB_QUEUE"],
            _ => return None,
        };
        let [job_name, account, partition] = names.map(|name| self.text(name));
        let task = job_id.strip_suffix(']').and_then(|it| it.split_once('['));
        let task = task.and_then(|(array, task)| Some((array.into(), Some(task.parse().ok()?))));
        let (array_job_id, array_task_id) = task.unwrap_or_default();
        Some(Submission {
            job_name,
            account,
            partition,
            array_job_id,
            array_task_id,
            ..Submission::default()
        })
    }

    fn of_slurm(&self, id: &str) -> Option<Submission> {
        let claimed = self.number("SLURM_JOB_ID");
        let number = if is_number(id) { id.parse().ok() } else { claimed };
        // A heterogeneous job's components have ids in a row, and inherit the first one's variables.
        let first = self.number("SLURM_JOB_ID_HET_GROUP_0");
        let offset = number.zip(first).and_then(|(own, first)| own.checked_sub(first));
        let offset = offset.filter(|&it| Some(it) < self.number("SLURM_HET_SIZE"));
        let job_name = self.text("SLURM_JOB_NAME");
        if claimed.is_some() && claimed != number && offset.is_none()
            || claimed.is_none() && job_name.is_empty() && self.get("SLURM_ARRAY_JOB_ID").is_none()
        {
            return None;
        }
        let of_component = |name: &str| {
            let own = offset.map(|it| self.text(&format!("{name}_HET_GROUP_{it}")));
            own.filter(|it| !it.is_empty()).unwrap_or_else(|| self.text(name))
        };
        let task = self.number("SLURM_ARRAY_JOB_ID").zip(self.number("SLURM_ARRAY_TASK_ID"));
        let task = task.filter(|_| offset.is_none());
        let shown = |number: Option<u32>| number.map(|it| it.to_string()).unwrap_or_default();
        Some(Submission {
            job_name,
            account: of_component("SLURM_JOB_ACCOUNT"),
            partition: of_component("SLURM_JOB_PARTITION"),
            array_job_id: shown(task.map(|it| it.0)),
            array_task_id: task.map(|it| it.1),
            het_job_id: shown(offset.and(first)),
            het_job_offset: offset,
            attempt: Some(self.restarts().saturating_add(1)),
            job_number: shown(number.filter(|_| slurm::is_sluid(id))),
            step: String::new(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn told(scheduler: &str, id: &str, variables: &str) -> String {
        let workload =
            Workload { scheduler: scheduler.into(), job_id: id.into(), ..Workload::default() };
        let variables = variables.replace("S_", "SLURM_").replace(' ', "\0");
        let Some(it) = Variables(variables.as_bytes().into()).submission(&workload) else {
            return "-".into();
        };
        let attempt = it.attempt.map(|it| it.to_string());
        let all = [
            it.part_id(),
            Some(it.job_name),
            Some(it.account),
            Some(it.partition),
            attempt,
            Some(it.job_number),
        ];
        Vec::from_iter(all.into_iter().flatten().filter(|it| !it.is_empty())).join(" ")
    }

    #[test]
    fn slurms_variables_count_only_for_the_job_that_they_are_of() {
        let het = "S_JOB_ID=20 S_HET_SIZE=2 S_JOB_ID_HET_GROUP_0=20 S_JOB_PARTITION=cpu S_JOB_PARTITION_HET_GROUP_1=gpu";
        for (id, variables, expected) in [
            ("7", "S_JOB_ID=7 S_JOB_NAME=a S_JOB_ACCOUNT=b S_JOB_PARTITION=c", "a b c 1"),
            ("7", "S_JOB_ID=7 S_ARRAY_JOB_ID=5 S_ARRAY_TASK_ID=0 S_RESTART_COUNT=2", "5_0 3"),
            ("7", "S_JOB_ID=7 S_ARRAY_JOB_ID=x S_ARRAY_TASK_ID=0", "1"),
            ("7", "S_JOB_ID=8 S_JOB_NAME=a", "-"),
            ("7", "", "-"),
            ("20", het, "20+0 cpu 1"),
            ("21", het, "20+1 gpu 1"),
            ("22", het, "-"),
            ("s5K2MRT4W9H7C0", "S_JOB_ID=7", "1 7"),
        ] {
            assert_eq!(told("slurm", id, variables), expected, "{id} {variables}");
        }
    }

    #[test]
    fn lsf_gives_what_it_has_and_not_what_slurm_left() {
        let variables = "LSB_JOBNAME=a LSB_PROJECT_NAME=b LSB_QUEUE=c S_JOB_NAME=d";
        assert_eq!(told("lsf", "12[3]", variables), "12_3 a b c");
    }
}
