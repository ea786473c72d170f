//! The resources of a run, which has processes and no cgroup.

use std::time::Instant;

use profiler_records::record::Usage;

use super::{meter::grown, period, process};

pub struct RunMeter {
    /// It waits for the command, and so inherits its CPU time.
    caller: u32,
    began: Instant,
    read: Instant,
    cpu_ns: u64,
}

impl RunMeter {
    pub fn new(caller: u32, began: Instant) -> Self {
        let cpu_ns = process::cpu_ns(Some(caller), Vec::new()).unwrap_or(0);
        Self { caller, began, read: began, cpu_ns }
    }

    pub fn is_due(&self, now: Instant) -> bool {
        now - self.read >= period(now - self.began, 32, 10)
    }

    pub fn read(&mut self, pids: &[u32], now: Instant) -> Usage {
        self.read = now;
        let cpu_ns = process::cpu_ns(Some(self.caller), pids.into());
        // After the command's end there is no memory to show, which is not the same as none.
        let levels = if pids.is_empty() { Usage::default() } else { process::usage(pids) };
        Usage { cpu_ns: grown(&mut self.cpu_ns, cpu_ns, u64::MAX), ..levels }
    }
}
