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

use super::{Command, Inbox, Refusal, Reply, Settings, Tuning, clock, tally::Tally};
use crate::{
    heap,
    probe::{Announcement, Probe},
    snapshot::Snapshot,
};

/// Announcements that are handled before the clock is looked at again.
const BATCH: usize = 256;

/// How often names are looked for while a caller waits for a sample.
const RETRY: Duration = Duration::from_millis(10);

pub struct Worker {
    probe: Probe,
    tally: Tally,
    tuning: Tuning,
    started: SystemTime,
    /// The callers that wait for all counts up to a moment to be named. The oldest come first.
    waiting: Vec<(Instant, Reply<Arc<Snapshot>>)>,
    /// When finished series and unused names were last looked for.
    swept: Instant,
    publish: watch::Sender<Arc<Snapshot>>,
}

impl Worker {
    pub fn new(settings: Settings, publish: watch::Sender<Arc<Snapshot>>) -> anyhow::Result<Self> {
        let Settings { probe, tuning } = settings;
        let (tally, probe) = (Tally::new(&tuning, &probe.sites)?, Probe::attach(&probe)?);
        Ok(Self {
            tally,
            probe,
            started: SystemTime::now(),
            tuning,
            waiting: Vec::new(),
            swept: Instant::now(),
            publish,
        })
    }

    pub fn run(mut self, stopped: &PipeReader, mut inbox: Inbox) -> anyhow::Result<()> {
        loop {
            self.sample()?;
            let mut tick = self.next_tick();
            while let Some(wait) = tick.checked_duration_since(Instant::now()) {
                let wait = if self.waiting.is_empty() { wait } else { wait.min(RETRY) };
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
                    self.obey(inbox.take())?;
                    // The interval may have become shorter.
                    tick = tick.min(self.next_tick());
                }
                self.answer_waiting();
            }
            self.answer_waiting();
        }
    }

    fn next_tick(&self) -> Instant {
        Instant::now() + clock::until_next_tick(SystemTime::now(), self.tuning.interval)
    }

    fn obey(&mut self, commands: Vec<Command>) -> anyhow::Result<()> {
        let mut wanting_samples = Vec::new();
        for command in commands {
            let (runs, kernel) = (&mut self.tally.runs, self.probe.follower());
            match command {
                Command::Tune(tuning, reply) => reply.send(self.tune(*tuning)?),
                Command::Sample(reply) => wanting_samples.push(reply),
                Command::Follow { caller, owner, reply } => reply.send(
                    kernel.map_or(Err(Refusal::Unsupported), |it| runs.begin(it, caller, owner)),
                ),
                Command::Files(run, reply) => {
                    reply.send(kernel.map(|it| runs.files(it, run)).unwrap_or_default())
                }
                Command::Unfollow(run, reply) => {
                    kernel.into_iter().for_each(|it| runs.end(it, run));
                    reply.send(());
                }
            }
        }
        if !wanting_samples.is_empty() {
            let now = Instant::now();
            self.count(now)?;
            self.waiting.extend(wanting_samples.into_iter().map(|reply| (now, reply)));
        }
        Ok(())
    }

    fn answer_waiting(&mut self) {
        if self.waiting.is_empty() {
            return;
        }
        let (now, time) = (Instant::now(), SystemTime::now());
        self.tally.enter_unnamed(now, &self.tuning);
        let ready = self.waiting.partition_point(|(asked, _)| self.tally.has_entered(*asked));
        if ready > 0 {
            let snapshot = Arc::new(self.snapshot(now, time));
            self.waiting.drain(..ready).for_each(|(_, reply)| reply.send(snapshot.clone()));
        }
    }

    fn tune(&mut self, tuning: Tuning) -> anyhow::Result<()> {
        if tuning.mounts != self.tuning.mounts {
            // What the kernel holds was counted under the old filter.
            self.sample()?;
            let (watched, left_out) = self.tally.names.set_filter(tuning.mounts.clone());
            self.probe.sweep(&watched);
            left_out.into_iter().for_each(|token| self.probe.ignore(token));
        }
        self.tally.names.set_rules(tuning.identity.clone());
        self.tally.ledger.set_limits(tuning.max_series, tuning.keep_finished);
        self.tuning = tuning;
        Ok(())
    }

    fn learn_names(&mut self, most: usize) {
        for _ in 0..most {
            let names = &mut self.tally.names;
            match self.probe.next_announcement() {
                None => return,
                Some((token, Announcement::Origin(seen, audience))) => {
                    names.learn_origin(token, seen, audience)
                }
                Some((token, Announcement::Mount(seen))) => {
                    if !names.learn_mount(token, &seen) {
                        self.probe.ignore(token);
                    }
                }
                Some((key, Announcement::File(path))) => {
                    if let Some(follower) = self.probe.follower() {
                        follower.name_file(key, path);
                    }
                }
            }
        }
    }

    fn sample(&mut self) -> anyhow::Result<()> {
        let (now, time) = (Instant::now(), SystemTime::now());
        self.count(now)?;
        let sweep_period =
            (self.tuning.keep_finished / 4).clamp(Duration::from_secs(1), Duration::from_secs(10));
        if now - self.swept >= sweep_period {
            self.swept = now;
            self.tally.expire(now);
            self.probe.sweep(&self.tally.names.sweep(&self.probe.tokens_in_use()));
            heap::release();
        }
        let mut snapshot = self.snapshot(now, time);
        snapshot.sequence += 1;
        self.publish.send_replace(Arc::new(snapshot));
        Ok(())
    }

    fn count(&mut self, now: Instant) -> anyhow::Result<()> {
        // More than the ring buffer holds, yet bounded, since it can fill as fast as it is emptied.
        self.learn_names(16 * BATCH);
        let Self { probe, tally, tuning, .. } = self;
        tally.names.refresh();
        tally.enter_unnamed(now, tuning);
        let pending =
            probe.drain(now, |key, counts| tally.enter((key, counts, now), true, tuning))?;
        tally.set_pending(pending, tuning.interval);
        Ok(())
    }

    /// It has the sequence number of the last one published.
    fn snapshot(&mut self, now: Instant, time: SystemTime) -> Snapshot {
        let Tally { names, ledger, runs, .. } = &mut self.tally;
        let sequence = self.publish.borrow().sequence;
        Snapshot {
            sequence,
            started: self.started,
            interval: self.tuning.interval,
            time,
            clock: now,
            series: ledger.all_series(),
            mounts: ledger.all_mounts(),
            probes: ledger.all_probe_series(),
            homes: ledger.all_homes(),
            runs: self.probe.follower().map(|kernel| runs.sample(kernel)).unwrap_or_default(),
            attach: self.probe.mode(),
            hooks: self.probe.hooks(),
            lost: self.probe.lost(),
            tables: [
                &ledger.tables()[..],
                &names.tables(),
                &self.probe.tables(),
                &[runs.table_use()],
            ]
            .concat(),
            took: now.elapsed(),
        }
    }
}
