//! The gauges of GPUs, and their sums. They are of a whole record, so only workload 0 has them.
//!
//! A record holds a card while it has a process on it. Of a shared card it holds its share of the
//! processes, and gets that share of each amount. So records add up, and ratios are the whole card's.

use std::ops::AddAssign;

use serde::{Serialize, Serializer};

use super::{
    usage::{Usage, is_amount, sum},
    whole::Record,
};

/// The time for which cards were held, summed over them. All amounts are of their own point.
pub const HELD_NS: &str = "gpu_held_ns";
/// The part of that in which a kernel ran.
pub const BUSY_NS: &str = "gpu_busy_ns";
/// The part in which others had a process on the card too.
pub const SHARED_NS: &str = "gpu_shared_ns";
/// The parts in which the card did not tell its utilisation, and its power.
pub const NO_UTILISATION_NS: &str = "gpu_no_utilisation_ns";
pub const NO_POWER_NS: &str = "gpu_no_power_ns";
/// Further time, in which the driver did not answer for cards that were held when it last did.
pub const UNREAD_NS: &str = "gpu_unread_ns";
pub const MICROJOULES: &str = "gpu_microjoules_total";
/// Of the record's own processes, on all the node's cards.
pub const MEMORY_BYTES: &str = "gpu_memory_bytes";

/// Keeps only this share of its GPUs' amounts, for a point that is cut short.
pub fn keep_share(usage: &mut Usage, share: f64) {
    let mut kept = Usage::new(usage.workload, usage.phase);
    for (gauge, value) in usage.values() {
        let is_cut = gauge.starts_with("gpu_") && is_amount(gauge);
        kept.note(
            gauge.to_owned(),
            if is_cut { (value as f64 * share).round() as u64 } else { value },
        );
    }
    *usage = kept;
}

/// The sums over some readings. What no card told is absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GpuUse {
    pub held_ns: u64,
    pub busy_ns: Option<u64>,
    pub shared_ns: u64,
    pub no_utilisation_ns: u64,
    pub no_power_ns: u64,
    pub unread_ns: u64,
    pub microjoules: Option<u64>,
    /// The highest in any one record.
    pub memory_bytes: Option<u64>,
}

impl GpuUse {
    pub fn of<'a>(readings: impl IntoIterator<Item = &'a Usage>) -> Self {
        let mut all = Self::default();
        for usage in readings {
            let amount = |gauge| usage.get(gauge).unwrap_or(0);
            all += Self {
                held_ns: amount(HELD_NS),
                busy_ns: usage.get(BUSY_NS),
                shared_ns: amount(SHARED_NS),
                no_utilisation_ns: amount(NO_UTILISATION_NS),
                no_power_ns: amount(NO_POWER_NS),
                unread_ns: amount(UNREAD_NS),
                microjoules: usage.get(MICROJOULES),
                memory_bytes: usage.get(MEMORY_BYTES),
            };
        }
        all
    }

    pub fn of_record(record: &Record) -> Self {
        Self::of(record.points.iter().flat_map(|point| &point.usage))
    }

    pub fn is_empty(&self) -> bool {
        self.held_ns == 0 && self.unread_ns == 0
    }

    /// From 0 to 1, over the cards that tell it.
    pub fn utilisation(&self) -> Option<f64> {
        Some(self.per_ns(self.busy_ns?, self.no_utilisation_ns)?.min(1.0))
    }

    /// The mean of one card, over those that tell it.
    pub fn watts_per_gpu(&self) -> Option<f64> {
        Some(self.per_ns(self.microjoules?, self.no_power_ns)? * 1e3)
    }

    /// Per nanosecond that was held, but for `untold_ns`.
    fn per_ns(&self, amount: u64, untold_ns: u64) -> Option<f64> {
        let ns = self.held_ns.saturating_sub(untold_ns);
        (ns > 0).then(|| amount as f64 / ns as f64)
    }

    pub fn joules(&self) -> Option<f64> {
        Some(self.microjoules? as f64 / 1e6)
    }

    /// Over this time, the mean number of cards held, of busy ones, and the watts of all. They are
    /// of the time for which the driver answered, so that its silence does not look like idle cards.
    pub fn means(&self, seconds: f64) -> [Option<f64>; 3] {
        let cards = |ns: u64| ns as f64 / 1e9;
        let told = match self.unread_ns {
            0 => seconds,
            unread_ns => seconds * cards(self.held_ns) / (cards(self.held_ns) + cards(unread_ns)),
        };
        [Some(cards(self.held_ns)), self.busy_ns.map(cards), self.joules()]
            .map(|amount| Some(amount.filter(|_| told > 0.0)? / told))
    }
}

impl AddAssign for GpuUse {
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            held_ns: self.held_ns.saturating_add(other.held_ns),
            busy_ns: sum(self.busy_ns, other.busy_ns),
            shared_ns: self.shared_ns.saturating_add(other.shared_ns),
            no_utilisation_ns: self.no_utilisation_ns.saturating_add(other.no_utilisation_ns),
            no_power_ns: self.no_power_ns.saturating_add(other.no_power_ns),
            unread_ns: self.unread_ns.saturating_add(other.unread_ns),
            microjoules: sum(self.microjoules, other.microjoules),
            memory_bytes: self.memory_bytes.max(other.memory_bytes),
        };
    }
}

/// As a report has it, and null where no card was held.
impl Serialize for GpuUse {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Shown {
            held_ns: u64,
            busy_ns: Option<u64>,
            shared_ns: u64,
            unread_ns: u64,
            utilisation: Option<f64>,
            peak_memory_bytes: Option<u64>,
            joules: Option<f64>,
            watts_per_gpu: Option<f64>,
        }
        let Self { held_ns, busy_ns, shared_ns, unread_ns, .. } = *self;
        let shown = Shown {
            held_ns,
            busy_ns,
            shared_ns,
            unread_ns,
            utilisation: self.utilisation(),
            peak_memory_bytes: self.memory_bytes,
            joules: self.joules(),
            watts_per_gpu: self.watts_per_gpu(),
        };
        (!self.is_empty()).then_some(shown).serialize(out)
    }
}
