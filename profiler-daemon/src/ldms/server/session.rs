//! One reader's connection: the handshake, then an answer to each request, in order.

use std::{sync::Arc, time::Duration};

use tokio::net::TcpStream;

use super::{regions::Regions, subscription::Subscription};
use crate::{
    ldms::{
        sets::{Catalog, Set},
        wire::{
            AUTH_NONE, Frame, Greeting, Link, LinkError, Message,
            directory::{self, ENTRIES_PER_PART},
        },
    },
    snapshot::Snapshots,
};

/// The longest real request, a lookup, is under 600 bytes.
const MAX_FRAME: usize = 64 << 10;
/// For each step of the handshake, and for taking each reply.
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn run(
    stream: TcpStream,
    catalog: Arc<Catalog>,
    mut snapshots: Snapshots,
) -> Result<(), LinkError> {
    let mut link = Link::new(stream, MAX_FRAME, PATIENCE)?;
    handshake(&mut link).await?;
    let mut session = Session { link, catalog, regions: Regions::default(), subscription: None };
    loop {
        tokio::select! {
            frame = session.link.receive() => session.answer(frame?).await?,
            changed = snapshots.changed(), if session.subscription.is_some() => match changed {
                Ok(()) => session.announce().await?,
                Err(_) => return Ok(()),
            },
        }
    }
}

async fn handshake(link: &mut Link) -> Result<(), LinkError> {
    let Frame::Connect { greeting } = link.receive_due().await? else {
        return Err(LinkError::Unexpected { expected: "a greeting" });
    };
    let own = Greeting::new(AUTH_NONE);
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
    catalog: Arc<Catalog>,
    regions: Regions,
    subscription: Option<Subscription>,
}

impl Session {
    async fn answer(&mut self, frame: Frame) -> Result<(), LinkError> {
        let reply = match frame {
            Frame::Read { tokens, region, address, len } => {
                match self.regions.read(self.catalog.listing(), region, address, len) {
                    Ok(bytes) => Frame::ReadReply { tokens, status: 0, bytes },
                    Err(status) => Frame::ReadReply { tokens, status, bytes: Vec::new() },
                }
            }
            Frame::Message(message) => match Message::decode(&message)? {
                Message::List { token, subscribe } => return self.list(token, subscribe).await,
                Message::Lookup { token, flags, name } => self.look_up(token, flags, &name),
                Message::Unsubscribe { token } => {
                    self.subscription = None;
                    Message::Unsubscribed { token }.frame()
                }
                // Real readers carry on without an answer, and abort on one that they do not expect.
                _ => return Ok(()),
            },
            // That includes a request for pushes, whose sender would otherwise wait for ever.
            _ => return Err(LinkError::Unexpected { expected: "a list, lookup or read request" }),
        };
        self.link.send(&reply).await
    }

    async fn list(&mut self, token: u64, subscribe: bool) -> Result<(), LinkError> {
        let listing = self.catalog.listing();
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

    fn look_up(&mut self, token: u64, flags: u32, name: &str) -> Frame {
        let listing = self.catalog.listing();
        let errno = match (flags, listing.get(name)) {
            (0, Some(set)) => return self.regions.share(&listing, set, set.found(token).encode()),
            (0, None) => libc::ENOENT,
            _ => libc::EOPNOTSUPP,
        };
        Message::LookupFailed { token, errno: errno as u32 }.frame()
    }

    async fn announce(&mut self) -> Result<(), LinkError> {
        let Some(subscription) = &mut self.subscription else { return Ok(()) };
        let token = subscription.token;
        for (change, sets) in subscription.advance(&self.catalog.listing()) {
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
