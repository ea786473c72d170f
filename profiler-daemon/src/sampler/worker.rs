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
    names::{Lookup, Names},
    sources,
};
use crate::{
    heap,
    probe::{Key, Probe, What},
    snapshot::{OpCounters, Snapshot},
};

/// Announcements that are handled before the clock is looked at again.
const BATCH: usize = 256;

/// A call is shown as pending from this age. Younger ones are merely in progress.
const PENDING_AGE: Duration = Duration::from_millis(250);

pub struct Worker {
    probe: Probe,
    names: Names,
    /// Counts that wait one interval for a name.
    unnamed: Vec<(Key, OpCounters)>,
    ledger: Ledger,
    /// The names of the site probes.
    sites: Vec<Arc<str>>,
    vouched_fstypes: Vec<String>,
    /// How often finished series and unused names are looked for.
    sweep_period: Duration,
    swept: Instant,
    publish: watch::Sender<Arc<Snapshot>>,
}

impl Worker {
    pub fn new(settings: &Settings, publish: watch::Sender<Arc<Snapshot>>) -> anyhow::Result<Self> {
        Ok(Self {
            names: Names::new(settings)?,
            probe: Probe::attach(&settings.probe)?,
            unnamed: Vec::new(),
            ledger: Ledger::new(settings.max_series, settings.keep_finished),
            sites: settings.probe.sites.iter().map(|site| site.name.as_str().into()).collect(),
            vouched_fstypes: settings.vouched_fstypes.clone(),
            sweep_period: (settings.keep_finished / 4)
                .clamp(Duration::from_secs(1), Duration::from_secs(10)),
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
            if !self.names.learn(token, announcement) {
                self.probe.ignore(token);
            }
        }
    }

    fn sample(&mut self) -> anyhow::Result<()> {
        let (now, time) = (Instant::now(), SystemTime::now());
        // More than the ring buffer holds, yet bounded, since it can fill as fast as it is emptied.
        self.learn_names(16 * BATCH);
        self.names.refresh();
        self.count(now)?;
        if now - self.swept >= self.sweep_period {
            self.swept = now;
            self.ledger.expire(now, self.names.survey());
            self.probe.sweep(&self.names.sweep(&self.probe.tokens_in_use()));
            heap::release();
        }

        let previous = self.publish.borrow().clone();
        self.publish.send_replace(Arc::new(Snapshot {
            sequence: previous.sequence + 1,
            started: previous.started,
            interval: previous.interval,
            time,
            series: self.ledger.all_series(),
            mounts: self.ledger.all_mounts(),
            probes: self.ledger.all_probe_series(),
            hooks: self.probe.hooks(),
            lost: self.probe.lost(),
            tables: [&self.ledger.tables()[..], &self.names.tables(), &self.probe.tables()]
                .concat(),
            took: now.elapsed(),
        }));
        Ok(())
    }

    fn count(&mut self, now: Instant) -> anyhow::Result<()> {
        let waited = std::mem::take(&mut self.unnamed);
        let mut count = |key: Key, mut counts: OpCounters, can_wait| match (
            self.names.look_up(key.origin, key.mount, can_wait),
            key.what,
        ) {
            (Lookup::Named(actor, mount), What::Op(op)) => {
                sources::vet(&mut counts, &mount.fstype, &self.vouched_fstypes);
                self.ledger.add(&actor, &mount, op, &counts);
            }
            (Lookup::Named(actor, _), What::Site(site)) => {
                self.ledger.add_probe_calls(&actor, &self.sites[site], &counts)
            }
            (Lookup::LeftOut, _) => {}
            (Lookup::NotYet, _) => self.unnamed.push((key, counts)),
        };
        for (key, counts) in waited {
            count(key, counts, false);
        }
        let pending = self.probe.drain(now, |key, counts| count(key, counts, true))?;

        self.ledger.clear_pending();
        let interval = self.publish.borrow().interval;
        for (key, age) in pending.into_iter().filter(|(_, age)| *age >= PENDING_AGE) {
            if let (Lookup::Named(actor, mount), What::Op(op)) =
                (self.names.look_up(key.origin, key.mount, age < interval), key.what)
            {
                self.ledger.add_pending(&actor, &mount, op, age);
            }
        }
        Ok(())
    }
}
