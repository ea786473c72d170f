//! Finding the calls and requests that have not returned.

use std::{
    collections::{BTreeMap, HashSet},
    mem::offset_of,
    time::Duration,
};

use aya::Ebpf;
use profiler_common::{
    errand::table,
    layout::{Call, Request, SLOTS, Slot, Thread},
};

use super::{
    Error,
    load::{self, REQUESTS, SPILLED_THREADS},
    memory::{Control, Window},
    tables::{Courier, Table},
};
use crate::snapshot::TableUse;

/// A request whose thread is gone is given up at this age. Its end was not seen, or nobody waits for it.
const ORPHAN_AGE: Duration = Duration::from_secs(60);

pub struct Pending {
    slots: Window<Slot>,
    spilled: Table<u32, Thread>,
    requests: Table<u64, Request>,
    /// How many of those two there were at the last look.
    counts: [usize; 2],
}

impl Pending {
    pub fn new(ebpf: &Ebpf, courier: &Courier) -> Result<Self, Error> {
        let slots = Window::new(&load::duplicate(ebpf, "THREADS")?, 0, SLOTS as usize)?;
        Ok(Self {
            slots,
            spilled: Table::open(ebpf, table::SPILLED, courier)?,
            requests: Table::open(ebpf, table::REQUESTS, courier)?,
            counts: [0; 2],
        })
    }

    /// `clock` is the monotonic clock's reading.
    pub fn calls(&mut self, clock: Duration, control: &Control) -> Vec<Call> {
        let in_slots = (control.held_slots())
            .map(|slot| self.slots.value(slot).copy::<Thread>(offset_of!(Slot, thread)));
        // To find a hash table empty, the kernel looks into each of its buckets.
        let any_requests = control.take_new_requests() || self.counts[1] != 0;
        let spilled = match control.has_spilled_threads() {
            true => self.spilled.entries(SPILLED_THREADS),
            false => BTreeMap::new(),
        };
        let requests = if any_requests { self.requests.entries(REQUESTS) } else { BTreeMap::new() };
        self.counts = [spilled.len(), requests.len()];

        let mut calls = Vec::new();
        let mut submitters: HashSet<_> = requests.values().map(|request| request.tid).collect();
        for thread in in_slots.chain(spilled.into_values()) {
            submitters.remove(&thread.tid);
            calls.extend(
                [thread.call, thread.second, thread.fault]
                    .into_iter()
                    .filter(|call| call.start_ns != 0),
            );
        }
        let gone = submitters;
        for (address, request) in requests {
            if !gone.contains(&request.tid)
                || clock.saturating_sub(Duration::from_nanos(request.call.start_ns)) < ORPHAN_AGE
            {
                calls.push(request.call);
            } else if self.requests.remove(address) {
                control.lose_request();
            }
        }
        calls
    }

    pub fn tables(&self) -> [TableUse; 2] {
        let [threads, requests] = self.counts.map(|count| count as u64);
        [
            TableUse { name: "spilled_threads", used: threads, capacity: SPILLED_THREADS.into() },
            TableUse { name: "requests", used: requests, capacity: REQUESTS.into() },
        ]
    }
}
