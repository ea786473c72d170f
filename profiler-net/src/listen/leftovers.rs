//! What clients of the Unix socket left unread on connections that have ended.
//!
//! That memory is the daemon's, and only the client can free it. So it is counted, and whoever
//! holds too much gets no new connection.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use nix::unistd::geteuid;

use crate::sockets::Outbox;

const USER_BYTES: usize = 2 << 20;
/// More than one user can reach, with their share and then every connection.
const TOTAL_BYTES: usize = 12 << 20;
/// Each takes a descriptor too, and this keeps those to a few thousand.
const LEAST_BYTES: usize = 4 << 10;

/// The bytes of each uid that has any.
#[derive(Clone, Default)]
pub struct Leftovers(Arc<Mutex<HashMap<u32, usize>>>);

impl Leftovers {
    pub fn admit(&self, uid: u32) -> bool {
        let held = self.held();
        let own = held.get(&uid).copied().unwrap_or(0);
        // Other users cannot shut out those who run the daemon.
        if uid == 0 || uid == geteuid().as_raw() {
            return own < TOTAL_BYTES;
        }
        own < USER_BYTES && held.values().sum::<usize>() < TOTAL_BYTES
    }

    /// Ends a connection of `uid`, and counts what it has not read until it does or closes.
    pub fn keep(&self, uid: u32, outbox: Outbox) {
        let bytes = match outbox.bytes() {
            0 => return,
            bytes => bytes.max(LEAST_BYTES),
        };
        *self.held().entry(uid).or_default() += bytes;
        let own = self.clone();
        tokio::spawn(async move {
            outbox.deliver().await;
            let mut held = own.held();
            if let Some(left) = held.remove(&uid).map(|it| it - bytes).filter(|left| *left > 0) {
                held.insert(uid, left);
            }
        });
    }

    fn held(&self) -> MutexGuard<'_, HashMap<u32, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::{io::AsyncWriteExt, net::UnixStream, time};

    use super::*;

    const USER: u32 = 4_000_000;

    #[tokio::test]
    async fn a_user_is_refused_only_while_their_share_lies_unread() {
        let (leftovers, mut clients) = (Leftovers::default(), Vec::new());
        while leftovers.admit(USER) {
            let (mut ours, theirs) = UnixStream::pair().unwrap();
            let outbox = Outbox::of_unix(&ours).unwrap();
            assert!(ours.write(&[0; 1 << 20]).await.unwrap() <= 24 << 10);
            leftovers.keep(USER, outbox);
            clients.push(theirs);
            assert!(clients.len() <= 128);
        }
        assert!(clients.len() >= 64 && leftovers.admit(USER + 1));

        drop(clients);

        let freed = async {
            while !leftovers.held().is_empty() {
                time::sleep(Duration::from_millis(5)).await;
            }
        };
        time::timeout(Duration::from_secs(60), freed).await.unwrap();
        assert!(leftovers.admit(USER));
    }

    #[test]
    fn many_users_together_shut_out_other_users_but_not_root() {
        let leftovers = Leftovers::default();
        leftovers.held().extend((1..=12).map(|n| (USER + n, 1 << 20)));
        assert_eq!([USER, 0].map(|uid| leftovers.admit(uid)), [false, true]);
    }
}
