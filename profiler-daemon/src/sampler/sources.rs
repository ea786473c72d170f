//! On which filesystems the kernel's answer to "cache or storage?" can be trusted.

use profiler_records::counts::{OpCounters, Source};

/// Where the rule was tested. A type stands for its subtypes.
const VALIDATED: &[&str] = &["ext4", "xfs", "nfs", "nfs4", "fuse", "fuseblk"];

/// Moves the bytes read to `unknown`, unless the filesystem is validated or the site vouches for it.
pub fn vet(counts: &mut OpCounters, fstype: &str, vouched: &[String]) {
    let family = fstype.split('.').next().unwrap_or(fstype);
    let trusted = VALIDATED.contains(&family)
        || vouched.iter().any(|listed| listed == fstype || listed == family);
    if let Some(transfers) = counts.transfers.as_mut().filter(|_| !trusted) {
        let bytes = std::mem::take(&mut transfers.by_source).iter().sum();
        transfers.by_source[Source::Unknown as usize] = bytes;
    }
}
