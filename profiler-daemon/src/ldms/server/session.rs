//! One reader's connection: the handshake, then an answer to each request, in order.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use socket2::{SockRef, TcpKeepalive};
use tokio::{net::TcpStream, time::sleep_until};

use super::{
    access::Access,
    pushes::Pushes,
    regions::Regions,
    seats::{Party, Seat},
    subscription::Subscription,
    view::{self, View},
};
use crate::{
    ldms::{
        auth::{Auth, Proof},
        sets::{Catalog, Set},
        wire::{
            Frame, Greeting, Link, LinkError, Message, PushRequest,
            directory::{self, ENTRIES_PER_PART},
        },
    },
    snapshot::Snapshots,
};

/// The longest real request, a lookup, is under 600 bytes.
const MAX_FRAME: usize = 64 << 10;
/// LDMS has no heartbeat, so only TCP can tell a quiet aggregator from a dead one.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(300));

pub async fn run(
    stream: TcpStream,
    seat: &Seat,
    access: &Access,
    catalog: Arc<Catalog>,
    mut snapshots: Snapshots,
) -> Result<(), LinkError> {
    SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE)?;
    let mut link = Link::new(stream, MAX_FRAME, access.patience)?;
    greet(&mut link, &access.auth).await?;
    let user = match access.auth.as_server(&mut link).await? {
        Proof::Nothing => None,
        Proof::Uid(uid) if uid != 0 && !access.aggregators.contains(&uid) => {
            seat.standing().party = Party::User(uid);
            Some(uid)
        }
        Proof::Uid(_) | Proof::Secret => {
            seat.standing().party = Party::Trusted;
            None
        }
    };
    let mut session = Session {
        link,
        view: View::new(catalog, user),
        regions: Regions::default(),
        subscription: None,
        pushes: Pushes::default(),
    };
    loop {
        let listens = session.subscription.is_some() || !session.pushes.is_empty();
        seat.standing().listens = listens;
        let deadline = seat.standing().heard + access.idle;
        tokio::select! {
            frame = session.link.receive() => {
                seat.standing().heard = Instant::now();
                if !listens {
                    // A listener hears only of samples that come after its request.
                    snapshots.mark_unchanged();
                }
                session.answer(frame?).await?;
            }
            changed = snapshots.changed(), if listens || !session.regions.is_empty() => {
                let Ok(()) = changed else { return Ok(()) };
                // Or each silent connection would keep the series of another sample in memory.
                session.regions.follow(&session.view.listing(), Instant::now());
                if listens {
                    session.announce().await?;
                }
            }
            () = sleep_until(deadline.into()), if !listens => {
                return Err(LinkError::Timeout(access.idle));
            }
        }
    }
}

async fn greet(link: &mut Link, auth: &Auth) -> Result<(), LinkError> {
    let Frame::Connect { greeting } = link.receive_due().await? else {
        return Err(LinkError::Unexpected { expected: "a greeting" });
    };
    let own = Greeting::new(auth.name());
    if let Some(reason) = own.mismatch(&Greeting::decode(&greeting)?) {
        link.send(&Frame::Reject { reason: reason.into() }).await?;
        return Err(LinkError::Rejected { reason: reason.into() });
    }
    link.send(&Frame::Accept { greeting: own.encode() }).await?;
    match link.receive_due().await? {
        Frame::Acknowledge => Ok(()),
        _ => Err(LinkError::Unexpected { expected: "an acknowledgement" }),
    }
}

struct Session {
    link: Link,
    view: View,
    regions: Regions,
    subscription: Option<Subscription>,
    pushes: Pushes,
}

impl Session {
    async fn answer(&mut self, frame: Frame) -> Result<(), LinkError> {
        let reply = match frame {
            Frame::Read { tokens, region, address, len } => {
                match self.regions.read(self.view.listing(), region, address, len) {
                    Ok(bytes) => Frame::ReadReply { tokens, status: 0, bytes },
                    Err(status) => Frame::ReadReply { tokens, status, bytes: Vec::new() },
                }
            }
            Frame::Message(message) => match Message::decode(&message)? {
                Message::List { token, subscribe } => return self.list(token, subscribe).await,
                Message::Lookup { token, flags, name } => {
                    return self.look_up(token, flags, &name).await;
                }
                Message::CancelPush { set_token } => {
                    return self.pushes.cancel(&mut self.link, set_token).await;
                }
                Message::Unsubscribe { token } => {
                    self.subscription = None;
                    Message::Unsubscribed { token }.frame()
                }
                // Real readers carry on without an answer, and abort on one that they do not expect.
                _ => return Ok(()),
            },
            Frame::Share { payload, .. } => {
                let PushRequest { set_token, reader_token } = PushRequest::decode(&payload)?;
                let unknown = LinkError::Unexpected { expected: "a set that it had looked up" };
                self.pushes.start(self.regions.get(set_token).ok_or(unknown)?, reader_token);
                return Ok(());
            }
            _ => return Err(LinkError::Unexpected { expected: "a request" }),
        };
        self.link.send(&reply).await
    }

    async fn list(&mut self, token: u64, subscribe: bool) -> Result<(), LinkError> {
        let listing = self.view.listing();
        if subscribe {
            self.subscription = Some(Subscription::new(token, &listing));
        }
        let mut sets = listing.values();
        loop {
            let json = part(sets.by_ref().take(ENTRIES_PER_PART));
            let more = sets.len() > 0;
            self.link.send(&Message::Directory { token, errno: 0, more, json }.frame()).await?;
            if !more {
                return Ok(());
            }
        }
    }

    async fn look_up(&mut self, token: u64, flags: u32, name: &str) -> Result<(), LinkError> {
        let listing = self.view.listing();
        let sets = match view::find(&listing, flags, name).await {
            Ok(sets) => sets,
            Err(errno) => {
                let failed = Message::LookupFailed { token, errno: errno as u32 };
                return self.link.send(&failed.frame()).await;
            }
        };
        for (index, set) in sets.iter().enumerate() {
            let found = set.found(token, index + 1 < sets.len()).encode();
            self.link.send(&self.regions.share(&listing, set, found)).await?;
        }
        Ok(())
    }

    async fn announce(&mut self) -> Result<(), LinkError> {
        let listing = self.view.listing();
        // First, because a reader forgets a set's token when it hears of the removal.
        self.pushes.send(&mut self.link, &listing).await?;
        let Some(subscription) = &mut self.subscription else { return Ok(()) };
        let token = subscription.token;
        for (change, sets) in subscription.advance(&listing) {
            for sets in sets.chunks(ENTRIES_PER_PART) {
                let json = part(sets.iter());
                self.link.send(&Message::DirectoryChange { token, change, json }.frame()).await?;
            }
        }
        Ok(())
    }
}

fn part<'a>(sets: impl Iterator<Item = &'a Set>) -> Vec<u8> {
    directory::encode(&sets.map(Set::entry).collect::<Vec<_>>())
}
