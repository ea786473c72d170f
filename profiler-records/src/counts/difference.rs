//! What was counted between two samples.

use super::counters::{Counters, OpCounters};

impl Counters {
    /// What was counted after `earlier`, without the operations that did not occur since.
    pub fn since(&self, earlier: &Self) -> Self {
        let mut difference = Self::default();
        for (op, now) in self.iter() {
            let counters = earlier.get(op).map_or_else(|| now.clone(), |it| now.since(it));
            if counters.ops() > 0 {
                *difference.entry(op) = counters;
            }
        }
        difference
    }
}

impl OpCounters {
    fn since(&self, earlier: &Self) -> Self {
        let mut own = self.clone();
        own.errors = own.errors.saturating_sub(earlier.errors);
        own.ns = own.ns.saturating_sub(earlier.ns);
        subtract(&mut own.latency, &earlier.latency);
        if let Some((own, earlier)) = own.transfers.as_mut().zip(earlier.transfers.as_ref()) {
            subtract(&mut own.by_interface, &earlier.by_interface);
            subtract(&mut own.by_source, &earlier.by_source);
            subtract(&mut own.size, &earlier.size);
            subtract(&mut own.throughput, &earlier.throughput);
            own.throughput_sum = own.throughput_sum.saturating_sub(earlier.throughput_sum);
        }
        own
    }
}

fn subtract<const N: usize>(now: &mut [u64; N], earlier: &[u64; N]) {
    for (now, earlier) in now.iter_mut().zip(earlier) {
        *now = now.saturating_sub(*earlier);
    }
}
