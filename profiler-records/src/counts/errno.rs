//! Why calls failed.

use std::{collections::BTreeMap, fmt, ops::AddAssign};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// From 1 on, as Linux numbers them on x86-64 and arm64. A record may be read on any system.
const NAMES: &str = "EPERM ENOENT ESRCH EINTR EIO ENXIO E2BIG ENOEXEC EBADF ECHILD EAGAIN ENOMEM EACCES EFAULT \
    ENOTBLK EBUSY EEXIST EXDEV ENODEV ENOTDIR EISDIR EINVAL ENFILE EMFILE ENOTTY ETXTBSY EFBIG \
    ENOSPC ESPIPE EROFS EMLINK EPIPE EDOM ERANGE EDEADLK ENAMETOOLONG ENOLCK ENOSYS ENOTEMPTY \
    ELOOP - ENOMSG EIDRM ECHRNG EL2NSYNC EL3HLT EL3RST ELNRNG EUNATCH ENOCSI EL2HLT EBADE \
    EBADR EXFULL ENOANO EBADRQC EBADSLT - EBFONT ENOSTR ENODATA ETIME ENOSR ENONET ENOPKG \
    EREMOTE ENOLINK EADV ESRMNT ECOMM EPROTO EMULTIHOP EDOTDOT EBADMSG EOVERFLOW ENOTUNIQ \
    EBADFD EREMCHG ELIBACC ELIBBAD ELIBSCN ELIBMAX ELIBEXEC EILSEQ ERESTART ESTRPIPE EUSERS \
    ENOTSOCK EDESTADDRREQ EMSGSIZE EPROTOTYPE ENOPROTOOPT EPROTONOSUPPORT ESOCKTNOSUPPORT \
    EOPNOTSUPP EPFNOSUPPORT EAFNOSUPPORT EADDRINUSE EADDRNOTAVAIL ENETDOWN ENETUNREACH \
    ENETRESET ECONNABORTED ECONNRESET ENOBUFS EISCONN ENOTCONN ESHUTDOWN ETOOMANYREFS \
    ETIMEDOUT ECONNREFUSED EHOSTDOWN EHOSTUNREACH EALREADY EINPROGRESS ESTALE EUCLEAN ENOTNAM \
    ENAVAIL EISNAM EREMOTEIO EDQUOT ENOMEDIUM EMEDIUMTYPE ECANCELED ENOKEY EKEYEXPIRED \
    EKEYREVOKED EKEYREJECTED EOWNERDEAD ENOTRECOVERABLE ERFKILL EHWPOISON";
/// From 512 on. No program gets these, but an asynchronous request can end with one.
const KERNELS_NAMES: &str =
    "ERESTARTSYS ERESTARTNOINTR ERESTARTNOHAND ENOIOCTLCMD ERESTART_RESTARTBLOCK";

/// An error's number. It is shown by its name, if it has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Errno(pub u16);

impl Errno {
    /// Whether it tells of storage that is full or broken, or of a limit.
    pub fn is_grave(self) -> bool {
        profiler_common::errnos::is_grave(self.0.into())
    }

    pub fn name(self) -> Option<&'static str> {
        let (names, first) = if self.0 < 512 { (NAMES, 1) } else { (KERNELS_NAMES, 512) };
        names.split(' ').nth(self.0.checked_sub(first)?.into()).filter(|&name| name != "-")
    }
}

impl fmt::Display for Errno {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.name() {
            Some(name) => out.write_str(name),
            None => write!(out, "error {}", self.0),
        }
    }
}

/// Failed calls by their error, in the order of the numbers. In JSON it is like `{"2": 40, "13": 1}`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ErrorsByNumber(Box<[(Errno, u64)]>);

impl ErrorsByNumber {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Errno, u64)> {
        self.0.iter().copied()
    }

    pub fn add(&mut self, errno: Errno, calls: u64) {
        match self.0.binary_search_by_key(&errno, |it| it.0) {
            Ok(at) => self.0[at].1 = self.0[at].1.saturating_add(calls),
            Err(at) => self.0 = [&self.0[..at], &[(errno, calls)], &self.0[at..]].concat().into(),
        }
    }
}

impl AddAssign<&Self> for ErrorsByNumber {
    fn add_assign(&mut self, other: &Self) {
        other.iter().for_each(|(errno, calls)| self.add(errno, calls));
    }
}

impl Serialize for ErrorsByNumber {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter().map(|(Errno(number), calls)| (number, calls)))
    }
}

impl<'de> Deserialize<'de> for ErrorsByNumber {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        // Inside a flattened struct, serde cannot take a key for a number.
        let mut all = BTreeMap::new();
        for (number, calls) in BTreeMap::<String, u64>::deserialize(from)? {
            let fault = |_| de::Error::custom(format!("{number:?} is not an error's number"));
            all.insert(Errno(number.parse().map_err(fault)?), calls);
        }
        Ok(Self(all.into_iter().collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grave_errors_are_those_that_the_manual_lists() {
        let grave = (0..1024).map(Errno).filter(|it| it.is_grave()).map(|it| it.to_string());
        assert_eq!(
            Vec::from_iter(grave).join(" "),
            "EIO ENOMEM ENFILE EMFILE EFBIG ENOSPC ENOLCK ECOMM EBADMSG ECONNABORTED ENOTCONN \
             ESHUTDOWN ETIMEDOUT EHOSTDOWN ESTALE EUCLEAN EREMOTEIO EDQUOT"
        );
    }

    #[test]
    fn an_error_is_shown_by_its_name_or_else_its_number() {
        let shown = [0, 2, 41, 116, 122, 133, 134, 512, 999].map(|it| Errno(it).to_string());
        assert_eq!(
            shown.join(", "),
            "error 0, ENOENT, error 41, ESTALE, EDQUOT, EHWPOISON, error 134, ERESTARTSYS, error 999"
        );
    }
}
