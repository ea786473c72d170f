//! Which records are of one job.

use std::collections::{HashMap, HashSet};

use crate::record::{Header, Kind, Micros, Summary};

/// After this long without a record, an id is taken to be another job's.
pub const LONGEST_PAUSE_US: Micros = 86_400_000_000;

/// Groups records, which must be in the order of their starts. A job has one on each node, and
/// more where it left a node for a while between two steps. Each attempt of a requeued job is a job.
pub fn by_job<'a>(summaries: impl Iterator<Item = &'a Summary>) -> Vec<Vec<&'a Summary>> {
    let mut all = Vec::<Vec<_>>::new();
    let mut known = HashMap::<_, Vec<Known>>::new();
    let summaries = Vec::from_iter(summaries);
    // Only some of its nodes may have learnt the number behind a SLUID.
    let numbered = summaries.iter().map(|it| &it.header).filter(|it| it.number() != it.name);
    let numbers = HashMap::<_, _>::from_iter(numbered.map(|it| (&it.name, it.number())));
    for summary in summaries {
        let header = &summary.header;
        if header.kind != Kind::Job {
            all.push(vec![summary]);
            continue;
        }
        let jobs =
            known.entry(numbers.get(&header.name).copied().unwrap_or(&header.name)).or_default();
        let own = Known::of(header, all.len());
        if let Some(job) = jobs.iter_mut().rfind(|job| job.may_have(header)) {
            job.absorb(&own);
            all[job.at].push(summary);
        } else {
            jobs.push(own);
            all.push(vec![summary]);
        }
    }
    all
}

/// One of the jobs that have had an id.
pub struct Known<'a> {
    /// A node that ran only the scheduler's own processes has seen no owner, or root.
    owner: Option<u32>,
    cluster: Option<&'a str>,
    attempt: Option<u32>,
    span: [Micros; 2],
    at: usize,
}

impl<'a> Known<'a> {
    pub fn of(header: &'a Header, at: usize) -> Self {
        Self {
            owner: header.settled_owner(),
            cluster: Some(header.node.cluster.as_str()).filter(|name| !name.is_empty()),
            attempt: header.submission.attempt,
            span: [header.start_us, header.end_us],
            at,
        }
    }

    /// Whether a record with its id can be one of its own.
    pub fn may_have(&self, header: &Header) -> bool {
        let other = Known::of(header, 0);
        let pause_us = self.span[0].max(other.span[0]) - self.span[1].min(other.span[1]);
        may_agree(self.owner, other.owner)
            && may_agree(self.cluster, other.cluster)
            && may_agree(self.attempt, other.attempt)
            && pause_us <= LONGEST_PAUSE_US
    }

    fn absorb(&mut self, later: &Self) {
        (self.owner, self.cluster) = (self.owner.or(later.owner), self.cluster.or(later.cluster));
        self.attempt = self.attempt.or(later.attempt);
        self.span[1] = self.span[1].max(later.span[1]);
    }
}

fn may_agree<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}

/// A job that an array's task submits inherits the task's variables. Its own number is the higher.
pub fn drop_inherited_claims<'a>(all: impl Iterator<Item = &'a mut Header>) {
    let mut tasks = HashMap::<_, Vec<_>>::new();
    for header in all.filter(|it| it.submission.array_task_id.is_some()) {
        let task = (header.uid, header.node.cluster.clone(), header.submission.part_id());
        tasks.entry(task).or_default().push(header);
    }
    for claims in tasks.into_values() {
        let number = |it: &Header| it.number().parse::<u64>().ok();
        let least = claims.iter().filter_map(|it| number(it)).min();
        let others = claims.into_iter().filter(|it| number(it) > least);
        others.for_each(|it| it.submission.leave_array());
    }
}

/// A job over all its nodes. What is of one node is that of the first.
pub fn joined(records: &[&Summary]) -> Option<Summary> {
    let mut all = Summary::clone(records.first()?);
    let mut nodes = HashSet::from([&records[0].header.node.name]);
    for Summary { header, totals, complete, marked } in &records[1..] {
        if nodes.insert(&header.node.name) {
            all.header.node.name.extend([",", &header.node.name]);
        }
        all.header.learn_from(header);
        all.header.running |= header.running;
        all.header.memory_measure = all.header.memory_measure.and(header.memory_measure);
        all.totals += totals;
        all.complete &= complete;
        all.marked |= marked;
    }
    Some(all)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Record, testing::START};

    #[test]
    fn a_job_has_its_late_nodes_and_later_steps_and_not_a_reuse_of_its_id() {
        let at = |(job, node, hours): (&str, &str, Micros)| {
            let mut summary = Record::of_job(job, node).summary();
            let start_us = START + hours * 3_600_000_000;
            (summary.header.start_us, summary.header.end_us) = (start_us, start_us + 5);
            summary
        };
        let mut all = [
            ("1", "a", 0),
            ("2", "a", 1),
            ("1", "b", 2),
            ("1", "a", 3),
            ("1", "a", 30),
            ("1", "a", 31),
        ]
        .map(at);
        all[5].header.kind = Kind::Container;

        let groups = by_job(all.iter());
        assert_eq!(Vec::from_iter(groups.iter().map(Vec::len)), [3, 1, 1, 1]);
    }

    #[test]
    fn a_node_that_saw_no_owner_belongs_to_the_job_and_another_owner_does_not() {
        let all = [None, Some(7), Some(0), None, Some(7), Some(8)].map(|uid| {
            let mut summary = Record::of_job("1", "a").summary();
            summary.header.uid = uid;
            summary
        });
        assert_eq!(Vec::from_iter(by_job(all.iter()).iter().map(Vec::len)), [5, 1]);
    }

    #[test]
    fn two_clusters_can_have_a_job_of_one_id_at_once() {
        let all = ["east", "west", "east", ""].map(|cluster| {
            let mut summary = Record::of_job("1", "a").summary();
            summary.header.node.cluster = cluster.into();
            summary
        });
        assert_eq!(Vec::from_iter(by_job(all.iter()).iter().map(Vec::len)), [2, 2]);
    }
}
