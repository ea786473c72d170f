//! An independent count of a program's calls, from the output of `strace -y`.

use std::collections::BTreeMap;
use std::path::Path;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traced {
    pub calls: u64,
    pub errors: u64,
    pub bytes: u64,
}

/// Counts the lines that name something on `mount`, by operation.
pub fn tally(trace: &str, mount: &Path) -> BTreeMap<&'static str, Traced> {
    let mut tallies = BTreeMap::<_, Traced>::new();
    for line in trace.lines().filter(|line| line.contains(mount.to_str().unwrap())) {
        let op = match line.split('(').next().unwrap() {
            "read" | "pread64" => "read",
            "write" | "pwrite64" => "write",
            "open" | "openat" | "openat2" if !line.contains("O_CREAT") => "open",
            "open" | "openat" | "openat2" | "creat" => "create",
            "close" => "close",
            "stat" | "lstat" | "fstat" | "newfstatat" | "statx" => "stat",
            "lseek" => "seek",
            "fcntl" => "fcntl",
            "fsync" | "fdatasync" => "fsync",
            "getdents" | "getdents64" => "readdir",
            "truncate" | "ftruncate" => "truncate",
            "unlink" | "unlinkat" if !line.contains("AT_REMOVEDIR") => "unlink",
            "rmdir" | "unlinkat" => "rmdir",
            "mkdir" | "mkdirat" => "mkdir",
            "rename" | "renameat" | "renameat2" => "rename",
            "utimensat" | "fchown" | "fchownat" | "fchmod" | "fchmodat" => "setattr",
            // These are no operations of the daemon's.
            "execve" | "ioctl" => continue,
            _ => panic!("an unexpected call: {line}"),
        };
        let (tally, result) = (tallies.entry(op).or_default(), line.rsplit(" = ").next().unwrap());
        tally.calls += 1;
        tally.errors += u64::from(result.starts_with("-1 E"));
        if op == "read" || op == "write" {
            tally.bytes += result.parse().unwrap_or(0);
        }
    }
    tallies
}
