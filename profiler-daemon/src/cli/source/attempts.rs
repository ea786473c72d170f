//! Which records of different nodes belong together.

use std::collections::HashMap;

use crate::profile::{Kind, Micros, Summary};

/// Groups records, which must be in the order of their starts. A job's nodes need not start together,
/// so it is only a node that begins the job again which shows that it was requeued, or its id reused.
pub fn attempts<'a>(summaries: impl Iterator<Item = &'a Summary>) -> Vec<Vec<&'a Summary>> {
    let mut all = Vec::<Vec<_>>::new();
    // For each job, its latest attempt and when that ended on each node.
    let mut latest = HashMap::<_, (usize, HashMap<&str, Micros>)>::new();
    for summary in summaries {
        let header = &summary.header;
        if header.kind != Kind::Job {
            all.push(vec![summary]);
            continue;
        }
        let known = latest.entry((&header.name, header.uid)).or_insert((all.len(), HashMap::new()));
        if known.1.get(&*header.node.name).is_some_and(|&end_us| end_us < header.start_us) {
            *known = (all.len(), HashMap::new());
        }
        known.1.insert(&header.node.name, header.end_us);
        all.resize_with(all.len().max(known.0 + 1), Vec::new);
        all[known.0].push(summary);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile::Record;

    #[test]
    fn a_late_node_joins_its_job_and_a_requeue_does_not() {
        let at = |(job, node, start_us): (&str, &str, Micros)| {
            let mut summary = Record::of_job(job, node).summary();
            (summary.header.start_us, summary.header.end_us) = (start_us, start_us + 5);
            summary
        };
        let all =
            [("1", "a", 0), ("2", "a", 1), ("1", "b", 20), ("1", "a", 30), ("1", "b", 31)].map(at);
        let starts =
            |attempt: Vec<&Summary>| Vec::from_iter(attempt.iter().map(|it| it.header.start_us));
        assert_eq!(
            Vec::from_iter(attempts(all.iter()).into_iter().map(starts)),
            [&[0, 20][..], &[1], &[30, 31]]
        );
    }
}
