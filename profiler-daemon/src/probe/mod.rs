//! The kernel side: loads and attaches the programs, and hands out plain counters. No other module
//! knows aya, BTF or the layout of a map.

mod btf;
mod cells;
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
mod runs;
mod settings;
mod syscalls;

use std::{
    collections::{BTreeMap, HashSet},
    os::fd::{AsFd, BorrowedFd},
    sync::Arc,
    time::Duration,
};

use aya::maps::{HashMap, MapData};
use aya_log::EbpfLogger;
use nix::time::{ClockId, clock_gettime};
use profiler_common::layout::{Call, verdict};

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
    runs::{Follower, Membership},
    settings::{Attach, Settings, Site, Target},
};
use self::{cells::Cells, events::Events, hooks::Attached, memory::Control, pending::Pending};
use crate::{
    heap,
    snapshot::{Hook, TableUse},
};

/// The attached programs and their maps. Dropping it, or the end of the process, detaches them.
pub struct Probe {
    attached: Attached,
    control: Control,
    cells: Cells,
    pending: Pending,
    events: Events,
    follower: Follower,
    tokens: HashMap<MapData, Token, u32>,
    logger: EbpfLogger<&'static dyn log::Log>,
    /// The kernel's count of failed announcements when it was last told to try them again.
    unannounced: u64,
    /// The kernel's count of skipped runs at the last sweep.
    skipped: u64,
}

impl Probe {
    pub fn attach(settings: &Settings) -> Result<Self, Error> {
        let probe = Self::load_and_attach(settings);
        heap::release();
        probe
    }

    fn load_and_attach(settings: &Settings) -> Result<Self, Error> {
        check_privileges()?;
        let kernel = btf::Kernel::read()?;
        let mut ebpf = load::load(settings, &kernel)?;
        // The maps must be ready before the first program runs.
        let control = Control::new(&load::duplicate(&ebpf, "CONTROL")?)?;
        let cells = Cells::new(&ebpf)?;
        let pending = Pending::new(&ebpf)?;
        let events = Events::new(load::open(&ebpf, "EVENTS")?);
        let follower = Follower::new(&ebpf)?;
        let tokens = load::open(&ebpf, "TOKENS")?;
        let logger = EbpfLogger::init(&mut ebpf).map_err(Error::failed("read the probes' log"))?;
        let attached = hooks::attach(&mut ebpf, &kernel, settings)?;
        Ok(Self {
            attached,
            control,
            cells,
            pending,
            events,
            follower,
            tokens,
            logger,
            unannounced: 0,
            skipped: 0,
        })
    }

    /// `fentry` or `tracepoint`.
    pub fn mode(&self) -> &'static str {
        self.attached.mode
    }

    /// None on a kernel that cannot follow runs.
    pub fn follower(&mut self) -> Option<&mut Follower> {
        self.attached.sees_forks().then_some(&mut self.follower)
    }

    pub fn hooks(&self) -> Arc<[Hook]> {
        self.attached.hooks.clone()
    }

    /// The next token that the kernel has explained. It does so before it first counts under one,
    /// unless the ring buffer is full.
    pub fn next_announcement(&mut self) -> Option<(Token, Announcement)> {
        self.events.next()
    }

    /// Takes what was counted since the last time, and frees the cells that have long been idle.
    /// Returns the calls that have not returned, each with its age.
    pub fn drain(
        &mut self,
        now: Uptime,
        count: impl FnMut(Key, Calls),
    ) -> Result<Vec<(Key, Duration)>, Error> {
        self.logger.flush();
        let clock = Duration::from(
            clock_gettime(ClockId::CLOCK_MONOTONIC).map_err(Error::failed("read the clock"))?,
        );
        let pending = self.pending.calls(clock, &self.control);
        let retired = self.cells.drain(now, &pending, &self.control, count)?;
        let unannounced = self.control.unannounced();
        if retired || unannounced != self.unannounced {
            self.unannounced = unannounced;
            self.control.advance_epoch();
        }
        let age = |call: &Call| clock.saturating_sub(Duration::from_nanos(call.start_ns));
        Ok(pending
            .iter()
            .filter_map(|call| Some((self.cells.key(call.cell as usize)?, age(call))))
            .collect())
    }

    /// Whether it should be drained before the next tick, or cells could run out.
    pub fn wants_draining(&self) -> bool {
        self.cells.are_going_fast(&self.control)
    }

    /// The tokens under which counts may still arrive without a new announcement.
    pub fn tokens_in_use(&self) -> HashSet<Token> {
        self.cells.keys().flat_map(|key| [key.origin, key.mount]).collect()
    }

    /// The chores that need not be done with each sample. The kernel will announce `tokens` again if it meets them.
    pub fn sweep(&mut self, tokens: &[Token]) {
        self.events.drop_abandoned();
        self.skipped = self.skipped.max(self.attached.skipped_runs());
        for token in tokens {
            // The only failure is that the kernel has evicted it already.
            let _ = self.tokens.remove(token);
        }
        if !tokens.is_empty() {
            self.control.advance_epoch();
        }
    }

    /// Makes the kernel stop counting under a token.
    pub fn ignore(&mut self, token: Token) {
        // If this fails the calls are counted, and thrown away by the caller as they are until it takes effect.
        let _ = self.tokens.insert(token, verdict::IGNORED, 0);
        self.control.advance_epoch();
    }

    /// Calls that could not be counted, by reason.
    pub fn lost(&self) -> BTreeMap<&'static str, u64> {
        self.control.lost().into_iter().chain([("preempted", self.skipped)]).collect()
    }

    /// Those of them that were file calls, and so are missing from some record.
    pub fn lost_calls(&self) -> u64 {
        let of_files =
            self.control.lost().into_iter().filter(|(reason, _)| *reason != "probe_calls");
        of_files.map(|(_, calls)| calls).sum::<u64>() + self.skipped
    }

    pub fn tables(&self) -> [TableUse; 3] {
        let [threads, requests] = self.pending.tables();
        [self.cells.table_use(&self.control), threads, requests]
    }
}

/// Readable while announcements wait.
impl AsFd for Probe {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.events.as_fd()
    }
}
