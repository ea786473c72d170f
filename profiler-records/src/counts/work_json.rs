//! A row's calls as JSON and SQL show them. Fields may be added, never changed.

use std::collections::BTreeMap;

use profiler_common::{Activity, Class, buckets::REQUEST_SIZES};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    errno::Errno,
    work::{Moved, Spent, Unsplit, Work},
};

/// What was not measured is `None`.
#[derive(Debug, Serialize, Deserialize)]
pub struct WorkCounts {
    pub reads: u64,
    pub read_bytes: u64,
    pub writes: u64,
    pub write_bytes: u64,
    pub metadata_calls: Option<u64>,
    pub errors: Option<u64>,
    pub ns: u64,
    pub opens: Option<u64>,
    pub failed_lookups: Option<u64>,
    /// Of a grave error, if there was one.
    pub error_number: Option<u16>,
    pub fetched_bytes: u64,
    pub sequential: u64,
    pub random: u64,
    /// These two leave out what is 0.
    pub calls_by_activity: Option<BTreeMap<String, u64>>,
    pub ns_by_activity: Option<BTreeMap<String, u64>>,
    pub read_sizes: Option<[u64; REQUEST_SIZES]>,
    pub write_sizes: Option<[u64; REQUEST_SIZES]>,
    /// Sequential, forward and backward.
    pub read_order: Option<[u64; 3]>,
    pub write_order: Option<[u64; 3]>,
}

impl WorkCounts {
    pub fn new(work: &Work) -> Self {
        let split = work.known(work);
        let (reads, writes) = (work[Activity::Read].calls, work[Activity::Write].calls);
        // Before format 4, a file's other calls were not counted.
        let has_others = split.is_some() || work.errors > 0 || work.calls() > work.transfers();
        let by_activity = |figure: fn(Spent) -> u64| {
            let all = Activity::ALL.into_iter().map(|it| (it.name(), figure(work[it])));
            split.map(|_| all.filter(|it| it.1 > 0).map(|(name, it)| (name.into(), it)).collect())
        };
        let order = |it: &Moved| [it.sequential, it.forward, it.backward];
        Self {
            reads,
            read_bytes: work.read.bytes,
            writes,
            write_bytes: work.written.bytes,
            metadata_calls: has_others.then(|| work.of_class(Class::Metadata).calls),
            errors: has_others.then_some(work.errors),
            ns: work.ns(),
            opens: split.map(|it| it[Activity::Open].calls),
            failed_lookups: split.map(|it| it.failed_lookups),
            error_number: work.grave_error.map(|it| it.0),
            fetched_bytes: work.fetched_bytes,
            sequential: work.sequential(),
            random: work.random(),
            calls_by_activity: by_activity(|it| it.calls),
            ns_by_activity: by_activity(|it| it.ns),
            read_sizes: split.map(|it| it.read.sizes),
            write_sizes: split.map(|it| it.written.sizes),
            read_order: split.map(|it| order(&it.read)),
            write_order: split.map(|it| order(&it.written)),
        }
    }

    /// For a rest that makes its table add up to the totals, and so has every call.
    pub fn of_rest(work: &Work) -> Self {
        let metadata_calls = Some(work.of_class(Class::Metadata).calls);
        Self { metadata_calls, errors: Some(work.errors), ..Self::new(work) }
    }

    pub fn work(&self) -> Work {
        let moved = |bytes, sizes: Option<_>, order: Option<[u64; 3]>| {
            let [sequential, forward, backward] = order.unwrap_or_default();
            Moved { bytes, sizes: sizes.unwrap_or_default(), sequential, forward, backward }
        };
        let mut work = Work {
            errors: self.errors.unwrap_or(0),
            grave_error: self.error_number.map(Errno),
            fetched_bytes: self.fetched_bytes,
            ..Work::default()
        };
        let (Some(calls), Some(times)) = (&self.calls_by_activity, &self.ns_by_activity) else {
            let Self { ns, sequential, random, .. } = *self;
            (work.read.bytes, work.written.bytes) = (self.read_bytes, self.write_bytes);
            work[Activity::Read].calls = self.reads;
            work[Activity::Write].calls = self.writes;
            work[Activity::Metadata].calls = self.metadata_calls.unwrap_or(0);
            return Work { unsplit: Some(Unsplit { ns, sequential, random }), ..work };
        };
        work.read = moved(self.read_bytes, self.read_sizes, self.read_order);
        work.written = moved(self.write_bytes, self.write_sizes, self.write_order);
        work.failed_lookups = self.failed_lookups.unwrap_or(0);
        // As with its operations, a later release's activity counts in no sum but that of time.
        let activity = |name: &str| Activity::from_name(name).unwrap_or(Activity::Descriptor);
        for (name, &more) in calls {
            let own = &mut work[activity(name)].calls;
            *own = own.saturating_add(more);
        }
        times.iter().for_each(|(name, &ns)| work[activity(name)] += Spent { calls: 0, ns });
        work
    }
}

impl Serialize for Work {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        WorkCounts::new(self).serialize(out)
    }
}

impl<'de> Deserialize<'de> for Work {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        WorkCounts::deserialize(from).map(|counts| counts.work())
    }
}
