//! The bounded table of a listener's connections, and who must leave when it is full.
//!
//! Refusing newcomers would let one party shut everyone out by holding every seat. So the party
//! with the most seats gives up the one that has been still for longest. An operator does so
//! only if operators hold all, and only with a connection that waits for them to read. Before any
//! of those goes a connection that is over, and whose client has just taken the rest of its answer.

use std::{
    cmp::Reverse,
    collections::HashMap,
    fmt,
    net::IpAddr,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak},
};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout_at},
};

use super::{
    activity::{Activity, Phase},
    limits::Limits,
};
use crate::sockets::Outbox;

/// Whom a connection counts against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Party {
    Operator,
    User(u32),
    Stranger(IpAddr),
}

impl fmt::Display for Party {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Operator => out.write_str("an operator"),
            Self::User(uid) => write!(out, "uid {uid}"),
            Self::Stranger(address) => address.fmt(out),
        }
    }
}

/// One connection's place. Dropping it frees the place.
pub struct Seat {
    pub activity: Arc<Activity>,
    party: Mutex<Party>,
    /// Set once the conversation is over.
    outbox: OnceLock<Outbox>,
    _permit: OwnedSemaphorePermit,
}

impl Seat {
    pub fn party(&self) -> MutexGuard<'_, Party> {
        self.party.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The seat stays taken for as long as the kernel holds some of the response.
    pub async fn deliver(&self, outbox: Outbox) {
        self.activity.await_reader();
        tokio::select! {
            () = self.outbox.get_or_init(|| outbox).deliver() => {}
            _ = self.activity.overdue() => {}
        }
    }
}

pub struct Seats {
    limits: Limits,
    free: Arc<Semaphore>,
    taken: Vec<Weak<Seat>>,
}

impl Seats {
    pub fn new(count: usize, limits: Limits) -> Self {
        Self { limits, free: Arc::new(Semaphore::new(count)), taken: Vec::new() }
    }

    /// Waits until the connection that makes room has closed. `None` if none can leave.
    pub async fn take(&mut self, party: Party) -> Option<Arc<Seat>> {
        let permit = loop {
            self.taken.retain(|seat| seat.strong_count() > 0);
            let mut due = Instant::now() + self.limits.idle;
            if self.free.available_permits() == 0 {
                let leaver = Arc::clone(&self.first_to_leave()?.activity);
                match leaver.since() + self.limits.grace {
                    later if later > Instant::now() => due = later,
                    _ => leaver.enter(Phase::Evicted),
                }
            }
            if let Ok(permit) = timeout_at(due, Arc::clone(&self.free).acquire_owned()).await {
                break permit.ok()?;
            }
        };
        let seat = Arc::new(Seat {
            _permit: permit,
            outbox: OnceLock::new(),
            activity: Arc::new(Activity::new(self.limits)),
            party: Mutex::new(party),
        });
        self.taken.push(Arc::downgrade(&seat));
        Some(seat)
    }

    fn first_to_leave(&self) -> Option<Arc<Seat>> {
        let mut held = HashMap::<Party, usize>::new();
        let mut seats = Vec::new();
        for seat in self.taken.iter().filter_map(Weak::upgrade) {
            if seat.outbox.get().is_some_and(|it| it.bytes() == 0) {
                return Some(seat);
            }
            let party = *seat.party();
            if party != Party::Operator || seat.activity.awaits_reader() {
                *held.entry(party).or_default() += 1;
                seats.push((party, seat));
            }
        }
        let first = seats.into_iter().max_by_key(|(party, seat)| {
            let is_stranger = matches!(party, Party::Stranger(_));
            (*party != Party::Operator, held[party], is_stranger, Reverse(seat.activity.since()))
        });
        first.map(|(_, seat)| seat)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The index of the one among `parties`, who came in that order, that must leave.
    async fn leaver(parties: &[Party]) -> Option<usize> {
        let mut seats = Seats::new(parties.len(), Limits::default());
        let mut all = Vec::new();
        for &party in parties {
            all.push(seats.take(party).await.unwrap());
        }
        let first = seats.first_to_leave()?;
        all.iter().position(|seat| Arc::ptr_eq(seat, &first))
    }

    #[tokio::test]
    async fn the_party_with_most_seats_loses_its_oldest_and_operators_lose_none() {
        use Party::{Operator, Stranger, User};
        let stranger = Stranger([127, 0, 0, 1].into());
        assert_eq!(leaver(&[User(1), User(2), User(2)]).await, Some(1));
        assert_eq!(leaver(&[Operator, Operator, User(1), stranger]).await, Some(3));
        assert_eq!(leaver(&[stranger, User(1), User(1)]).await, Some(1));
        assert_eq!(leaver(&[Operator, Operator]).await, None);
    }

    #[tokio::test]
    async fn a_connection_that_is_over_leaves_before_an_older_one_that_awaits_its_answer() {
        let mut seats = Seats::new(2, Limits::default());
        let _waiting = seats.take(Party::User(1)).await.unwrap();
        let over = seats.take(Party::User(1)).await.unwrap();
        let (ours, _theirs) = tokio::net::UnixStream::pair().unwrap();
        over.outbox.get_or_init(|| Outbox::of_unix(&ours).unwrap());
        assert!(Arc::ptr_eq(&seats.first_to_leave().unwrap(), &over));
    }

    #[tokio::test]
    async fn an_operator_who_does_not_read_leaves_after_everyone_else() {
        let mut seats = Seats::new(4, Limits::default());
        let mut all = Vec::new();
        for party in [Party::Operator, Party::Operator, Party::Operator, Party::User(1)] {
            all.push(seats.take(party).await.unwrap());
        }
        all[1..3].iter().for_each(|seat| seat.activity.await_reader());
        assert!(Arc::ptr_eq(&seats.first_to_leave().unwrap(), &all.pop().unwrap()));
        assert!(Arc::ptr_eq(&seats.first_to_leave().unwrap(), &all[1]));
    }
}
