//! The sampler's loop: name what the kernel announces as it comes, obey commands, and sample on each tick.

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
    Command, Inbox, Settings, Tuning, clock,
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
    tuning: Tuning,
    /// When finished series and unused names were last looked for.
    swept: Instant,
    publish: watch::Sender<Arc<Snapshot>>,
}

impl Worker {
    pub fn new(settings: Settings, publish: watch::Sender<Arc<Snapshot>>) -> anyhow::Result<Self> {
        let Settings { probe, tuning } = settings;
        Ok(Self {
            names: Names::new(&tuning)?,
            probe: Probe::attach(&probe)?,
            unnamed: Vec::new(),
            ledger: Ledger::new(tuning.max_series, tuning.keep_finished),
            sites: probe.sites.iter().map(|site| site.name.as_str().into()).collect(),
            tuning,
            swept: Instant::now(),
            publish,
        })
    }

    pub fn run(mut self, stopped: &PipeReader, mut inbox: Inbox) -> anyhow::Result<()> {
        loop {
            self.sample()?;
            let mut tick = self.next_tick();
            while let Some(wait) = tick.checked_duration_since(Instant::now()) {
                let mut sources = [stopped.as_fd(), inbox.as_fd(), self.probe.as_fd()]
                    .map(|fd| PollFd::new(fd, PollFlags::POLLIN));
                match ppoll(&mut sources, Some(wait.into()), None) {
                    Ok(_) | Err(Errno::EINTR) => {}
                    Err(error) => return Err(error).context("cannot wait for the next sample"),
                }
                let [stops, has_commands, _] = sources.map(|source| source.any() == Some(true));
                if stops {
                    return Ok(());
                }
                self.learn_names(BATCH);
                if has_commands {
                    inbox.take().into_iter().try_for_each(|command| self.obey(command))?;
                    // The interval may have become shorter.
                    tick = tick.min(self.next_tick());
                }
            }
        }
    }

    fn next_tick(&self) -> Instant {
        Instant::now() + clock::until_next_tick(SystemTime::now(), self.tuning.interval)
    }

    fn obey(&mut self, command: Command) -> anyhow::Result<()> {
        match command {
            Command::Tune(tuning, reply) => reply.send(self.tune(*tuning)?),
        }
        Ok(())
    }

    fn tune(&mut self, tuning: Tuning) -> anyhow::Result<()> {
        if tuning.mounts != self.tuning.mounts {
            // What the kernel holds was counted under the old filter.
            self.sample()?;
            let (watched, left_out) = self.names.set_filter(tuning.mounts.clone());
            self.probe.sweep(&watched);
            left_out.into_iter().for_each(|token| self.probe.ignore(token));
        }
        self.names.set_rules(tuning.identity.clone());
        self.ledger.set_limits(tuning.max_series, tuning.keep_finished);
        self.tuning = tuning;
        Ok(())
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
        let sweep_period =
            (self.tuning.keep_finished / 4).clamp(Duration::from_secs(1), Duration::from_secs(10));
        if now - self.swept >= sweep_period {
            self.swept = now;
            self.ledger.expire(now, self.names.survey());
            self.probe.sweep(&self.names.sweep(&self.probe.tokens_in_use()));
            heap::release();
        }

        let previous = self.publish.borrow().clone();
        self.publish.send_replace(Arc::new(Snapshot {
            sequence: previous.sequence + 1,
            started: previous.started,
            interval: self.tuning.interval,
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
                sources::vet(&mut counts, &mount.fstype, &self.tuning.vouched_fstypes);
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
        let interval = self.tuning.interval;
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
