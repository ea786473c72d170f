//! The sampler's loop: name what the kernel announces as it comes, and sample on each tick.

use std::{
    io::PipeReader,
    os::fd::AsFd,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use anyhow::Context;
use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, ppoll},
};
use tokio::sync::watch;

use super::{
    Settings, clock,
    ledger::Ledger,
    names::{Name, Names},
};
use crate::{
    identity::{self, Mounts},
    probe::{Announcement, Key, Probe},
    snapshot::{Mount, OpCounters, Snapshot, Workload},
};

/// How often the names that are no longer used are looked for.
const SWEEP: Duration = Duration::from_secs(10);
/// Announcements that are handled before the clock is looked at again.
const BATCH: usize = 256;

pub struct Worker {
    probe: Probe,
    host_mounts: Mounts,
    workloads: Names<Workload>,
    mounts: Names<Mount>,
    /// Counts that wait one interval for a name.
    unnamed: Vec<(Key, OpCounters)>,
    ledger: Ledger,
    swept: Instant,
    publish: watch::Sender<Arc<Snapshot>>,
}

impl Worker {
    pub fn new(settings: &Settings, publish: watch::Sender<Arc<Snapshot>>) -> anyhow::Result<Self> {
        Ok(Self {
            host_mounts: Mounts::open(identity::root())
                .context("cannot read the host's mountinfo; mount /proc")?,
            probe: Probe::attach(&settings.probe)?,
            workloads: Names::of_workloads(),
            mounts: Names::of_mounts(),
            unnamed: Vec::new(),
            ledger: Ledger::new(settings.max_series),
            swept: Instant::now(),
            publish,
        })
    }

    pub fn run(mut self, stopped: &PipeReader) -> anyhow::Result<()> {
        let interval = self.publish.borrow().interval;
        loop {
            self.sample()?;
            let tick = Instant::now() + clock::until_next_tick(SystemTime::now(), interval);
            while let Some(wait) = tick.checked_duration_since(Instant::now()) {
                let mut sources = [stopped.as_fd(), self.probe.as_fd()]
                    .map(|fd| PollFd::new(fd, PollFlags::POLLIN));
                match ppoll(&mut sources, Some(wait.into()), None) {
                    Ok(_) if sources[0].any() == Some(true) => return Ok(()),
                    Ok(_) | Err(Errno::EINTR) => self.learn_names(BATCH),
                    Err(error) => return Err(error).context("cannot wait for the next sample"),
                }
            }
        }
    }

    fn learn_names(&mut self, most: usize) {
        for _ in 0..most {
            let Some((token, announcement)) = self.probe.next_announcement() else { return };
            let watched = match announcement {
                Announcement::Origin(seen) => {
                    let mut names = identity::Workloads::new(identity::root(), Default::default());
                    let naming = names.begin(seen);
                    self.workloads.learn(token, || Some(names.finish(naming).workload))
                }
                Announcement::Mount(seen) => {
                    self.mounts.learn(token, || self.host_mounts.name(&seen))
                }
            };
            if !watched {
                self.probe.ignore(token);
            }
        }
    }

    fn sample(&mut self) -> anyhow::Result<()> {
        let (now, time) = (Instant::now(), SystemTime::now());
        // More than the ring buffer holds, yet bounded, since it can fill as fast as it is emptied.
        self.learn_names(16 * BATCH);
        self.host_mounts.refresh();
        self.count(now)?;
        if now - self.swept >= SWEEP {
            self.swept = now;
            let in_use = self.probe.tokens_in_use();
            self.probe
                .forget(&[self.workloads.sweep(&in_use), self.mounts.sweep(&in_use)].concat());
        }

        let previous = self.publish.borrow().clone();
        self.publish.send_replace(Arc::new(Snapshot {
            sequence: previous.sequence + 1,
            started: previous.started,
            interval: previous.interval,
            time,
            series: self.ledger.series(),
            mounts: self.ledger.mounts(),
            hooks: self.probe.hooks(),
            lost: self.probe.lost(),
            tables: [self.ledger.table_use()].into_iter().chain(self.probe.tables()).collect(),
            took: now.elapsed(),
        }));
        Ok(())
    }

    fn count(&mut self, now: Instant) -> anyhow::Result<()> {
        for (key, counts) in std::mem::take(&mut self.unnamed) {
            if let Some((workload, mount)) =
                self.workloads.get_now(key.origin).zip(self.mounts.get_now(key.mount))
            {
                self.ledger.add(workload, mount, key.op, &counts);
            }
        }
        self.probe.drain(now, |key, counts| {
            match (self.workloads.get(key.origin), self.mounts.get(key.mount)) {
                (Name::Known(workload), Name::Known(mount)) => {
                    self.ledger.add(workload, mount, key.op, counts)
                }
                (Name::LeftOut, _) | (_, Name::LeftOut) => {}
                _ => self.unnamed.push((key, counts.clone())),
            }
        })?;
        Ok(())
    }
}
