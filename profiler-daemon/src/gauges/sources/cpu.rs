//! CPU time: the cgroup's, or else that of the processes.

use std::{
    sync::{
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::Duration,
};

use nix::unistd::{SysconfVar, sysconf};
use profiler_records::record::usage::CPU_NS;

use crate::gauges::source::{Reading, Subject, number, text};

pub fn read(subject: &Subject) -> Vec<Reading> {
    let ns = match subject.folders {
        [] => of_processes(subject.parent, subject.pids.into()),
        _ => (subject.read("cpu.stat", |text| Some(number(text, "usage_usec ")? * 1000)))
            .or_else(|| subject.read_number("cpuacct.usage")),
    };
    // A run's processes can have been in no reading before they end.
    let most_per_ns = subject.parent.is_none().then_some(subject.cpus.into());
    Vec::from_iter(ns.map(|ns| Reading {
        is_nested: true,
        most_per_ns,
        ..Reading::new(CPU_NS, ns)
    }))
}

/// The CPU time of these processes and of the children that they have waited for, and that of the
/// children alone of `parent`.
///
/// Reading it waits for a process that is stuck in `exec`, so another thread does that.
fn of_processes(parent: Option<u32>, pids: Vec<u32>) -> Option<u64> {
    const MOST_STUCK: usize = 4;
    static READERS: AtomicUsize = AtomicUsize::new(0);
    if READERS.load(SeqCst) >= MOST_STUCK {
        return None;
    }
    let (reply, answer) = mpsc::channel();
    let read = move || {
        READERS.fetch_add(1, SeqCst);
        let ticks = |pid| ticks(&text(format!("/proc/{pid}/stat"))?);
        let waited_for = parent.and_then(ticks).map_or(0, |[_, children]| children);
        let sum = waited_for + pids.into_iter().filter_map(ticks).flatten().sum::<u64>();
        READERS.fetch_sub(1, SeqCst);
        let _ = reply.send(sum);
    };
    thread::Builder::new().spawn(read).ok()?;
    let per_second = sysconf(SysconfVar::CLK_TCK).ok()?? as u64;
    Some(answer.recv_timeout(Duration::from_secs(1)).ok()? * (1_000_000_000 / per_second))
}

/// A process's own, and its children's.
fn ticks(stat: &str) -> Option<[u64; 2]> {
    // The program's name comes before, and may hold anything.
    let mut times = stat.rsplit_once(") ")?.1.split(' ').skip(11).map(|it| it.parse::<u64>().ok());
    let mut pair = || times.next()??.checked_add(times.next()??);
    Some([pair()?, pair()?])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_programs_name_cannot_pass_for_its_times() {
        let stat = "7 (a) R 1 1 1 1) S 1 7 7 0 -1 4194304 9 9 0 0 100 20 3 4 20 0 1 0 5\n";
        assert_eq!(ticks(stat), Some([120, 7]));
    }
}
