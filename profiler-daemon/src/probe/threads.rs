//! Reading the threads' state, to find the calls that have not returned.

use std::{mem::offset_of, sync::atomic::Ordering::Relaxed};

use aya::{
    Ebpf,
    maps::{HashMap, MapData},
};
use profiler_common::layout::{Call, SLOTS, Slot, Thread};

use super::{
    Error,
    load::{self, SPILLED_THREADS},
    memory::{Plain, Window},
};
use crate::snapshot::TableUse;

pub struct Threads {
    slots: Window<Slot>,
    spilled: HashMap<MapData, u32, Plain<Thread>>,
    /// How many threads had spilled at the last look.
    spilled_count: u64,
}

impl Threads {
    pub fn new(ebpf: &Ebpf) -> Result<Self, Error> {
        let slots = Window::new(&load::duplicate(ebpf, "THREADS")?, 0, SLOTS as usize)?;
        Ok(Self { slots, spilled: load::open(ebpf, "SPILLED")?, spilled_count: 0 })
    }

    pub fn pending_calls(&mut self) -> Vec<Call> {
        let mut calls = Vec::new();
        let mut note =
            |thread: Thread| calls.extend(Some(thread.call).filter(|call| call.start_ns != 0));
        for index in 0..SLOTS as usize {
            let slot = self.slots.value(index);
            if slot.u32(offset_of!(Slot, claims)).load(Relaxed) != 0 {
                note(slot.copy(offset_of!(Slot, thread)));
            }
        }
        // The walk starts again when its current thread exits, so it needs a bound.
        let mut seen = std::collections::HashSet::new();
        for (tid, Plain(thread)) in self.spilled.iter().take(4 * SPILLED_THREADS as usize).flatten()
        {
            if seen.insert(tid) {
                note(thread);
            }
        }
        self.spilled_count = seen.len() as u64;
        calls
    }

    pub fn table_use(&self) -> TableUse {
        TableUse {
            name: "spilled_threads",
            used: self.spilled_count,
            capacity: SPILLED_THREADS.into(),
        }
    }
}
