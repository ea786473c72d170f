//! Memory and its peak: what the cgroup is charged, or without the memory controller, resident sizes.

use profiler_records::record::usage::{MEMORY_BYTES, PEAK_MEMORY_BYTES};

use crate::gauges::source::{Reading, Subject, number, text};

pub fn read(subject: &Subject) -> Vec<Reading> {
    let either = |v2, v1| subject.read_number(v2).or_else(|| subject.read_number(v1));
    let (bytes, peak, is_nested) = match either("memory.current", "memory.usage_in_bytes") {
        Some(bytes) => {
            (bytes, either("memory.peak", "memory.max_usage_in_bytes").unwrap_or(0), true)
        }
        // After a command's end there is nothing to show, which is not the same as none.
        None if subject.folders.is_empty() && subject.pids.is_empty() => return Vec::new(),
        None => {
            let (mut sum, mut highest) = (0, 0);
            for status in subject.pids.iter().filter_map(|pid| text(format!("/proc/{pid}/status")))
            {
                sum += number(&status, "VmRSS:").unwrap_or(0) << 10;
                highest = highest.max(number(&status, "VmHWM:").unwrap_or(0) << 10);
            }
            (sum, highest, false)
        }
    };
    vec![
        Reading { is_nested, ..Reading::new(MEMORY_BYTES, bytes) },
        Reading::new(PEAK_MEMORY_BYTES, peak.max(bytes)),
    ]
}
