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

/// None if it has ended. The driver may give the host's ids even to a daemon in another pid
/// namespace, where they are strangers'. So there an id is believed only of a process that has the
/// driver open.
pub fn find(pid: u32, memory_bytes: Option<u64>, is_host: bool) -> Option<Process> {
    if !is_host && !has_driver_open(pid) {
        return Some(Process { memory_bytes, ..Process::default() });
    }
    let lines = fs::read(format!("/proc/{pid}/cgroup")).ok()?;
    let path = |line: &[u8]| line.splitn(3, |&byte| byte == b':').nth(2).map(identity::label);
    let cgroups = lines.split(|&byte| byte == b'\n').filter_map(path).collect();
    let (parent, namespace) = (parent(pid), identity::mount_namespace(pid));
    Some(Process { pid: Some(pid), parent, cgroups, namespace, memory_bytes })
}

fn parent(pid: u32) -> Option<u32> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

fn has_driver_open(pid: u32) -> bool {
    let all = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let mut files = all.take(MOST_DESCRIPTORS).filter_map(|it| fs::read_link(it.path()).ok());
    files.any(|file| file.ends_with("nvidiactl"))
}

/// Whether it is the server of MPS or of a display.
pub fn is_server(pid: u32) -> bool {
    let name = fs::read(format!("/proc/{pid}/comm")).unwrap_or_default();
    matches!(name.trim_ascii_end(), b"nvidia-cuda-mps" | b"Xorg" | b"X")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_the_hosts_namespace_only_a_process_with_the_driver_open_is_believed() {
        let (pid, folder) = (std::process::id(), tempfile::tempdir().unwrap());
        let ids = |is_host| find(pid, None, is_host).map(|it| [it.pid, it.parent]);
        let own = Some([pid, std::os::unix::process::parent_id()].map(Some));
        assert_eq!([ids(true), ids(false)], [own, Some([None; 2])]);
        let _open = fs::File::create(folder.path().join("nvidiactl")).unwrap();
        assert_eq!(ids(false), own);
    }

    #[test]
    fn a_process_that_has_ended_is_on_no_card() {
        assert_eq!(find(u32::MAX, Some(7), true), None);
    }
}
