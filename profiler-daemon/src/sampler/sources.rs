//! On which filesystems the kernel's answer to "cache or storage?" can be trusted.

/// Where the rule was tested. A type stands for its subtypes.
const VALIDATED: &[&str] = &["ext4", "xfs", "nfs", "nfs4", "lustre", "fuse", "fuseblk"];

/// Whether the filesystem is validated, or the site vouches for it.
pub fn is_trusted(fstype: &str, vouched: &[String]) -> bool {
    let family = fstype.split('.').next().unwrap_or(fstype);
    VALIDATED.contains(&family) || vouched.iter().any(|listed| listed == fstype || listed == family)
}
