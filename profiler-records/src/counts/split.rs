//! Dividing counts among parts of which only the sums are known.

use super::counters::{OpCounters, Transfers};

impl OpCounters {
    /// Takes out so many calls, errors, bytes and nanoseconds. Those are exact; histograms go in proportion.
    pub fn split_off(&mut self, [calls, errors, bytes, ns]: [u64; 4]) -> Self {
        let (all_calls, all_bytes) = (self.ops(), self.bytes());
        let mut part = Self {
            latency: take(&mut self.latency, calls),
            errors: take(std::array::from_mut(&mut self.errors), errors)[0],
            ns: take(std::array::from_mut(&mut self.ns), ns)[0],
            ..Self::default()
        };
        let (mut kept, mut wanted) = (super::ErrorsByNumber::default(), part.errors);
        for (errno, count) in self.errors_by_number.iter() {
            let taken = count.min(wanted);
            wanted -= taken;
            for (to, count) in [(&mut part.errors_by_number, taken), (&mut kept, count - taken)] {
                (count > 0).then(|| to.add(errno, count));
            }
        }
        self.errors_by_number = kept;
        part.transfers = self.transfers.as_deref_mut().map(|it| {
            let (moving, sourced) = (it.throughput.iter().sum(), it.by_source.iter().sum());
            Box::new(Transfers {
                by_interface: take(&mut it.by_interface, bytes),
                by_source: take(&mut it.by_source, share(sourced, bytes, all_bytes)),
                size: take(&mut it.size, calls.saturating_sub(errors)),
                throughput: take(&mut it.throughput, share(moving, calls, all_calls)),
                ..Transfers::default()
            })
        });
        part
    }
}

fn share(of: u64, part: u64, whole: u64) -> u64 {
    (u128::from(of) * u128::from(part.min(whole)) / u128::from(whole.max(1))) as u64
}

/// Takes so many from these, or all if they are fewer, and from each in proportion.
fn take<const N: usize>(from: &mut [u64; N], count: u64) -> [u64; N] {
    let whole = from.iter().fold(0_u64, |sum, &it| sum.saturating_add(it));
    let (mut passed, mut taken) = (0_u64, 0);
    from.each_mut().map(|own| {
        passed = passed.saturating_add(*own);
        let more = (share(passed, count, whole) - taken).min(*own);
        (*own, taken) = (*own - more, taken + more);
        more
    })
}
