//! Which records are of one job.

use std::collections::HashMap;

use crate::record::{Kind, Micros, Summary};

/// After this long without a record, an id is taken to be another job's.
const LONGEST_PAUSE_US: Micros = 86_400_000_000;

/// Groups records, which must be in the order of their starts. A job has one on each node, and
/// more where it left a node for a while, between two steps or because it was requeued.
pub fn by_job<'a>(summaries: impl Iterator<Item = &'a Summary>) -> Vec<Vec<&'a Summary>> {
    let mut all = Vec::<Vec<_>>::new();
    // For each id, the owner, place and end of each job that has had it.
    let mut known = HashMap::<_, Vec<(Option<u32>, usize, Micros)>>::new();
    for summary in summaries {
        let header = &summary.header;
        if header.kind != Kind::Job {
            all.push(vec![summary]);
            continue;
        }
        let jobs = known.entry(&header.name).or_default();
        // A node that ran only the scheduler's own processes has seen no owner, or root.
        let owner = header.settled_owner();
        let found = jobs.iter_mut().rfind(|(uid, _, end_us)| {
            uid.zip(owner).is_none_or(|(one, other)| one == other)
                && header.start_us.saturating_sub(*end_us) <= LONGEST_PAUSE_US
        });
        if let Some((uid, at, end_us)) = found {
            (*uid, *end_us) = (uid.or(owner), header.end_us.max(*end_us));
            all[*at].push(summary);
        } else {
            jobs.push((owner, all.len(), header.end_us));
            all.push(vec![summary]);
        }
    }
    all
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
}
