//! Taking the counts out of the tallies, and freeing the idle ones.

use std::{
    mem::offset_of,
    sync::atomic::Ordering::{Relaxed, SeqCst},
    time::Duration,
};

use aya::{Ebpf, maps::MapData};
use foldhash::HashMap;
use profiler_common::{
    errand::table,
    layout::Call,
    tally::{Counts, TALLIES, Tally, order},
};
use profiler_records::counts::{Activity, Errno, Moved, Spent, Work};
use zerocopy::{FromZeros, IntoBytes};

use super::{
    Error, load,
    memory::{Control, Pool, Value, Window},
    tables::{Courier, FreeList},
};
use crate::{snapshot::TableUse, uptime::Uptime};

/// Tallies are mapped this many at a time, as they come into use.
const WINDOW: usize = 256;
/// One is freed after this long without a call. Its next call then has no known order.
const IDLE: Duration = Duration::from_secs(10);
/// A user who has so many loses the idle ones at once, and with twice as many the others too.
const MANY: u64 = TALLIES as u64 / 8;

/// What a tally has counted since the last time.
pub struct Taken {
    pub work: Work,
    pub size_bytes: u64,
    pub last: Uptime,
}

#[derive(Clone, Copy)]
struct Life {
    account: u32,
    /// When it last had counts or a pending call.
    used: Uptime,
}

pub struct Tallies {
    map: MapData,
    free: FreeList,
    windows: Vec<Window<Tally>>,
    /// Of those that have been announced.
    lives: Vec<Option<Life>>,
    /// After the last drain, and when that was.
    in_use: u64,
    drained: Uptime,
}

impl Tallies {
    pub fn new(ebpf: &Ebpf, courier: &Courier) -> Result<Self, Error> {
        let mut free = FreeList::open(ebpf, table::FREE_TALLIES, courier)?;
        (1..TALLIES).rev().try_for_each(|index| free.push(index))?;
        let map = load::duplicate(ebpf, "TALLIES")?;
        Ok(Self {
            map,
            free,
            windows: Vec::new(),
            lives: Vec::new(),
            in_use: 0,
            drained: Uptime::now(),
        })
    }

    fn map_up_to(&mut self, end: usize) -> Result<(), Error> {
        while self.windows.len() * WINDOW < end.min(TALLIES as usize) {
            self.windows.push(Window::new(&self.map, self.windows.len() * WINDOW, WINDOW)?);
        }
        Ok(())
    }

    pub fn note_announced(&mut self, index: u32, account: u32, used: Uptime) {
        let index = index as usize;
        self.lives.resize(self.lives.len().max(index + 1), None);
        self.lives[index] = Some(Life { account, used });
    }

    pub fn note_pending(&mut self, calls: &[Call], now: Uptime) {
        for call in calls {
            if let Some(Some(life)) = self.lives.get_mut(call.tally as usize) {
                life.used = now;
            }
        }
    }

    /// Throws away what has been counted, before any tally has been freed.
    pub fn discard(&mut self, control: &Control) -> Result<(), Error> {
        self.map_up_to(control.in_use(Pool::Tallies) as usize + 1)?;
        for window in &self.windows {
            (0..WINDOW).for_each(|at| _ = take_counts(&window.value(at)));
        }
        Ok(())
    }

    /// Returns the indexes that may now be announced again.
    pub fn drain(
        &mut self,
        now: Uptime,
        control: &Control,
        mut take: impl FnMut(u32, Taken),
    ) -> Result<Vec<u32>, Error> {
        self.map_up_to(self.lives.len())?;
        let (is_crowded, mut freed) = (control.in_use(Pool::Tallies) > 4 * MANY, Vec::new());
        let mut held = HashMap::default();
        // From the top, so that the lowest of the freed ones are taken again first.
        for (index, slot) in self.lives.iter_mut().enumerate().rev() {
            let Some(life) = slot else { continue };
            let tally = self.windows[index / WINDOW].value(index % WINDOW);
            let (tag, users) =
                (tally.u64(offset_of!(Tally, tag)), tally.u32(offset_of!(Tally, users)));
            let last_ns = tally.u64(offset_of!(Tally, last_ns));
            if last_ns.load(Relaxed) != 0 {
                life.used = now;
            }
            // A call whose end was missed is its user for ever, but was not pending at the last drain.
            if self.drained - life.used >= IDLE {
                users.store(0, SeqCst);
            }
            let held = *(held.entry(life.account))
                .or_insert_with(|| control.in_use_by(Pool::Tallies, life.account));
            let may_go = now - life.used >= IDLE
                || life.used < now && (is_crowded || held > MANY)
                || held > 2 * MANY;
            let goes = may_go && users.load(SeqCst) == 0 && {
                tag.store(0, SeqCst);
                users.load(SeqCst) == 0
            };
            if goes || last_ns.load(Relaxed) != 0 {
                let last = match last_ns.swap(0, SeqCst) {
                    0 => life.used,
                    ns => Uptime::of_monotonic(ns),
                };
                let size_bytes = tally.u64(offset_of!(Tally, size)).load(Relaxed);
                let work = work_of(&take_counts(&tally));
                if work != Work::default() {
                    take(index as u32, Taken { work, size_bytes, last });
                }
            }
            if goes {
                self.free.push(index as u32)?;
                control.give_back(Pool::Tallies, life.account, 1);
                freed.push(index as u32);
                *slot = None;
            }
        }
        while self.lives.pop_if(|it| it.is_none()).is_some() {}
        self.windows.truncate(self.lives.len().div_ceil(WINDOW).max(1));
        (self.in_use, self.drained) = (control.in_use(Pool::Tallies), now);
        Ok(freed)
    }

    /// Whether a user's share could run out before the next tick.
    pub fn are_going_fast(&self, control: &Control) -> bool {
        control.in_use(Pool::Tallies) > self.in_use + MANY / 2
    }

    pub fn table_use(&self, control: &Control) -> TableUse {
        TableUse { name: "tallies", used: control.in_use(Pool::Tallies), capacity: TALLIES.into() }
    }
}

fn take_counts(tally: &Value<'_, Tally>) -> Counts {
    let mut counts = Counts::new_zeroed();
    let words = counts.as_mut_bytes().as_chunks_mut().0;
    for (offset, word) in (offset_of!(Tally, counts)..).step_by(8).zip(words) {
        // Most are 0, and a load is far cheaper than a swap.
        if tally.u64(offset).load(Relaxed) != 0 {
            *word = tally.u64(offset).swap(0, SeqCst).to_ne_bytes();
        }
    }
    counts
}

fn work_of(counts: &Counts) -> Work {
    let [read, written] = [0, 1].map(|side| {
        let in_order = |order: u8| counts.orders[side][usize::from(order)].into();
        Moved {
            bytes: counts.bytes[side],
            sizes: counts.sizes[side].map(u64::from),
            sequential: in_order(order::SEQUENTIAL),
            forward: in_order(order::FORWARD),
            backward: in_order(order::BACKWARD),
        }
    });
    let mut work = Work {
        spent: std::array::from_fn(|at| Spent {
            calls: counts.calls[at].into(),
            ns: counts.ns[at],
        }),
        errors: counts.errors.into(),
        failed_lookups: counts.failed_lookups.into(),
        grave_error: (counts.error_number != 0).then_some(Errno(counts.error_number as u16)),
        fetched_bytes: counts.fetched,
        read,
        written,
        ..Work::default()
    };
    work[Activity::Read].calls += work.read.sizes.iter().sum::<u64>();
    work[Activity::Write].calls += work.written.sizes.iter().sum::<u64>();
    work
}
