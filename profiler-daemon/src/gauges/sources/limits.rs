//! What a whole record was given: the tightest limits of its cgroup and those above, and its CPUs.

use std::path::Path;

use profiler_records::record::usage::{ALLOWED_MILLICPUS, MEMORY_LIMIT_BYTES};

use crate::gauges::source::{Reading, Subject, text};

pub fn read(subject: &Subject) -> Vec<Reading> {
    let Some(folders) = subject.confined_by else { return Vec::new() };
    let is_cgroup = |folder: &&Path| folder.join("cgroup.procs").exists();
    let above =
        Vec::from_iter(folders.iter().flat_map(|own| own.ancestors().take_while(is_cgroup)));
    let least =
        |read: fn(&Path) -> Option<u64>| above.iter().filter_map(|folder| read(folder)).min();
    let all = u64::from(subject.cpus) * 1000;
    let limits = [least(cpuset), least(quota), subject.caller.and_then(affinity)];
    let millicpus = limits.into_iter().flatten().fold(all, u64::min);
    [
        (ALLOWED_MILLICPUS, (millicpus < all || !subject.is_being_set_up).then_some(millicpus)),
        (MEMORY_LIMIT_BYTES, least(memory)),
    ]
    .into_iter()
    .filter_map(|(gauge, value)| Some(Reading::new(gauge, value.filter(|&it| it != 0)?)))
    .collect()
}

fn either(folder: &Path, v2: &str, v1: &str) -> Option<String> {
    text(folder.join(v2)).or_else(|| text(folder.join(v1)))
}

fn memory(folder: &Path) -> Option<u64> {
    /// v1 writes about 2^63 for none.
    const NONE: u64 = 1 << 60;
    either(folder, "memory.max", "memory.limit_in_bytes")?
        .trim()
        .parse()
        .ok()
        .filter(|&it| it < NONE)
}

fn quota(folder: &Path) -> Option<u64> {
    let v1 =
        || Some(text(folder.join("cpu.cfs_quota_us"))? + &text(folder.join("cpu.cfs_period_us"))?);
    let both = text(folder.join("cpu.max")).or_else(v1)?;
    let mut numbers = both.split_whitespace().map(|it| it.parse::<u64>().ok());
    numbers.next()??.checked_mul(1000)?.checked_div(numbers.next()??)
}

fn cpuset(folder: &Path) -> Option<u64> {
    of_list(&either(folder, "cpuset.cpus.effective", "cpuset.effective_cpus")?)
}

fn affinity(pid: u32) -> Option<u64> {
    let status = text(format!("/proc/{pid}/status"))?;
    of_list(status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?)
}

/// Such as `0-3,8`.
fn of_list(list: &str) -> Option<u64> {
    let count = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        last.parse::<u64>().ok()?.checked_sub(first.parse().ok()?).map(|it| (it + 1) * 1000)
    };
    list.trim().split(',').map(count).sum()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_tightest_limit_on_the_way_up_holds() {
        let top = tempfile::tempdir().unwrap();
        let folders = [top.path().join("user/job")];
        fs::create_dir_all(&folders[0]).unwrap();
        let given = |files: &[(&str, &str)]| {
            files.iter().for_each(|(name, text)| fs::write(top.path().join(name), text).unwrap());
            let subject = Subject { confined_by: Some(&folders), cpus: 64, ..Subject::default() };
            Vec::from_iter(read(&subject).iter().map(|it| it.value))
        };
        assert_eq!(given(&[("user/cgroup.procs", ""), ("user/job/cgroup.procs", "")]), [64_000]);
        let young = Subject { confined_by: Some(&folders), cpus: 64, ..Subject::default() };
        assert_eq!(read(&Subject { is_being_set_up: true, ..young }), []);
        let limits = [
            ("user/memory.max", "4096\n"),
            ("user/job/memory.max", "max\n"),
            ("user/cpu.max", "max 100000\n"),
        ];
        assert_eq!(given(&limits), [64_000, 4096]);
        assert_eq!(given(&[("user/job/cpuset.cpus.effective", "0-3,8\n")]), [5000, 4096]);
        assert_eq!(given(&[("user/cpu.max", "150000 100000\n")]), [1500, 4096]);
    }
}
