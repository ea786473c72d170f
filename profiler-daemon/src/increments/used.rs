//! What processes use beside their I/O, as the kernel tells it.

use crate::uptime::Uptime;

#[derive(Clone, Debug, Default)]
pub struct Used {
    /// Those that were not counted before.
    pub processes: u64,
    pub cpu_ns: u64,
    /// The kernel's own counts, of the threads that have ended.
    pub fetched_bytes: u64,
    pub major_faults: u64,
    /// One at most for each process.
    pub peaks: Vec<Peak>,
}

/// The memory that a process held just before it gave some up.
#[derive(Clone, Copy, Debug)]
pub struct Peak {
    pub process: u32,
    /// When the process was made, and when it held this.
    pub born: Uptime,
    pub time: Uptime,
    pub held: Holding,
}

/// The memory of one process, without the files that it has mapped.
#[derive(Clone, Copy, Debug, Default)]
pub struct Holding {
    pub private_bytes: u64,
    /// Of those, what it got from its maker and may still share with that.
    pub inherited_bytes: u64,
    pub shared_bytes: u64,
}

impl Holding {
    /// The least that processes need together.
    pub fn together(all: impl IntoIterator<Item = Self>) -> u64 {
        let (mut own, mut largest, mut shared) = (0, 0, 0);
        for it in all {
            own += it.private_bytes.saturating_sub(it.inherited_bytes);
            (largest, shared) = (largest.max(it.private_bytes), shared.max(it.shared_bytes));
        }
        own.max(largest) + shared
    }
}

/// The largest are kept.
const MOST_PEAKS: usize = 256;

impl Used {
    pub fn note(&mut self, peak: Peak) {
        let size = |it: &Peak| it.held.private_bytes + it.held.shared_bytes;
        let known = self.peaks.iter().position(|it| it.process == peak.process);
        let least = || (0..self.peaks.len()).min_by_key(|&at| size(&self.peaks[at]));
        match known.or_else(|| (self.peaks.len() == MOST_PEAKS).then(least)?) {
            Some(at) if size(&self.peaks[at]) <= size(&peak) => self.peaks[at] = peak,
            Some(_) => {}
            None => self.peaks.push(peak),
        }
    }

    pub fn absorb(&mut self, more: Self) {
        self.processes += more.processes;
        self.cpu_ns = self.cpu_ns.saturating_add(more.cpu_ns);
        self.fetched_bytes += more.fetched_bytes;
        self.major_faults += more.major_faults;
        more.peaks.into_iter().for_each(|peak| self.note(peak));
    }
}
