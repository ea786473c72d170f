//! The kernel side: loads and attaches the programs, and hands out plain counters. No other module
//! knows aya, BTF or the layout of a map.

mod btf;
mod builds;
mod cells;
mod commands;
mod error;
mod events;
mod hooks;
mod library;
mod life;
mod links;
mod load;
mod memory;
mod pending;
mod points;
#[cfg(test)]
mod portability;
mod preemption;
mod runs;
mod settings;
mod syscalls;
mod tables;
mod tallies;

use std::{
    collections::{BTreeMap, HashSet},
    hash::{BuildHasher, RandomState},
    os::fd::{AsFd, BorrowedFd},
    sync::Arc,
    time::Duration,
};

use aya_log::EbpfLogger;
use nix::time::{ClockId, clock_gettime};
use profiler_common::{
    Op,
    errand::table,
    layout::{Call, account_of, verdict},
};

use crate::{calls::Calls, uptime::Uptime};
pub use profiler_common::{
    Group,
    layout::{MAX_SITES, Token, token},
    runs::{RUNS, RunId},
};

pub use self::{
    btf::check_btf,
    cells::{Key, What},
    error::Error,
    events::{Announcement, Audience},
    load::check_privileges,
    runs::Follower,
    settings::{Attach, Settings, Site, Target},
    tallies::Taken,
};
use self::{
    cells::Cells,
    events::Events,
    hooks::Attached,
    memory::Control,
    pending::Pending,
    preemption::Preemption,
    tables::{Courier, Table},
    tallies::Tallies,
};
use crate::{
    heap,
    snapshot::{Hook, TableUse},
};

/// The attached programs and their maps. Dropping it, or the end of the process, detaches them.
pub struct Probe {
    attached: Attached,
    control: Control,
    cells: Cells,
    tallies: Tallies,
    pending: Pending,
    events: Events,
    follower: Follower,
    tokens: Table<Token, u32>,
    logger: EbpfLogger<&'static dyn log::Log>,
    /// The kernel's count of failed announcements when it was last told to try them again.
    unannounced: u64,
    /// The runs that the kernel has skipped, of hooks and of site probes: by the last drain, and in earlier probes.
    skipped: [u64; 2],
    skipped_earlier: u64,
    /// When that was last read, and when it had been before the last drain.
    checked: Uptime,
    unchecked_since: Uptime,
    settings: Settings,
    seed: u64,
    preemption: Preemption,
    /// Whether the hooks were chosen for a kernel that preempts its own code.
    is_guarded: bool,
}

impl Probe {
    pub fn attach(settings: &Settings) -> Result<Self, Error> {
        Self::new(settings, RandomState::new().hash_one(()), false)
    }

    fn new(settings: &Settings, seed: u64, preempts: bool) -> Result<Self, Error> {
        let probe = Self::load_and_attach(settings, seed, preempts);
        heap::release();
        probe
    }

    fn load_and_attach(settings: &Settings, seed: u64, preempts: bool) -> Result<Self, Error> {
        check_privileges()?;
        let (kernel, preemption) = (btf::Kernel::read()?, Preemption::read());
        let preempts = preempts || preemption.is_on(false);
        let mut ebpf = load::load(settings, &kernel, seed, preempts)?;
        // The maps must be ready before the first program runs.
        let courier = &Courier::new(&mut ebpf, preempts)?;
        let control = Control::new(&load::duplicate(&ebpf, "CONTROL")?)?;
        let cells = Cells::new(&ebpf, courier)?;
        let tallies = Tallies::new(&ebpf, courier)?;
        let pending = Pending::new(&ebpf, courier)?;
        let events = Events::new(load::open(&ebpf, "EVENTS")?);
        let follower = Follower::new(&ebpf, courier)?;
        let tokens = Table::open(&ebpf, table::TOKENS, courier)?;
        let logger = EbpfLogger::init(&mut ebpf).map_err(Error::failed("read the probes' log"))?;
        let attached = hooks::attach(&mut ebpf, &kernel, settings, preempts)?;
        if attached.has(points::TASK_WORK) {
            control.set_sees_task_work();
        }
        Ok(Self {
            attached,
            control,
            cells,
            tallies,
            pending,
            events,
            follower,
            tokens,
            logger,
            unannounced: 0,
            skipped: [0; 2],
            skipped_earlier: 0,
            checked: Uptime::now(),
            unchecked_since: Uptime::now(),
            settings: settings.clone(),
            seed,
            preemption,
            is_guarded: preempts,
        })
    }

    /// Attaches probes for a kernel that has begun to preempt its own code, if it has. They run beside
    /// these until [`Self::give_way`].
    pub fn successor(&mut self) -> Option<Result<Self, Error>> {
        if self.is_guarded || !self.preemption.is_on(self.skipped[0] > 0) {
            return None;
        }
        self.is_guarded = true;
        Some(Self::new(&self.settings, self.seed, true))
    }

    /// Call it just after a drain. What `next` has counted so far, these have too.
    pub fn give_way(&mut self, mut next: Self) -> Result<(), Error> {
        next.control.inherit(&self.control);
        next.follower.inherit(&mut self.follower);
        next.control.advance_epoch();
        next.skipped_earlier = self.skipped.iter().sum();
        next.drain(Uptime::now(), |_, _| {})?;
        next.tallies.discard(&next.control)?;
        let old = std::mem::replace(self, next);
        // Detaching takes seconds. Without a thread it is done here.
        let _ = std::thread::Builder::new().spawn(move || drop(old));
        Ok(())
    }

    /// `fentry`, `kprobe` or `tracepoint`.
    pub fn mode(&self) -> &'static str {
        self.attached.mode
    }

    pub fn follower(&mut self) -> &mut Follower {
        &mut self.follower
    }

    pub fn hooks(&self) -> Arc<[Hook]> {
        self.attached.hooks.clone()
    }

    /// The next token that the kernel has explained. It does so before it first counts under one,
    /// unless the ring buffer is full.
    pub fn next_announcement(&mut self) -> Option<(Token, Announcement)> {
        let next = self.events.next(&self.control);
        if let Some((_, Announcement::Tally(it))) = &next {
            self.tallies.note_announced(it.index, account_of(it.uid), Uptime::now());
        }
        next
    }

    /// Takes what the announced tallies have counted, and returns those that it has freed. Call it before
    /// [`Self::drain`], whose counts then include these.
    pub fn drain_tallies(
        &mut self,
        now: Uptime,
        take: impl FnMut(u32, Taken),
    ) -> Result<Vec<u32>, Error> {
        self.tallies.drain(now, &self.control, take)
    }

    /// Takes what was counted since the last time, and frees the cells that have long been idle.
    /// Returns the calls that have not returned, each with its age.
    pub fn drain(
        &mut self,
        now: Uptime,
        count: impl FnMut(Key, Calls),
    ) -> Result<Vec<(Key, Duration)>, Error> {
        self.logger.flush();
        // It takes a system call for each program, and none is skipped until the kernel is switched.
        self.unchecked_since = self.checked;
        if self.is_guarded || now - self.checked >= Duration::from_secs(5) {
            (self.skipped, self.checked) = (self.attached.skipped_runs(), now);
        }
        let clock = Duration::from(
            clock_gettime(ClockId::CLOCK_MONOTONIC).map_err(Error::failed("read the clock"))?,
        );
        let pending = self.pending.calls(clock, &self.control);
        self.tallies.note_pending(&pending, now);
        let retired = self.cells.drain(now, &pending, &self.control, count)?;
        let unannounced = self.control.unannounced();
        if retired || unannounced != self.unannounced {
            self.unannounced = unannounced;
            self.control.advance_epoch();
        }
        let age = |call: &Call| clock.saturating_sub(Duration::from_nanos(call.start_ns));
        let key = |call: &Call| {
            let key = self.cells.key(call.cell as usize)?;
            let waits_for_lock = call.traits & Call::WAITS_FOR_LOCK != 0;
            Some(if waits_for_lock { Key { what: What::Op(Op::Lock), ..key } } else { key })
        };
        // A thread can be stopped between an interruption and its call's restart.
        let waiting = pending.iter().filter(|call| call.traits & Call::INTERRUPTED == 0);
        Ok(waiting.filter_map(|call| Some((key(call)?, age(call)))).collect())
    }

    /// Whether it should be drained before the next tick, or cells could run out.
    pub fn wants_draining(&self) -> bool {
        self.cells.are_going_fast(&self.control)
    }

    /// The same for tallies.
    pub fn wants_tallies_drained(&self) -> bool {
        self.tallies.are_going_fast(&self.control)
    }

    /// The tokens under which counts may still arrive without a new announcement.
    pub fn tokens_in_use(&self) -> HashSet<Token> {
        self.cells.keys().flat_map(|key| [key.origin, key.mount]).collect()
    }

    /// The chores that need not be done with each sample. The kernel will announce `tokens` again if it meets them.
    pub fn sweep(&mut self, tokens: &[Token]) {
        self.events.drop_abandoned();
        for token in tokens {
            // The only failure is that the kernel has evicted it already.
            self.tokens.remove(*token);
        }
        if !tokens.is_empty() {
            self.control.advance_epoch();
        }
    }

    /// Makes the kernel stop counting under a token.
    pub fn ignore(&mut self, token: Token) {
        // If this fails the calls are counted, and thrown away by the caller as they are until it takes effect.
        self.tokens.put(token, verdict::IGNORED, 0);
        self.control.advance_epoch();
    }

    /// Makes the kernel keep no tallies for an origin.
    pub fn spare(&mut self, origin: Token) {
        // If this fails they are kept, and thrown away by the caller.
        self.tokens.put(origin, verdict::PLAIN, 0);
        self.control.advance_epoch();
    }

    /// Takes that back.
    pub fn tally(&mut self, origin: Token) {
        // If this fails, its load has no folder.
        self.tokens.put(origin, verdict::ANNOUNCED, 0);
        self.control.advance_epoch();
    }

    /// For the tallies that are made from now on.
    pub fn set_file_names(&self, are_wanted: bool) {
        self.control.set_hides_names(!are_wanted);
    }

    /// Calls that could not be counted, by reason.
    pub fn lost(&self) -> BTreeMap<&'static str, u64> {
        let skipped = self.skipped_earlier + self.skipped.iter().sum::<u64>();
        self.control.lost().into_iter().chain([("preempted", skipped)]).collect()
    }

    /// Those of them that were file calls, and so are missing from some record. Any that are new with
    /// the last drain were lost after the time that comes with them.
    pub fn lost_calls(&self) -> (u64, Uptime) {
        let of_files =
            self.control.lost().into_iter().filter(|(reason, _)| *reason != "probe_calls");
        let calls = of_files.map(|(_, calls)| calls).sum::<u64>();
        (calls + self.skipped_earlier + self.skipped[0], self.unchecked_since)
    }

    pub fn tables(&self) -> [TableUse; 4] {
        let [threads, requests] = self.pending.tables();
        [
            self.cells.table_use(&self.control),
            self.tallies.table_use(&self.control),
            threads,
            requests,
        ]
    }
}

/// Readable while announcements wait.
impl AsFd for Probe {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }
}
