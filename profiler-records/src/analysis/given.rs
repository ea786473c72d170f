//! What a profile's nodes were given, and how much of it they used.

use std::collections::BTreeMap;

use serde::Serialize;

use super::figures::Figures;
use crate::{
    record::{Header, Micros},
    text::time::seconds,
};

/// What is not known is none.
#[derive(Debug, Default, Serialize)]
pub struct Given {
    /// Summed over the nodes.
    pub cpus: Option<f64>,
    /// Of the time that those CPUs had while the records ran, the share that was used.
    pub cpu_share: Option<f64>,
    /// Of the node that came nearest to its limit.
    pub memory_limit_bytes: Option<u64>,
    /// That node's peak, as a share of the limit. A lower bound.
    pub memory_share: Option<f64>,
}

/// The records of each node.
#[derive(Default)]
pub struct Grants(BTreeMap<String, Vec<Grant>>);

struct Grant {
    start_us: Micros,
    end_us: Micros,
    millicpus: Option<u64>,
    memory_limit_bytes: Option<u64>,
}

impl Grants {
    /// With the figures of the whole record.
    pub fn add(&mut self, header: &Header, total: &Figures) {
        self.0.entry(header.node.name.clone()).or_default().push(Grant {
            start_us: header.start_us,
            end_us: header.end_us,
            millicpus: total.allowed_millicpus,
            memory_limit_bytes: total.memory_limit_bytes,
        });
    }

    /// `peak_of` gives a node's peak of memory.
    pub fn finish(mut self, cpu_ns: Option<u64>, peak_of: impl Fn(&str) -> Option<u64>) -> Given {
        let fullness = |(node, grants): (&String, &Vec<Grant>)| {
            let limit = grants.iter().filter_map(|it| it.memory_limit_bytes).max()?;
            Some((limit, peak_of(node).map(|peak| peak as f64 / limit.max(1) as f64)))
        };
        let fullest = (self.0.iter().filter_map(fullness))
            .max_by(|a, b| a.1.unwrap_or(0.0).total_cmp(&b.1.unwrap_or(0.0)));
        // With one node unknown, the time of all would be set against the CPUs of some.
        let cpus = self.0.values_mut().try_fold([0.0; 2], |[count, time], grants| {
            cpus_and_their_seconds(grants).map(|own| [count + own[0], time + own[1]])
        });
        let seconds = cpus.map(|it| it[1]).filter(|&it| it > 0.0);
        Given {
            cpus: cpus.map(|it| it[0]),
            cpu_share: cpu_ns.zip(seconds).map(|(ns, seconds)| ns as f64 / 1e9 / seconds),
            memory_limit_bytes: fullest.map(|it| it.0),
            memory_share: fullest.and_then(|it| it.1),
        }
    }
}

/// Tasks that ran side by side shared their job's CPUs, so no time counts twice.
fn cpus_and_their_seconds(grants: &mut [Grant]) -> Option<[f64; 2]> {
    grants.sort_by_key(|it| it.start_us);
    let (mut most, mut time, mut until_us) = (0.0_f64, 0.0, 0);
    for grant in grants {
        let cpus = grant.millicpus? as f64 / 1000.0;
        time += cpus * seconds((grant.end_us - grant.start_us.max(until_us)).max(0));
        (most, until_us) = (most.max(cpus), until_us.max(grant.end_us));
    }
    Some([most, time])
}
