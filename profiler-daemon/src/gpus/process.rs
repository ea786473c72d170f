//! Where the processes are that the driver lists. Nothing here waits for a process's memory.

use std::{fs, os::unix::fs::MetadataExt};

use super::reading::Process;
use crate::identity;

/// The kernel's `PROC_PID_INIT_INO`.
const HOST_NAMESPACE: u64 = 0xEFFF_FFFC;
/// A program opens the driver early, so that has a low descriptor.
const MOST_DESCRIPTORS: usize = 1024;

/// Whether the daemon's process ids are the host's.
pub fn is_in_host_namespace() -> bool {
    fs::metadata("/proc/self/ns/pid").ok().is_none_or(|it| it.ino() == HOST_NAMESPACE)
}

/// The driver may give the host's ids even to a daemon in another pid namespace, where they are
/// strangers'. So there an id is believed only of a process that has the driver open.
pub fn find(pid: u32, memory_bytes: Option<u64>, is_host: bool) -> Process {
    let lines = fs::read(format!("/proc/{pid}/cgroup")).ok();
    let Some(lines) = lines.filter(|_| is_host || has_driver_open(pid)) else {
        return Process { memory_bytes, ..Process::default() };
    };
    let path = |line: &[u8]| line.splitn(3, |&byte| byte == b':').nth(2).map(identity::label);
    let cgroups = lines.split(|&byte| byte == b'\n').filter_map(path).collect();
    Process { pid: Some(pid), cgroups, namespace: identity::mount_namespace(pid), memory_bytes }
}

fn has_driver_open(pid: u32) -> bool {
    let all = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let mut files = all.take(MOST_DESCRIPTORS).filter_map(|it| fs::read_link(it.path()).ok());
    files.any(|file| file.ends_with("nvidiactl"))
}

pub fn is_mps_server(pid: u32) -> bool {
    fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name.starts_with(b"nvidia-cuda-mps"))
}

pub fn is_roots(pid: u32) -> bool {
    fs::metadata(format!("/proc/{pid}")).is_ok_and(|it| it.uid() == 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_the_hosts_namespace_only_a_process_with_the_driver_open_is_believed() {
        let (pid, folder) = (std::process::id(), tempfile::tempdir().unwrap());
        assert_eq!(find(pid, Some(7), true).pid, Some(pid));
        assert_eq!(
            find(pid, Some(7), false),
            Process { memory_bytes: Some(7), ..Process::default() }
        );
        let _open = fs::File::create(folder.path().join("nvidiactl")).unwrap();
        assert_eq!(find(pid, None, false).pid, Some(pid));
    }
}
