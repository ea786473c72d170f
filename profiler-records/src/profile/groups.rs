//! Which records are of one job.

use std::collections::{HashMap, HashSet};

use crate::record::{Kind, Micros, Summary};

/// After this long without a record, an id is taken to be another job's.
pub const LONGEST_PAUSE_US: Micros = 86_400_000_000;

/// Groups records, which must be in the order of their starts. A job has one on each node, and
/// more where it left a node for a while, between two steps or because it was requeued.
pub fn by_job<'a>(summaries: impl Iterator<Item = &'a Summary>) -> Vec<Vec<&'a Summary>> {
    let mut all = Vec::<Vec<_>>::new();
    let mut known = HashMap::<_, Vec<Known>>::new();
    for summary in summaries {
        let header = &summary.header;
        if header.kind != Kind::Job {
            all.push(vec![summary]);
            continue;
        }
        let jobs = known.entry(&header.name).or_default();
        // A node that ran only the scheduler's own processes has seen no owner, or root.
        let owner = header.settled_owner();
        let cluster = Some(header.node.cluster.as_str()).filter(|name| !name.is_empty());
        let found = jobs.iter_mut().rfind(|job| {
            may_agree(job.owner, owner)
                && may_agree(job.cluster, cluster)
                && header.start_us.saturating_sub(job.end_us) <= LONGEST_PAUSE_US
        });
        if let Some(job) = found {
            (job.owner, job.cluster) = (job.owner.or(owner), job.cluster.or(cluster));
            job.end_us = job.end_us.max(header.end_us);
            all[job.at].push(summary);
        } else {
            jobs.push(Known { owner, cluster, end_us: header.end_us, at: all.len() });
            all.push(vec![summary]);
        }
    }
    all
}

/// One of the jobs that have had an id.
struct Known<'a> {
    owner: Option<u32>,
    cluster: Option<&'a str>,
    end_us: Micros,
    at: usize,
}

fn may_agree<T: PartialEq>(one: Option<T>, other: Option<T>) -> bool {
    one.zip(other).is_none_or(|(one, other)| one == other)
}

/// A job over all its nodes. What is of one node is that of the first.
pub fn joined(records: &[&Summary]) -> Option<Summary> {
    let mut all = Summary::clone(records.first()?);
    let mut nodes = HashSet::from([&records[0].header.node.name]);
    for Summary { header, totals, complete } in &records[1..] {
        if nodes.insert(&header.node.name) {
            all.header.node.name.extend([",", &header.node.name]);
        }
        all.header.learn_owner(header.uid, &header.user);
        all.header.end_us = all.header.end_us.max(header.end_us);
        all.header.running |= header.running;
        all.header.memory_measure = all.header.memory_measure.and(header.memory_measure);
        all.totals += totals;
        all.complete &= complete;
    }
    Some(all)
}

/// The latest job; or if there is none, the latest container. Any user can give a container a job's id as its name.
pub fn latest<'a, 'b>(groups: &'b [Vec<&'a Summary>]) -> Option<&'b Vec<&'a Summary>> {
    groups.iter().max_by_key(|group| group[0].header.kind == Kind::Job)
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
        assert_eq!(latest(&groups), Some(&vec![&all[4]]));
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
