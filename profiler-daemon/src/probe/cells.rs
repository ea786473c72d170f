//! Taking the counts out of the cells, and freeing the idle ones.
//!
//! A cell is freed in two steps, so that no count is lost or lands in a stranger's cell. First it is
//! retired: it leaves the index and the epoch moves on, so no new call can find it. Later, when no
//! call that began before is still pending, it is drained a last time and handed back.

use std::{
    collections::HashSet,
    mem::offset_of,
    sync::atomic::Ordering::{Relaxed, SeqCst},
    time::{Duration, Instant},
};

use aya::{
    Ebpf,
    maps::{HashMap, MapData, Stack},
};
use profiler_common::layout::{Call, Cell, CellKey, OVERFLOW_CELLS, Token, token};
use profiler_records::counts::{Op, OpCounters, Transfers};

use super::{
    Error, load,
    memory::{Control, Plain, Value, Window},
};
use crate::snapshot::TableUse;

/// Cells are mapped this many at a time, as they come into use.
const WINDOW: usize = 256;
/// A cell is retired after this long without a call, or at once while cells are short.
const IDLE: Duration = Duration::from_secs(10);
/// Far longer than a program runs between finding a cell and noting its call as pending.
const GRACE: Duration = Duration::from_millis(500);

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

#[derive(Clone, Copy)]
enum State {
    Free,
    Live { used: Instant },
    Retired { since: Instant },
}

pub struct Cells {
    map: MapData,
    capacity: u32,
    index: HashMap<MapData, Plain<CellKey>, u32>,
    free: Stack<MapData, u32>,
    windows: Vec<Window<Cell>>,
    /// One for each mapped cell.
    states: Vec<State>,
}

impl Cells {
    pub fn new(ebpf: &Ebpf) -> Result<Self, Error> {
        let mut free: Stack<_, u32> = load::open(ebpf, "FREE_CELLS")?;
        let capacity = free.capacity();
        for cell in (OVERFLOW_CELLS..capacity).rev() {
            free.push(cell, 0).map_err(Error::failed("fill the list of free cells"))?;
        }
        let (map, index) = (load::duplicate(ebpf, "CELLS")?, load::open(ebpf, "CELL_INDEX")?);
        Ok(Self { map, capacity, index, free, windows: Vec::new(), states: Vec::new() })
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
        if index >= self.states.len()
            || self.cell(index).u32(offset_of!(Cell, taken)).load(SeqCst) == 0
        {
            return None;
        }
        let key: CellKey = self.cell(index).copy(offset_of!(Cell, key));
        Some(Key { origin: key.origin, mount: key.mount, what: What::from_number(key.op as usize) })
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        (0..self.states.len()).filter_map(|index| self.key(index))
    }

    /// The kernel takes unused cells in rising order, so all that it has taken are mapped once the
    /// last window has none.
    fn map_used_cells(&mut self) -> Result<(), Error> {
        loop {
            let mapped = self.states.len();
            let last_is_unused =
                mapped > 0 && (mapped - WINDOW..mapped).all(|index| self.key(index).is_none());
            if last_is_unused || mapped >= self.capacity as usize {
                return Ok(());
            }
            self.windows.push(Window::new(&self.map, mapped, WINDOW)?);
            self.states.resize(mapped + WINDOW, State::Free);
        }
    }

    /// Returns whether a cell was retired, in which case the epoch must move on.
    pub fn drain(
        &mut self,
        now: Instant,
        pending: &[Call],
        control: &Control,
        mut count: impl FnMut(Key, &mut OpCounters),
    ) -> Result<bool, Error> {
        self.map_used_cells()?;
        let pending: HashSet<_> = pending.iter().map(|call| call.cell as usize).collect();
        let short = control.cells_in_use() > u64::from(self.capacity / 4);
        let mut retired = false;
        // For the operations that move no data, and for those that do.
        let mut buffers = [None, Some(Box::default())]
            .map(|transfers| OpCounters { transfers, ..OpCounters::default() });
        // From the top, so that the lowest of the freed cells are taken again first.
        for index in (0..self.states.len()).rev() {
            let Some(key) = self.key(index) else { continue };
            let counts =
                &mut buffers[usize::from(matches!(key.what, What::Op(op) if op.moves_data()))];
            let counted = self.cell(index).u64(offset_of!(Cell, ns)).load(Relaxed) != 0;
            if counted {
                take_counts(&self.cell(index), counts);
                count(key, counts);
            }
            if index < OVERFLOW_CELLS as usize {
                continue;
            }
            let busy = counted || pending.contains(&index);
            self.states[index] = match self.states[index] {
                State::Free => State::Live { used: now },
                State::Live { .. } if busy => State::Live { used: now },
                State::Live { used } if short || now - used >= IDLE => {
                    // It is not in the index if it lost a race for its key.
                    let _ = self.index.remove(&Plain(self.cell(index).copy(offset_of!(Cell, key))));
                    retired = true;
                    State::Retired { since: now }
                }
                State::Retired { since } if !busy && now - since >= GRACE => {
                    // Where stores can be seen out of order, part of a count may have come after its time was taken.
                    take_counts(&self.cell(index), counts);
                    if counts.ops() + counts.errors + counts.bytes() > 0 {
                        count(key, counts);
                    }
                    self.give_back(index, control)?;
                    State::Free
                }
                unchanged => unchanged,
            };
        }
        Ok(retired)
    }

    fn give_back(&mut self, index: usize, control: &Control) -> Result<(), Error> {
        let cell = self.cell(index);
        let account = cell.u32(offset_of!(Cell, account)).load(SeqCst);
        cell.u32(offset_of!(Cell, taken)).store(0, SeqCst);
        self.free.push(index as u32, 0).map_err(Error::failed("free a cell"))?;
        control.give_back_cell(account);
        Ok(())
    }

    pub fn table_use(&self, control: &Control) -> TableUse {
        TableUse { name: "cells", used: control.cells_in_use(), capacity: self.capacity.into() }
    }
}

fn take_counts(cell: &Value<'_, Cell>, counts: &mut OpCounters) {
    // A swap holds up the loads after it, so all of the cell's cache lines are fetched first, side by side.
    for line in (0..size_of::<Cell>()).step_by(64) {
        cell.u64(line).load(Relaxed);
    }
    // Most counters are 0, and a load is far cheaper than a swap.
    let word = |offset| match cell.u64(offset) {
        counter if counter.load(Relaxed) == 0 => 0,
        counter => counter.swap(0, SeqCst),
    };
    let histogram = |offset| {
        std::array::from_fn(|bucket| match cell.u32(offset + 4 * bucket) {
            counter if counter.load(Relaxed) == 0 => 0,
            counter => counter.swap(0, SeqCst).into(),
        })
    };
    // The time goes first: a call that is half counted now adds its time later, and the rest is taken then.
    counts.ns = word(offset_of!(Cell, ns));
    counts.errors = word(offset_of!(Cell, errors));
    if let Some(transfers) = &mut counts.transfers {
        **transfers = Transfers {
            by_interface: std::array::from_fn(|i| word(offset_of!(Cell, by_interface) + 8 * i)),
            by_source: std::array::from_fn(|i| word(offset_of!(Cell, by_source) + 8 * i)),
            throughput_sum: (u128::from(word(offset_of!(Cell, rates))) * 1000 / 1024) as u64,
            throughput: histogram(offset_of!(Cell, throughput)),
            size: histogram(offset_of!(Cell, size)),
        };
    }
    counts.latency = histogram(offset_of!(Cell, latency));
}
