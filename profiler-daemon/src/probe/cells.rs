//! Taking the counts out of the cells, and freeing the idle ones.

use std::{
    collections::HashSet,
    mem::offset_of,
    sync::atomic::Ordering::{Relaxed, SeqCst},
};

use aya::{Ebpf, maps::MapData};
use profiler_common::errnos;
use profiler_common::{
    errand::table,
    layout::{Call, Cell, CellKey, OVERFLOW_CELLS, Token, token},
};
use profiler_records::counts::{BUCKETS, Errno, Interface, Op, Source};

use super::{
    Error,
    life::{Life, Step},
    load,
    memory::{Control, Pool, Value, Window},
    tables::{Courier, FreeList, Table},
};
use crate::{
    calls::{Calls, Counter},
    snapshot::TableUse,
    uptime::Uptime,
};

/// Cells are mapped this many at a time, as they come into use.
const WINDOW: usize = 256;

/// What a count belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub origin: Token,
    pub mount: Token,
    pub what: What,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum What {
    Op(Op),
    /// The site probe at this position in the settings.
    Site(usize),
}

impl What {
    fn from_number(number: usize) -> Self {
        Op::ALL.get(number).map_or_else(|| Self::Site(number - Op::COUNT), |&op| Self::Op(op))
    }
}

pub struct Cells {
    map: MapData,
    capacity: u32,
    index: Table<CellKey, u32>,
    free: FreeList,
    windows: Vec<Window<Cell>>,
    /// One for each mapped cell.
    lives: Vec<Life>,
    /// After the last drain.
    in_use: u64,
}

impl Cells {
    pub fn new(ebpf: &Ebpf, courier: &Courier) -> Result<Self, Error> {
        let mut free = FreeList::open(ebpf, table::FREE_CELLS, courier)?;
        let capacity = free.capacity();
        for cell in (OVERFLOW_CELLS..capacity).rev() {
            free.push(cell)?;
        }
        let (map, index) =
            (load::duplicate(ebpf, "CELLS")?, Table::open(ebpf, table::CELL_INDEX, courier)?);
        Ok(Self { map, capacity, index, free, windows: Vec::new(), lives: Vec::new(), in_use: 0 })
    }

    fn cell(&self, index: usize) -> Value<'_, Cell> {
        self.windows[index / WINDOW].value(index % WINDOW)
    }

    /// The key of a cell that is not free.
    pub fn key(&self, index: usize) -> Option<Key> {
        if index < OVERFLOW_CELLS as usize {
            return Some(Key {
                origin: token::OVERFLOW,
                mount: token::OVERFLOW,
                what: What::from_number(index),
            });
        }
        if index >= self.lives.len()
            || self.cell(index).u32(offset_of!(Cell, taken)).load(SeqCst) == 0
        {
            return None;
        }
        let key: CellKey = self.cell(index).copy(offset_of!(Cell, key));
        Some(Key { origin: key.origin, mount: key.mount, what: What::from_number(key.op as usize) })
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        (0..self.lives.len()).filter_map(|index| self.key(index))
    }

    /// The kernel takes unused cells in rising order, so all that it has taken are mapped once the
    /// last window has none.
    fn map_used_cells(&mut self) -> Result<(), Error> {
        loop {
            let mapped = self.lives.len();
            let last_is_unused =
                mapped > 0 && (mapped - WINDOW..mapped).all(|index| self.key(index).is_none());
            if last_is_unused || mapped >= self.capacity as usize {
                return Ok(());
            }
            self.windows.push(Window::new(&self.map, mapped, WINDOW)?);
            self.lives.resize(mapped + WINDOW, Life::Free);
        }
    }

    /// Returns whether a cell was retired, in which case the epoch must move on.
    pub fn drain(
        &mut self,
        now: Uptime,
        pending: &[Call],
        control: &Control,
        mut count: impl FnMut(Key, Calls),
    ) -> Result<bool, Error> {
        self.map_used_cells()?;
        let pending: HashSet<_> = pending.iter().map(|call| call.cell as usize).collect();
        let short = control.in_use(Pool::Cells) > u64::from(self.capacity / 4);
        let mut retired = false;
        // From the top, so that the lowest of the freed cells are taken again first.
        for index in (0..self.lives.len()).rev() {
            let Some(key) = self.key(index) else { continue };
            let counted = self.cell(index).u64(offset_of!(Cell, ns)).load(Relaxed) != 0;
            if counted {
                count(key, take_counts(&self.cell(index), key.what));
            }
            if index < OVERFLOW_CELLS as usize {
                continue;
            }
            match self.lives[index].step(now, counted || pending.contains(&index), short) {
                Step::Stay => {}
                Step::Retire => {
                    // It is not in the index if it lost a race for its key.
                    self.index.remove(self.cell(index).copy(offset_of!(Cell, key)));
                    retired = true;
                }
                Step::Free => {
                    // Where stores can be seen out of order, part of a count may have come after its time was taken.
                    let rest = take_counts(&self.cell(index), key.what);
                    if !rest.is_empty() {
                        count(key, rest);
                    }
                    self.give_back(index, control)?;
                }
            }
        }
        self.in_use = control.in_use(Pool::Cells);
        Ok(retired)
    }

    /// Whether so many were taken since the last drain that they would run out before the next tick,
    /// as when hundreds of jobs come and go in a second.
    pub fn are_going_fast(&self, control: &Control) -> bool {
        control.in_use(Pool::Cells) > self.in_use + u64::from(self.capacity / 32)
    }

    fn give_back(&mut self, index: usize, control: &Control) -> Result<(), Error> {
        let cell = self.cell(index);
        let account = cell.u32(offset_of!(Cell, account)).load(SeqCst);
        for word in 0..errnos::SLOTS / 2 {
            cell.u32(offset_of!(Cell, errnos.keys) + 4 * word).store(0, Relaxed);
        }
        cell.u32(offset_of!(Cell, taken)).store(0, SeqCst);
        self.free.push(index as u32)?;
        control.give_back(Pool::Cells, account, 1);
        Ok(())
    }

    pub fn table_use(&self, control: &Control) -> TableUse {
        TableUse {
            name: "cells",
            used: control.in_use(Pool::Cells),
            capacity: self.capacity.into(),
        }
    }
}

fn take_counts(cell: &Value<'_, Cell>, what: What) -> Calls {
    let moves_data = matches!(what, What::Op(op) if op.moves_data());
    // A swap holds up the loads after it, so all of the cell's cache lines are fetched first, side by side.
    let end = if moves_data { size_of::<Cell>() } else { offset_of!(Cell, size) };
    for line in (offset_of!(Cell, by_interface)..end).step_by(64) {
        cell.u64(line).load(Relaxed);
    }
    // Most counters are 0, and a load is far cheaper than a swap.
    let word = |offset| match cell.u64(offset) {
        counter if counter.load(Relaxed) == 0 => 0,
        counter => counter.swap(0, SeqCst),
    };
    let histogram = |calls: &mut Calls, offset, counter: fn(usize) -> Counter| {
        for first in (0..BUCKETS).step_by(2) {
            let pair = word(offset + 4 * first).to_ne_bytes();
            for (bucket, count) in (first..).zip(pair.as_chunks().0) {
                calls.push(counter(bucket), u32::from_ne_bytes(*count).into());
            }
        }
    };
    let mut calls = Calls::default();
    // The time goes first: a call that is half counted now adds its time later, and the rest is taken then.
    calls.push(Counter::Ns, word(offset_of!(Cell, ns)));
    // Before the errors, to which the kernel adds first, so that the numbers never add up to more.
    take_errnos(cell, &mut calls);
    calls.push(Counter::Errors, word(offset_of!(Cell, errors)));
    if moves_data {
        for at in 0..Interface::COUNT {
            calls.push(Counter::Interface(at), word(offset_of!(Cell, by_interface) + 8 * at));
        }
        for at in 0..Source::COUNT {
            calls.push(Counter::Source(at), word(offset_of!(Cell, by_source) + 8 * at));
        }
        let rates = u128::from(word(offset_of!(Cell, rates)));
        calls.push(Counter::ThroughputSum, (rates * 1000 / 1024) as u64);
        histogram(&mut calls, offset_of!(Cell, throughput), Counter::Throughput);
        histogram(&mut calls, offset_of!(Cell, size), Counter::Size);
    }
    histogram(&mut calls, offset_of!(Cell, latency), Counter::Latency);
    calls
}

fn take_errnos(cell: &Value<'_, Cell>, calls: &mut Calls) {
    for slot in 0..errnos::SLOTS {
        let word = cell.u32(offset_of!(Cell, errnos.keys) + 4 * (slot / 2)).load(SeqCst);
        let key = errnos::key(word, slot);
        if key == 0 {
            return;
        }
        let count = cell.u32(offset_of!(Cell, errnos.counts) + 4 * slot).swap(0, SeqCst);
        if let Some(number) = errnos::number(key) {
            calls.push(Counter::Errno(Errno(number as u16)), count.into());
        }
    }
}
