//! What one cell counted between two samples. Few of its counters are not zero, so only those are kept.

use profiler_common::errnos;
use profiler_records::{
    counts::{BUCKETS, Errno, ErrorsByNumber, OpCounters, Source},
    record::load::Counted,
};
use smallvec::SmallVec;

/// One of the counters of an [`OpCounters`]. Those with a number are of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Ns,
    Errors,
    ThroughputSum,
    Interface(usize),
    Source(usize),
    Latency(usize),
    Size(usize),
    Throughput(usize),
    /// Those of the errors that had this number.
    Errno(Errno),
}

/// A word holds four bits for the counter, ten for its number, and the amount.
const AMOUNT_BITS: u32 = 50;
const NUMBER_BITS: u32 = 10;
const MOST: u64 = (1 << AMOUNT_BITS) - 1;
const _: () = assert!(BUCKETS <= 1 << NUMBER_BITS && errnos::LIMIT <= 1 << NUMBER_BITS);

/// The error numbers that one total of a record keeps. A user's own FUSE server could give hundreds.
const MOST_ERRNOS: usize = 16;

impl Counter {
    fn packed(self) -> u64 {
        let (list, at) = match self {
            Self::Ns => (0, 0),
            Self::Errors => (1, 0),
            Self::ThroughputSum => (2, 0),
            Self::Interface(at) => (3, at),
            Self::Source(at) => (4, at),
            Self::Latency(at) => (5, at),
            Self::Size(at) => (6, at),
            Self::Throughput(at) => (7, at),
            Self::Errno(Errno(number)) => (8, number.into()),
        };
        (list << NUMBER_BITS | at as u64) << AMOUNT_BITS
    }

    fn of(word: u64) -> Self {
        let at = (word >> AMOUNT_BITS & ((1 << NUMBER_BITS) - 1)) as usize;
        match word >> (AMOUNT_BITS + NUMBER_BITS) {
            0 => Self::Ns,
            1 => Self::Errors,
            2 => Self::ThroughputSum,
            3 => Self::Interface(at),
            4 => Self::Source(at),
            5 => Self::Latency(at),
            6 => Self::Size(at),
            7 => Self::Throughput(at),
            _ => Self::Errno(Errno(at as u16)),
        }
    }
}

/// Reads of one size and speed need no allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Calls(SmallVec<[u64; 8]>);

impl Calls {
    pub fn push(&mut self, counter: Counter, mut amount: u64) {
        while amount > 0 {
            self.0.push(counter.packed() | amount.min(MOST));
            amount -= amount.min(MOST);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn iter(&self) -> impl Iterator<Item = (Counter, u64)> {
        self.0.iter().map(|&word| (Counter::of(word), word & MOST))
    }

    /// Calls, errors, bytes and nanoseconds.
    pub fn sums(&self) -> [u64; 4] {
        let mut sums = [0_u64; 4];
        for (counter, amount) in self.iter() {
            let at = match counter {
                Counter::Latency(_) => 0,
                Counter::Errors => 1,
                Counter::Interface(_) => 2,
                Counter::Ns => 3,
                _ => continue,
            };
            sums[at] = sums[at].saturating_add(amount);
        }
        sums
    }

    /// As a record's load takes them.
    pub fn counted(&self, pending_ns: u64) -> Counted {
        let mut it = Counted { pending_ns, ..Counted::default() };
        for (counter, amount) in self.iter() {
            let sum = match counter {
                Counter::Ns => &mut it.ns,
                Counter::Errors => &mut it.errors,
                Counter::Interface(_) => &mut it.bytes,
                Counter::Source(at) => &mut it.by_source[at],
                Counter::Latency(at) => &mut it.latency[at],
                _ => continue,
            };
            *sum = sum.saturating_add(amount);
        }
        it
    }

    /// `moves_data` gives the counters their transfers, even if every call failed.
    pub fn add_to(&self, counters: &mut OpCounters, moves_data: bool) {
        let OpCounters { errors, ns, latency, transfers, errors_by_number: _ } = counters;
        let mut transfers = moves_data.then(|| transfers.get_or_insert_default());
        for (counter, amount) in self.iter() {
            let sum = match (counter, &mut transfers) {
                (Counter::Ns, _) => &mut *ns,
                (Counter::Errors, _) => &mut *errors,
                (Counter::Latency(at), _) => &mut latency[at],
                (Counter::ThroughputSum, Some(it)) => &mut it.throughput_sum,
                (Counter::Interface(at), Some(it)) => &mut it.by_interface[at],
                (Counter::Source(at), Some(it)) => &mut it.by_source[at],
                (Counter::Size(at), Some(it)) => &mut it.size[at],
                (Counter::Throughput(at), Some(it)) => &mut it.throughput[at],
                (Counter::Errno(_), _) | (_, None) => continue,
            };
            *sum = sum.saturating_add(amount);
        }
    }

    /// Apart from [`Self::add_to`], since records keep these and series do not.
    pub fn add_errnos_to(&self, errors: &mut ErrorsByNumber) {
        for (counter, amount) in self.iter() {
            if let Counter::Errno(errno) = counter
                && (errors.iter().count() < MOST_ERRNOS || errors.iter().any(|it| it.0 == errno))
            {
                errors.add(errno, amount);
            }
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        for (counter, amount) in other.iter() {
            let has_room = |word: &&mut u64| {
                Counter::of(**word) == counter && (**word & MOST) + amount <= MOST
            };
            match self.0.iter_mut().find(has_room) {
                Some(word) => *word += amount,
                None => self.push(counter, amount),
            }
        }
    }

    /// Counts all bytes read as of an unknown source.
    pub fn forget_sources(&mut self) {
        let unknown = Counter::Source(Source::Unknown as usize).packed();
        let sources =
            self.0.iter_mut().filter(|word| matches!(Counter::of(**word), Counter::Source(_)));
        sources.for_each(|word| *word = unknown | *word & MOST);
    }

    /// `calls` successful writes, each of `bytes` and a microsecond.
    #[cfg(test)]
    pub fn writes(calls: u64, bytes: u64) -> Self {
        let mut all = Self::default();
        all.push(Counter::Latency(0), calls);
        all.push(Counter::Size(profiler_common::buckets::size(bytes)), calls);
        all.push(Counter::Interface(0), calls * bytes);
        all.push(Counter::Ns, calls * 1000);
        all
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_amount_is_cut_however_large() {
        let mut calls = Calls::writes(3, 100);
        calls.push(Counter::Ns, 5 * MOST);
        calls.push(Counter::Throughput(31), 3);
        calls.absorb(&calls.clone());

        let mut counters = OpCounters::default();
        calls.add_to(&mut counters, true);
        assert_eq!(calls.sums(), [6, 0, 600, 10 * MOST + 6000]);
        assert_eq!([counters.ops(), counters.errors, counters.bytes(), counters.ns], calls.sums());
        assert_eq!(counters.transfers.unwrap().throughput[31], 6);
    }

    #[test]
    fn a_total_keeps_counting_its_first_sixteen_error_numbers() {
        let mut calls = Calls::default();
        (500..530).for_each(|number| calls.push(Counter::Errno(Errno(number)), 3));
        let mut errors = ErrorsByNumber::default();
        (0..2).for_each(|_| calls.add_errnos_to(&mut errors));
        assert_eq!(
            Vec::from_iter(errors.iter()),
            Vec::from_iter((500..516).map(|it| (Errno(it), 6)))
        );
    }
}
