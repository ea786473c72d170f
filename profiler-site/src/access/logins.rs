//! The codes in the links of `iolens login`. Each works once, and briefly.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::viewer::Identity;

pub const LOGIN_LIFE: Duration = Duration::from_secs(300);
/// A user's oldest goes.
const MOST_OF_ONE: usize = 8;

/// Only digests are kept, so that the time of a comparison tells nothing.
#[derive(Default)]
pub struct Logins(Mutex<Vec<([u8; 32], Identity, Instant)>>);

impl Logins {
    fn unexpired(&self, now: Instant) -> MutexGuard<'_, Vec<([u8; 32], Identity, Instant)>> {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|it| now < it.2 + LOGIN_LIFE);
        all
    }

    pub fn issue(&self, identity: Identity, now: Instant) -> Result<String> {
        let code = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
        let mut all = self.unexpired(now);
        let own = Vec::from_iter((0..all.len()).filter(|&at| all[at].1 == identity));
        if own.len() >= MOST_OF_ONE {
            all.remove(own[0]);
        }
        all.push((Sha256::digest(&code).into(), identity, now));
        Ok(code)
    }

    pub fn redeem(&self, code: &str, now: Instant) -> Option<Identity> {
        let (mut all, digest) = (self.unexpired(now), <[u8; 32]>::from(Sha256::digest(code)));
        let at = all.iter().position(|it| it.0 == digest)?;
        Some(all.remove(at).1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_works_once_and_briefly_and_another_users_flood_does_not_end_it() {
        let (logins, now) = (Logins::default(), Instant::now());
        let issue = |uid| logins.issue(Identity(Some(uid)), now).unwrap();
        let [first, late] = [1, 1].map(issue);
        (0..100).for_each(|_| drop(issue(2)));
        assert_eq!([(); 2].map(|()| logins.redeem(&first, now)), [Some(Identity(Some(1))), None]);
        assert_eq!(logins.unexpired(now).len(), 1 + MOST_OF_ONE);
        assert_eq!(logins.redeem(&late, now + LOGIN_LIFE), None);
    }
}
