//! The sampler's loop: name what the kernel announces as it comes, obey commands, and sample on each tick.

use std::{
    collections::VecDeque,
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
    clock,
    commands::{Command, Inbox, Reply},
    held::{Held, Namer},
    labels::Labels,
    names::Names,
    processes::{LAST_WORD, Processes},
    readers::Readers,
    runs::Runs,
    settings::{Settings, Tuning},
};
use crate::{
    gpus::Watcher,
    heap,
    identity::Elders,
    increments::{self, Sample},
    privilege,
    probe::{Announcement, Probe},
    snapshot::Snapshot,
    uptime::Uptime,
};

/// Announcements that are handled before the clock is looked at again.
const BATCH: usize = 256;

/// More than the ring buffer holds, yet bounded, since it can fill as fast as it is emptied.
const RING: usize = 32_768;

/// The details that may wait for names, beyond those of the ticks.
const HELD_DETAILS: usize = 4096;

/// How often names are looked for while a sample is held.
const RETRY: Duration = Duration::from_millis(10);

pub struct Worker {
    probe: Probe,
    names: Names,
    labels: Labels,
    processes: Processes,
    runs: Runs,
    gpus: Watcher,
    readers: Readers,
    tuning: Tuning,
    /// The subtrees that are watched, of which none stand for all. None if only runs are.
    cgroups: Option<Vec<String>>,
    /// The names of the site probes.
    sites: Vec<Arc<str>>,
    /// The oldest come first.
    held: VecDeque<Held>,
    /// Those who wait for a last sample, and since when the first has.
    closing: (Vec<Reply<()>>, Uptime),
    /// When the last sample was taken, and how many increments it had.
    sampled: (Uptime, usize),
    /// When finished series and unused names were last looked for.
    swept: Uptime,
    /// Whether a last sample has been taken since, as for a job that has ended.
    has_ending: bool,
    /// When finished series alone were last looked for.
    surveyed: Uptime,
    /// The calls that the kernel had not counted, at the last sample.
    lost: u64,
}

impl Worker {
    pub fn new(
        Settings { probe, tuning }: Settings,
        publish: watch::Sender<Arc<Snapshot>>,
        recorder: increments::Sender,
    ) -> anyhow::Result<Self> {
        let processes = Processes::new();
        let attached = Probe::attach(&probe)?;
        attached.set_file_names(tuning.file_names);
        privilege::give_up().context("cannot drop a capability")?;
        Ok(Self {
            names: Names::new(&tuning)?,
            labels: Labels::default(),
            processes,
            probe: attached,
            runs: Runs::new(),
            gpus: Watcher::default(),
            readers: Readers::new(&tuning, publish, recorder),
            tuning,
            cgroups: (!probe.cgroups.is_empty() || probe.excluded_cgroups != ["/"])
                .then_some(probe.cgroups),
            sites: probe.sites.iter().map(|site| site.name.as_str().into()).collect(),
            held: VecDeque::new(),
            closing: Default::default(),
            sampled: (Uptime::now(), 0),
            swept: Uptime::now(),
            has_ending: false,
            surveyed: Uptime::now(),
            lost: 0,
        })
    }

    pub fn run(mut self, stopped: &PipeReader, mut inbox: Inbox) -> anyhow::Result<()> {
        loop {
            self.sweep();
            self.sample(true, Vec::new())?;
            self.follow_preemption()?;
            let mut tick = self.next_tick();
            while let Some(wait) = tick.checked_duration_since(Instant::now()) {
                let wait = if self.held.is_empty() && self.closing.0.is_empty() {
                    wait
                } else {
                    wait.min(RETRY)
                };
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
                } else if self.probe.wants_draining()
                    || self.probe.wants_tallies_drained() && self.has_room()
                {
                    self.sweep();
                    self.sample(false, Vec::new())?;
                }
                self.close()?;
                self.release(false);
            }
        }
    }

    /// Changes to hooks that stay exact, once the kernel has been switched to preempt its own code.
    fn follow_preemption(&mut self) -> anyhow::Result<()> {
        match self.probe.successor() {
            None => {}
            Some(Err(error)) => {
                tracing::warn!("the kernel has begun to preempt, and calls may be missed: {error}")
            }
            Some(Ok(next)) => {
                self.sample(false, Vec::new())?;
                self.probe.give_way(next)?;
                tracing::info!("the kernel has begun to preempt, and the hooks have been changed");
            }
        }
        Ok(())
    }

    /// While it has none, the kernel counts new files for their folders alone.
    fn has_room(&self) -> bool {
        self.held.iter().map(Held::details).sum::<usize>() < HELD_DETAILS
    }

    fn next_tick(&self) -> Instant {
        Instant::now() + clock::until_next_tick(SystemTime::now(), self.tuning.interval)
    }

    fn obey(&mut self, commands: Vec<Command>) -> anyhow::Result<()> {
        let mut wanting_samples = Vec::new();
        for command in commands {
            match command {
                Command::Tune(tuning, reply) => reply.send(self.tune(*tuning)?),
                Command::Sample(reply) => wanting_samples.push(reply),
                Command::LastSample(reply) => {
                    // The ends that came before it must be known by then.
                    self.learn_names(RING);
                    if self.closing.0.is_empty() {
                        self.closing.1 = Uptime::now();
                    }
                    self.closing.0.push(reply);
                }
                Command::Follow { caller, owner, reply } => {
                    reply.send(self.runs.begin(self.probe.follower(), caller, owner))
                }
                Command::Unfollow(run, reply) => {
                    self.runs.end(self.probe.follower(), run);
                    reply.send(());
                }
            }
        }
        if wanting_samples.is_empty() { Ok(()) } else { self.sample(false, wanting_samples) }
    }

    /// Takes the last sample that callers wait for, if it is time.
    fn close(&mut self) -> anyhow::Result<()> {
        let (replies, since) = &mut self.closing;
        if replies.is_empty()
            || Uptime::now() - *since < LAST_WORD && self.processes.is_unsettled(*since)
        {
            return Ok(());
        }
        let replies = std::mem::take(replies);
        self.has_ending = true;
        self.sample(false, replies)
    }

    fn tune(&mut self, tuning: Tuning) -> anyhow::Result<()> {
        if tuning.mounts != self.tuning.mounts {
            // What the kernel holds was counted under the old filter.
            self.sample(false, Vec::new())?;
            self.release(true);
            let (watched, left_out) = self.names.set_filter(tuning.mounts.clone());
            self.probe.sweep(&watched);
            left_out.into_iter().for_each(|token| self.probe.ignore(token));
        }
        self.probe.set_file_names(tuning.file_names);
        self.names.set_rules(tuning.identity.clone());
        self.readers.ledger.set_limits(tuning.max_series, tuning.keep_finished);
        self.tuning = tuning;
        Ok(())
    }

    fn learn_names(&mut self, most: usize) {
        for _ in 0..most {
            let names = &mut self.names;
            match self.probe.next_announcement() {
                None => return,
                Some((token, Announcement::Origin(seen, audience))) => {
                    let from = self.processes.lineage(seen.pid);
                    if !names.learn_origin(token, seen, audience, from) {
                        self.probe.spare(token);
                    }
                }
                Some((token, Announcement::Mount(seen))) => {
                    if !names.learn_mount(token, &seen) {
                        self.probe.ignore(token);
                    }
                }
                Some((origin, Announcement::Tally(seen))) => {
                    self.labels.learn(origin, seen, &self.processes)
                }
                Some((origin, Announcement::Process(seen))) => {
                    let id = seen.id;
                    self.processes.learn(origin, seen);
                    if let Some(lineage) = (origin != 0).then(|| names.lineage(origin)).flatten() {
                        self.processes.set_lineage(id, lineage);
                    }
                }
            }
        }
    }

    /// Looks for finished series and unused names, if it is time.
    fn sweep(&mut self) {
        let (now, shortest) = (Uptime::now(), Duration::from_secs(1));
        let usual = (self.tuning.keep_finished / 8).clamp(shortest, Duration::from_secs(30));
        let is_due = now - self.swept >= if self.names.are_short() { shortest } else { usual };
        // So that the live views soon mark a job that has ended.
        if is_due || self.has_ending && now - self.surveyed >= shortest {
            (self.has_ending, self.surveyed) = (false, now);
            self.readers.ledger.expire(now, &mut self.names.survey());
        }
        if !is_due {
            return;
        }
        self.swept = now;
        let mut in_use = self.probe.tokens_in_use();
        in_use.extend(self.held.iter().flat_map(Held::tokens));
        in_use.extend(self.labels.tokens().chain(self.processes.origins()));
        self.probe.sweep(&self.names.sweep(&in_use));
        heap::release();
    }

    fn sample(&mut self, is_tick: bool, replies: Vec<Reply<()>>) -> anyhow::Result<()> {
        // Before the drain: what begins between the two and makes a call then is in this sample.
        let elders = self
            .readers
            .want_elders()
            .then(|| self.cgroups.as_deref().map(Elders::find).unwrap_or_default());
        self.learn_names(RING);
        self.names.refresh();

        let ((start, expected), now) = (self.sampled, Uptime::now());
        // Again, for the last tallies of a job that has ended just now, whose record this sample can finish.
        self.learn_names(RING);
        let sample = Sample::new(start, now, self.tuning.interval, self.probe.mode());
        let increments = Vec::with_capacity(expected + expected / 8);
        let mut held = Held::new(Sample { is_tick, increments, elders, ..sample }, replies);
        let Self { probe, names, labels, processes, runs, sites, tuning, .. } = self;
        let namer = &mut Namer { names, runs, sites, tuning };
        let freed = probe.drain_tallies(now, |index, taken| {
            if let Some(label) = labels.get(index) {
                held.enter_detail(namer, label.clone(), taken, true);
            }
        })?;
        labels.forget(freed);
        held.sample.inherited = processes.inherited();
        for (role, used) in processes.take(now, |origin| namer.names.lacks_cgroup(origin)) {
            held.enter_effort(namer, role, used, true);
        }
        for (key, age) in probe.drain(now, |key, calls| held.enter(namer, key, calls, true))? {
            held.enter_pending(namer, key, age);
        }
        if held.sample.elders.is_some() {
            // The recorder drops this sample's counts, so their details must not come with the next.
            labels.forget(probe.drain_tallies(now, |_, _| {})?);
        }
        held.sample.runs = runs.sample(probe.follower());
        let (lost, since) = self.probe.lost_calls();
        held.sample.lost_since = (lost != std::mem::replace(&mut self.lost, lost)).then_some(since);
        held.sample.gpus = self.gpus.take(&self.tuning.gpus, self.tuning.interval);
        self.sampled = (now, held.sample.increments.len());
        held.took = Uptime::now() - now;
        self.held.push_back(held);
        self.release(false);
        Ok(())
    }

    /// Hands out the samples that have all their names, in order. With `force`, every one has.
    fn release(&mut self, force: bool) {
        let now = Uptime::now();
        let overdue =
            self.held.iter().rposition(|it| force || it.deadline <= now).map_or(0, |at| at + 1);
        if overdue > 0 {
            // On a busy node the time can be up before the ring has been read again.
            self.learn_names(RING);
        }
        let Self { probe, names, runs, readers, sites, tuning, held, .. } = self;
        for at in 0.. {
            let namer = &mut Namer { names, runs, sites, tuning };
            let is_named = |first: &mut Held| first.retry(namer, at >= overdue);
            let Some(Held { sample, replies, took, .. }) = held.pop_front_if(is_named) else {
                return;
            };
            names.find_heavy(&sample).into_iter().for_each(|origin| probe.tally(origin));
            readers.hand_out(sample, |snapshot| {
                (snapshot.hooks, snapshot.lost, snapshot.took) =
                    (probe.hooks(), probe.lost(), took);
                snapshot.tables.extend(names.tables().into_iter().chain(probe.tables()));
                snapshot.tables.push(runs.table_use());
            });
            replies.into_iter().for_each(|reply| reply.send(()));
        }
    }
}
