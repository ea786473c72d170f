//! Who sent a request, and what they may see. Every handler finds an [`Access`] in its request.

use crate::history::Process;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Caller {
    /// Root, or the holder of the token or of a client certificate.
    Operator,
    /// Any other user, known by the Unix socket or by munge.
    User(u32),
    Anonymous,
}

impl Caller {
    pub fn with_uid(uid: u32) -> Self {
        if uid == 0 { Self::Operator } else { Self::User(uid) }
    }

    /// Whether the caller may see what is private to `owner`. What has no owner is for operators.
    pub fn may_see(self, owner: Option<u32>) -> bool {
        match self {
            Self::Operator => true,
            Self::User(uid) => owner == Some(uid),
            Self::Anonymous => false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub caller: Caller,
    /// Whether this listener shows the counts and names of all workloads to every caller.
    pub open: bool,
    /// On the Unix socket.
    pub process: Option<Process>,
}

impl Access {
    /// The caller, if they are shown the counts and names of their own workloads alone.
    pub fn confined_to(self) -> Option<Caller> {
        (!self.open && self.caller != Caller::Operator).then_some(self.caller)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_private_goes_to_its_owner_and_to_operators() {
        let sees = |caller: Caller| [Some(0), Some(7), Some(8), None].map(|it| caller.may_see(it));
        assert_eq!(sees(Caller::with_uid(0)), [true; 4]);
        assert_eq!(sees(Caller::with_uid(7)), [false, true, false, false]);
        assert_eq!(sees(Caller::Anonymous), [false; 4]);
    }
}
