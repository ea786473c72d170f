//! An operation's counters as JSON shows them. Fields may be added, never changed.

use std::collections::BTreeMap;

use profiler_common::{Interface, Op, Source};
use serde::{Deserialize, Serialize};

use super::{
    counters::{Histogram, OpCounters, Transfers},
    errno::ErrorsByNumber,
    operation::Operation,
};

/// Finished calls of one operation. Only reads and writes have the fields that are `Option`s.
#[derive(Debug, Serialize, Deserialize)]
pub struct Counts {
    pub calls: u64,
    pub errors: u64,
    #[serde(default, skip_serializing_if = "ErrorsByNumber::is_empty")]
    pub errors_by_number: ErrorsByNumber,
    pub ns: u64,
    pub latency: Histogram,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_by_interface: Option<BTreeMap<String, u64>>,
    /// Reads only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_by_source: Option<BTreeMap<String, u64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<Histogram>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throughput: Option<Histogram>,
}

impl Counts {
    pub fn new(op: Operation, counters: &OpCounters) -> Self {
        let transfers = counters.transfers.as_deref();
        Self {
            calls: counters.ops(),
            errors: counters.errors,
            errors_by_number: counters.errors_by_number.clone(),
            ns: counters.ns,
            latency: counters.latency,
            bytes: transfers.map(|_| counters.bytes()),
            bytes_by_interface: transfers
                .map(|it| named(Interface::ALL.map(Interface::name), it.by_interface)),
            bytes_by_source: transfers
                .filter(|_| op == Op::Read)
                .map(|it| named(Source::ALL.map(Source::name), it.by_source)),
            size: transfers.map(|transfers| transfers.size),
            throughput: transfers.map(|transfers| transfers.throughput),
        }
    }

    /// The counters again, but for the sum of throughputs, which is not shown.
    pub fn counters(&self) -> OpCounters {
        let by_interface = ordered(Interface::ALL.map(Interface::name), &self.bytes_by_interface);
        let mut by_source = ordered(Source::ALL.map(Source::name), &self.bytes_by_source);
        let sources = self.bytes_by_source.iter().flatten();
        for (_, bytes) in sources.filter(|(name, _)| Source::from_name(name).is_none()) {
            by_source[Source::Unknown as usize] += bytes;
        }
        let transfers = self.bytes.map(|bytes| Transfers {
            by_interface,
            by_later_interfaces: by_interface.into_iter().fold(bytes, u64::saturating_sub),
            by_source,
            size: self.size.unwrap_or_default(),
            throughput: self.throughput.unwrap_or_default(),
            throughput_sum: 0,
        });
        let Self { errors, ns, latency, .. } = *self;
        let errors_by_number = self.errors_by_number.clone();
        OpCounters { errors, errors_by_number, ns, latency, transfers: transfers.map(Box::new) }
    }
}

fn named<const N: usize>(names: [&str; N], bytes: [u64; N]) -> BTreeMap<String, u64> {
    names.into_iter().map(String::from).zip(bytes).collect()
}

fn ordered<const N: usize>(names: [&str; N], bytes: &Option<BTreeMap<String, u64>>) -> [u64; N] {
    names.map(|name| bytes.as_ref().and_then(|bytes| bytes.get(name)).copied().unwrap_or(0))
}
