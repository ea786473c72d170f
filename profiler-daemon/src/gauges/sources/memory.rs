//! The memory that a workload needs, with shared pages once, and apart from that its page cache.

use std::{
    sync::{
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::Duration,
};

use profiler_records::record::usage::{CACHE_BYTES, MEMORY_BYTES};

use crate::{
    gauges::source::{Reading, Subject, number, text},
    increments::Holding,
};

pub fn read(subject: &Subject) -> Vec<Reading> {
    let nested = |gauge, bytes| Reading { is_nested: true, ..Reading::new(gauge, bytes) };
    match subject.memory_stat().and_then(of_cgroup) {
        // Without a process there is nothing to show, which is not the same as none.
        Some([_, cache]) if subject.is_deserted => vec![nested(CACHE_BYTES, cache)],
        Some([needed, cache]) => vec![nested(MEMORY_BYTES, needed), nested(CACHE_BYTES, cache)],
        None => {
            Vec::from_iter(of_processes(subject).map(|bytes| Reading::new(MEMORY_BYTES, bytes)))
        }
    }
}

/// What is needed, and the cache. Shared memory is among the cache's pages, and needed as far as it can be mapped.
fn of_cgroup(stat: &str) -> Option<[u64; 2]> {
    let either = |v2, v1| number(stat, v1).or_else(|| number(stat, v2));
    let shared =
        either("shmem ", "total_shmem ")?.min(either("file_mapped ", "total_mapped_file ")?);
    Some([
        either("anon ", "total_rss ")? + shared,
        either("file ", "total_cache ")?.saturating_sub(shared),
    ])
}

/// A process's status takes none of its locks, and costs the same whatever it has mapped.
fn of_processes(subject: &Subject) -> Option<u64> {
    let mut resident = 0;
    let all = Vec::from_iter(subject.pids.iter().filter_map(|pid| {
        let status = text(format!("/proc/{pid}/status"))?;
        let bytes = |key| Some(number(&status, key)? << 10);
        resident += bytes("VmRSS:")?;
        // One that is not known yet has just been forked.
        let inherited_bytes = subject.inherited.get(pid).copied().unwrap_or(u64::MAX);
        Some(Holding {
            private_bytes: bytes("RssAnon:")?,
            inherited_bytes,
            shared_bytes: bytes("RssShmem:")?,
        })
    }));
    let least = (!all.is_empty()).then(|| Holding::together(all.iter().copied()))?;
    // A child may have copied what it inherited, and processes may share different segments.
    let most: u64 = all.iter().map(|it| it.private_bytes + it.shared_bytes).sum();
    let is_worth_a_walk =
        most - least.min(most) > LEAST_DOUBT.max(least / 20) && resident <= MOST_WALKED;
    Some(is_worth_a_walk.then(|| walk(subject.pids.into())).flatten().unwrap_or(0).max(least))
}

const LEAST_DOUBT: u64 = 32 << 20;
/// A walk holds a process's lock on its memory for some milliseconds for each GiB that is resident.
const MOST_WALKED: u64 = 4 << 30;
const PATIENCE: Duration = Duration::from_millis(100);

/// The processes' shares of their pages, from their page tables. That waits for one that is stuck in a
/// fault, so another thread does it, and only one at a time.
fn walk(pids: Vec<u32>) -> Option<u64> {
    static IS_BUSY: AtomicBool = AtomicBool::new(false);
    if IS_BUSY.swap(true, SeqCst) {
        return None;
    }
    let (reply, answer) = mpsc::channel();
    let share = |pid| {
        let rollup = text(format!("/proc/{pid}/smaps_rollup"))?;
        Some((number(&rollup, "Pss_Anon:")? + number(&rollup, "Pss_Shmem:")?) << 10)
    };
    let read = move || {
        // Once one has ended, the others' shares have grown, and the sum would be too high.
        let shares = Vec::from_iter(pids.into_iter().filter_map(|pid| Some((pid, share(pid)?))));
        let is_whole = shares.iter().all(|(pid, _)| {
            text(format!("/proc/{pid}/statm")).is_some_and(|it| !it.starts_with("0 "))
        });
        IS_BUSY.store(false, SeqCst);
        let _ = reply.send(is_whole.then(|| shares.iter().map(|it| it.1).sum()));
    };
    thread::Builder::new().spawn(read).inspect_err(|_| IS_BUSY.store(false, SeqCst)).ok()?;
    answer.recv_timeout(PATIENCE).ok()?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_on_tmpfs_are_cache_and_mapped_segments_are_needed() {
        assert_eq!(of_cgroup("anon 10\nfile 300\nshmem 290\nfile_mapped 4\n"), Some([14, 296]));
        assert_eq!(of_cgroup("anon 10\nfile 300\nshmem 50\nfile_mapped 250\n"), Some([60, 250]));
        let v1 = "cache 1\nrss 1\nshmem 1\ntotal_cache 300\ntotal_rss 10\ntotal_shmem 0\ntotal_mapped_file 9\n";
        assert_eq!(of_cgroup(v1), Some([10, 300]));
    }
}
