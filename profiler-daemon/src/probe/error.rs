//! Why the probes cannot run, each with its remedy.

use std::{error, io};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this process lacks {missing}; run iolens as root, or give it CAP_BPF and CAP_PERFMON")]
    Privileges { missing: String },
    #[error(
        "cannot read the kernel's BTF in {path}: {cause}; boot a kernel built with CONFIG_DEBUG_INFO_BTF=y, and in a container mount the host's /sys"
    )]
    NoBtf { path: &'static str, cause: String },
    #[error(
        "this kernel's BTF has no {field} that iolens can read; please report this with the kernel's version"
    )]
    Field { field: String },
    #[error("cannot watch the cgroup {path:?}: {reason}")]
    Cgroup { path: String, reason: &'static str },
    #[error("cannot attach to {hook} in {mode} mode: {cause}; {remedy}")]
    Attach { hook: String, mode: &'static str, cause: String, remedy: &'static str },
    #[error("cannot {action}: {cause}")]
    Failed { action: &'static str, cause: String },
}

impl Error {
    pub(super) fn failed<E: error::Error + 'static>(action: &'static str) -> impl Fn(E) -> Self {
        move |error| {
            let mut cause = root_cause(&error).to_string();
            if is_refusal(&error) {
                cause += "; a seccomp filter, a security module or the kernel's lockdown forbids BPF here, so run iolens on the host and allow it there";
            }
            Self::Failed { action, cause }
        }
    }
}

/// The outer errors of aya name its own steps and may hold a whole verifier log.
pub(super) fn root_cause<'a>(
    error: &'a (dyn error::Error + 'static),
) -> &'a (dyn error::Error + 'static) {
    error.source().map_or(error, root_cause)
}

fn is_refusal(error: &(dyn error::Error + 'static)) -> bool {
    root_cause(error).downcast_ref::<io::Error>().and_then(io::Error::raw_os_error)
        == Some(libc::EPERM)
}
