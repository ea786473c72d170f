//! What `/proc` tells of processes.

use std::{
    fs,
    path::Path,
    sync::{
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::Duration,
};

use nix::unistd::{SysconfVar, sysconf};
use profiler_records::record::Usage;

use super::{number, text};
use crate::{history::Process, identity};

/// Where a process is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Whereabouts {
    pub uid: u32,
    /// One for each hierarchy, as labels.
    cgroups: Vec<String>,
    pub namespace: Option<u32>,
}

impl Whereabouts {
    /// None if it has ended, even if its id has passed to another user's process.
    pub fn of(Process { pid, uid }: Process) -> Option<Self> {
        let lines = fs::read(format!("/proc/{pid}/cgroup")).ok()?;
        let path = |line: &[u8]| line.splitn(3, |&byte| byte == b':').nth(2).map(identity::label);
        let cgroups = lines.split(|&byte| byte == b'\n').filter_map(path).collect();
        let found = Self { uid, cgroups, namespace: identity::mount_namespace(pid) };
        identity::runs_as(pid, uid).then_some(found)
    }

    pub fn is_below(&self, cgroup: &str) -> bool {
        self.cgroups.iter().any(|own| Path::new(own).starts_with(cgroup))
    }
}

pub fn descriptors(pids: &[u32]) -> u64 {
    let count = |pid| {
        let folder = format!("/proc/{pid}/fd");
        // From Linux 6.2 on, the size is the count.
        match fs::metadata(&folder).ok()?.len() {
            0 => Some(fs::read_dir(folder).ok()?.count() as u64),
            count => Some(count),
        }
    };
    pids.iter().filter_map(count).sum()
}

/// Their descriptors, and their resident memory with its peak.
pub fn usage(pids: &[u32]) -> Usage {
    let (mut sum, mut highest) = (0, 0);
    for status in pids.iter().filter_map(|pid| text(format!("/proc/{pid}/status"))) {
        sum += number(&status, "VmRSS:").unwrap_or(0) << 10;
        highest = highest.max(number(&status, "VmHWM:").unwrap_or(0) << 10);
    }
    Usage {
        memory_bytes: Some(sum),
        peak_memory_bytes: Some(sum.max(highest)),
        descriptors: Some(descriptors(pids)),
        ..Usage::default()
    }
}

/// The CPU time of these processes and of the children that they have waited for, and that of the
/// children alone of `parent`.
///
/// Reading it waits for a process that is stuck in `exec`, so another thread does that.
pub fn cpu_ns(parent: Option<u32>, pids: Vec<u32>) -> Option<u64> {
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
