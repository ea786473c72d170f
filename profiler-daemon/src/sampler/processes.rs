//! The processes of jobs, containers and runs: what each runs, and what it uses.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use nix::{time::clock_getcpuclockid, unistd::Pid};
use profiler_common::events::Resources;

use crate::{
    identity::{Actor, Lineage},
    increments::{Holding, Inherited, Peak, Used},
    probe::Token,
    sighting::{News, ProcessSighting},
    uptime::Uptime,
};

/// How often the CPU time of those that live on is read.
const READINGS: Duration = Duration::from_secs(10);

/// The kernel frees a thread within this time of its end, unless its parent is slow to wait for it.
pub const LAST_WORD: Duration = Duration::from_millis(150);

/// An origin, and what a process runs there.
pub type Role = (Token, Arc<Actor>);

struct Process {
    role: Role,
    /// In the daemon's pid namespace, or 0.
    pid: u32,
    /// It tells the process from a later one with its id.
    start_ns: u64,
    /// Whether it is among its program's processes yet. One that was forked is not at once, since most go on to execute another.
    is_counted: bool,
    charged_ns: u64,
    /// Of its threads that have ended.
    ended_ns: u64,
    has_ended: bool,
    inherited_bytes: u64,
    /// The last job that it or its makers were in.
    lineage: Option<Lineage>,
}

/// A thread whose CPU time is not final yet.
struct Ending {
    role: Role,
    cpu_ns: u64,
    since: Uptime,
}

type Bill = HashMap<Role, Used>;

pub struct Processes {
    live: HashMap<u32, Process>,
    ending: HashMap<u32, Ending>,
    bill: Bill,
    started: Uptime,
    read: Uptime,
    /// None if it has changed.
    inherited: Option<Inherited>,
}

impl Process {
    fn new(role: Role, seen: &ProcessSighting) -> Self {
        Self {
            role,
            pid: seen.pid,
            start_ns: seen.start_ns,
            is_counted: false,
            charged_ns: 0,
            ended_ns: 0,
            has_ended: false,
            inherited_bytes: 0,
            lineage: None,
        }
    }

    /// It has used at least so much since it was made.
    fn charge(&mut self, bill: &mut Bill, cpu_ns: u64) {
        if cpu_ns > self.charged_ns || !self.is_counted {
            let used = bill.entry(self.role.clone()).or_default();
            used.cpu_ns += cpu_ns.saturating_sub(self.charged_ns);
            used.processes += u64::from(!self.is_counted);
            (self.charged_ns, self.is_counted) = (self.charged_ns.max(cpu_ns), true);
        }
    }

    fn note_memory(&self, bill: &mut Bill, seen: &ProcessSighting) {
        let Resources { private_bytes, shared_bytes, .. } = seen.resources;
        // Some kernels have taken a thread's memory from it when they tell of its end.
        if private_bytes + shared_bytes > 0 {
            bill.entry(self.role.clone()).or_default().note(Peak {
                process: seen.id,
                born: Uptime::of_monotonic(self.start_ns),
                time: Uptime::of_monotonic(seen.resources.time_ns),
                held: Holding {
                    private_bytes,
                    inherited_bytes: self.inherited_bytes,
                    shared_bytes,
                },
            });
        }
    }

    /// This takes no lock that the process can hold.
    fn cpu_ns(&self) -> Option<u64> {
        let clock =
            clock_getcpuclockid(Pid::from_raw(self.pid as i32)).ok().filter(|_| self.pid != 0)?;
        Some(Duration::from(clock.now().ok()?).as_nanos() as u64)
    }
}

impl Processes {
    pub fn new() -> Self {
        let (live, ending, bill, now) =
            (HashMap::default(), HashMap::default(), Bill::default(), Uptime::now());
        Self { live, ending, bill, started: now, read: now, inherited: None }
    }

    pub fn actor(&self, id: u32) -> Option<&Arc<Actor>> {
        self.live.get(&id).map(|process| &process.role.1)
    }

    pub fn lineage(&self, id: u32) -> Option<Lineage> {
        self.live.get(&id).filter(|it| !it.has_ended)?.lineage.clone()
    }

    pub fn set_lineage(&mut self, id: u32, lineage: Lineage) {
        self.live.entry(id).and_modify(|it| it.lineage = Some(lineage));
    }

    pub fn origins(&self) -> impl Iterator<Item = Token> {
        let roles = self.live.values().map(|it| &it.role).chain(self.bill.keys());
        roles.map(|role| role.0)
    }

    pub fn learn(&mut self, origin: Token, seen: ProcessSighting) {
        let Self { live, ending, bill, inherited, .. } = self;
        if let Some(process) =
            live.get(&seen.id).filter(|_| matches!(seen.news, News::Holding | News::Ended { .. }))
        {
            process.note_memory(bill, &seen);
        }
        match &seen.news {
            News::Started { arguments, variables } => {
                self.start(origin, &seen, arguments, variables)
            }
            News::Forked { maker } => {
                match live.get(maker).map(|it| (it.role.clone(), it.lineage.clone())) {
                    Some((role, lineage)) => {
                        let inherited_bytes = seen.resources.private_bytes;
                        live.insert(
                            seen.id,
                            Process { inherited_bytes, lineage, ..Process::new(role, &seen) },
                        );
                        *inherited = None;
                    }
                    None => _ = live.remove(&seen.id),
                }
            }
            News::Holding => {}
            News::Moved => {
                if let Some(process) = live.get_mut(&seen.id) {
                    process.role.0 = origin;
                }
            }
            News::Ended { is_last } => {
                let Some(process) = live.get_mut(&seen.id) else { return };
                let thread = Ending {
                    role: process.role.clone(),
                    cpu_ns: seen.cpu_ns,
                    since: Uptime::now(),
                };
                let twin = ending.insert(seen.tid, thread);
                if twin.is_none() {
                    let used = bill.entry(process.role.clone()).or_default();
                    used.fetched_bytes += seen.resources.fetched_bytes;
                    used.major_faults += seen.resources.major_faults;
                }
                process.ended_ns += seen.cpu_ns.saturating_sub(twin.map_or(0, |twin| twin.cpu_ns));
                process.has_ended |= is_last;
                process.charge(bill, process.ended_ns);
            }
            News::Freed => {
                if let Some(thread) = ending.remove(&seen.tid) {
                    let more_ns = seen.cpu_ns.saturating_sub(thread.cpu_ns);
                    match live.get_mut(&seen.id) {
                        Some(process) => {
                            process.ended_ns += more_ns;
                            process.charge(bill, process.ended_ns);
                        }
                        None => bill.entry(thread.role).or_default().cpu_ns += more_ns,
                    }
                }
                if seen.tid == seen.id && live.get(&seen.id).is_some_and(|it| it.has_ended) {
                    live.remove(&seen.id);
                }
            }
        }
    }

    fn start(&mut self, origin: Token, seen: &ProcessSighting, arguments: &[u8], variables: &[u8]) {
        let is_same = |it: &Process| !it.has_ended && it.start_ns == seen.start_ns;
        let is_elder = Uptime::of_monotonic(seen.start_ns) < self.started;
        let mut process = self.live.remove(&seen.id).filter(is_same).unwrap_or_else(|| {
            let mut process = Process::new((origin, Arc::default()), seen);
            // What it used before the daemon started may be in its record already.
            if is_elder {
                process.charged_ns = process.cpu_ns().unwrap_or(seen.cpu_ns);
            }
            process
        });
        if process.is_counted {
            process.charge(&mut self.bill, process.ended_ns + seen.cpu_ns);
        }
        let actor = process.role.1.after(arguments, variables);
        process.is_counted &= actor.program == process.role.1.program;
        process.role = (origin, actor.into());
        // Its fork was not seen, so all that it holds may be shared.
        (process.inherited_bytes, self.inherited) = (if is_elder { u64::MAX } else { 0 }, None);
        process.charge(&mut self.bill, 0);
        self.live.insert(seen.id, process);
    }

    /// Whether a thread that had ended by then still has CPU time to tell.
    pub fn is_unsettled(&self, then: Uptime) -> bool {
        self.ending.values().any(|thread| thread.since <= then && then - thread.since < LAST_WORD)
    }

    pub fn inherited(&mut self) -> Inherited {
        let all = || Arc::new(self.live.values().map(|it| (it.pid, it.inherited_bytes)).collect());
        self.inherited.get_or_insert_with(all).clone()
    }

    /// What has been used since the last time, as far as it is known. That is all, for the origins that `have_no_cgroup` to tell it.
    pub fn take(&mut self, now: Uptime, mut have_no_cgroup: impl FnMut(Token) -> bool) -> Bill {
        // Overhead is taken off what a cgroup tells, so it must be as fresh.
        let mut is_due = |(origin, actor): &Role| actor.is_overhead() || have_no_cgroup(*origin);
        for process in self.live.values_mut().filter(|it| !it.has_ended && is_due(&it.role)) {
            process.cpu_ns().into_iter().for_each(|ns| process.charge(&mut self.bill, ns));
        }
        if now - self.read >= READINGS {
            self.inherited = None;
            self.read = now;
            self.ending.retain(|_, thread| now - thread.since < READINGS);
            self.live.retain(|_, process| {
                let cpu_ns = process.cpu_ns().filter(|_| !process.has_ended);
                cpu_ns.into_iter().for_each(|ns| process.charge(&mut self.bill, ns));
                // News of its end may still wait in the ring, so it gets one more round.
                let is_gone = process.has_ended || cpu_ns.is_none() && process.pid != 0;
                !is_gone || !std::mem::replace(&mut process.has_ended, true)
            });
            self.live.shrink_to(2 * self.live.len());
            self.ending.shrink_to(2 * self.ending.len());
        }
        std::mem::take(&mut self.bill)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn started(program: &str) -> News {
        News::Started { arguments: format!("{program}\0").into(), variables: Vec::new() }
    }

    /// Each piece of news has its process, its thread and that one's CPU time.
    fn bill(
        all: impl Fn() -> Vec<(u32, u32, u64, News)>,
        times: usize,
    ) -> BTreeMap<String, [u64; 2]> {
        let mut processes = Processes::new();
        for at in 0..all().len() {
            for (id, tid, cpu_ns, news) in (0..times).map(|_| all().remove(at)) {
                processes.learn(
                    7,
                    ProcessSighting {
                        id,
                        tid,
                        pid: 0,
                        cpu_ns,
                        start_ns: 1 << 60,
                        resources: Resources::default(),
                        news,
                    },
                );
            }
        }
        let bill = processes.take(Uptime::now(), |_| false).into_iter();
        bill.map(|(role, used)| (role.1.program.clone(), [used.processes, used.cpu_ns])).collect()
    }

    #[test]
    fn each_process_counts_once_for_its_program_with_all_its_threads_even_if_told_twice() {
        let all = || {
            vec![
                (1, 1, 5, started("make")),
                (2, 2, 0, News::Forked { maker: 1 }),
                (2, 2, 3, started("cc")),
                (2, 9, 100, News::Ended { is_last: false }),
                (2, 2, 20, News::Ended { is_last: true }),
                (2, 2, 21, News::Freed),
                (2, 9, 104, News::Freed),
                (3, 3, 0, News::Forked { maker: 1 }),
                (3, 3, 8, News::Ended { is_last: true }),
                (1, 1, 50, started("ld")),
                (1, 1, 80, News::Ended { is_last: true }),
            ]
        };
        let expected = [("cc", [1, 125]), ("ld", [1, 30]), ("make", [2, 58])];
        let expected = BTreeMap::from(expected.map(|(name, used)| (name.to_owned(), used)));
        assert_eq!([bill(all, 1), bill(all, 2)], [expected.clone(), expected]);
    }
}
