//! The open connections, and which of them gives way when there are too many.
//!
//! Refusing the newcomer would let anyone lock the aggregator out. So the party that holds the most
//! loses one, and a client that has proved its right to every set goes last.

use std::{
    cmp::Reverse,
    collections::HashMap,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use tokio::task::JoinHandle;

/// A node has a few aggregators, each with a few connections.
pub const MAX_CONNECTIONS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Party {
    Stranger(IpAddr),
    User(u32),
    Trusted,
}

#[derive(Clone, Copy)]
pub struct Standing {
    pub party: Party,
    /// Whether it awaits changes or pushes, as an aggregator does.
    pub listens: bool,
    pub heard: Instant,
}

/// Where a connection keeps its standing up to date.
#[derive(Clone)]
pub struct Seat(Arc<Mutex<Standing>>);

impl Seat {
    pub fn standing(&self) -> MutexGuard<'_, Standing> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Default)]
pub struct Seats(Vec<(SocketAddr, Seat, JoinHandle<()>)>);

impl Seats {
    pub fn spawn<F>(&mut self, peer: SocketAddr, session: impl FnOnce(Seat) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        // A local user can pick any loopback address.
        let ip = peer.ip().to_canonical();
        let party = Party::Stranger(if ip.is_loopback() { Ipv4Addr::LOCALHOST.into() } else { ip });
        let seat = Seat(Arc::new(Standing { party, listens: false, heard: Instant::now() }.into()));
        self.0.push((peer, seat.clone(), tokio::spawn(session(seat))));
    }

    /// Gives the address of the connection that it closed, if it had to.
    pub async fn make_room(&mut self) -> Option<SocketAddr> {
        self.0.retain(|(.., task)| !task.is_finished());
        if self.0.len() < MAX_CONNECTIONS {
            return None;
        }
        let standings: Vec<_> = self.0.iter().map(|(_, seat, _)| *seat.standing()).collect();
        let mut held = HashMap::<_, usize>::new();
        standings.iter().for_each(|it| *held.entry(it.party).or_default() += 1);
        let (index, _) = standings.iter().enumerate().max_by_key(|(_, it)| {
            (it.party != Party::Trusted, held[&it.party], !it.listens, Reverse(it.heard))
        })?;
        let (peer, _, task) = self.0.swap_remove(index);
        task.abort();
        // Its socket is closed only then. The result says no more than that it was aborted.
        let _ = task.await;
        Some(peer)
    }
}

impl Drop for Seats {
    fn drop(&mut self) {
        self.0.iter().for_each(|(.., task)| task.abort());
    }
}
