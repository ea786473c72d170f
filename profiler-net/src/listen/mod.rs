//! Accepts connections on the TCP port and the Unix socket, within limits.

mod activity;
mod connection;
mod door;
mod leftovers;
mod limits;
mod seats;
mod service;

use std::{io, sync::Arc, time::Duration};

use tokio::net::{TcpListener, UnixListener};

use self::{connection::Connection, leftovers::Leftovers, seats::Seats};
pub use self::{
    door::{Admission, Door, Peer},
    limits::{Limits, MAX_BODY_BYTES},
    seats::Party,
    service::Service,
};
use crate::sockets::{Outbox, Port};

/// The routes that every server has, and that anyone may ask for.
pub const HEALTHY: &str = "/-/healthy";
pub const READY: &str = "/-/ready";

/// An accept that failed for want of descriptors would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

impl Service {
    /// Never returns.
    pub async fn serve_tcp(self: Arc<Self>, listener: TcpListener) {
        let own_port = listener.local_addr().map_or(0, |it| it.port());
        let port = Port::new(listener);
        let mut seats = Seats::new(self.limits.connections, self.limits);
        loop {
            let Some((stream, address, outbox)) = self.accepted(port.accept().await).await else {
                continue;
            };
            // A response's last piece should not wait; if this fails, it only does.
            let _ = stream.set_nodelay(true);
            let party = Party::Stranger(address.ip());
            let Some(connection) = self.seat(&mut seats, party).await else { continue };
            tokio::spawn(async move {
                let is_loopback = address.ip().to_canonical().is_loopback();
                let peer = Peer::Tcp { port: own_port, is_loopback, chain: None };
                connection.serve(stream, peer).await;
                connection.seat.deliver(outbox).await;
            });
        }
    }

    /// Never returns.
    pub async fn serve_unix(self: Arc<Self>, listener: UnixListener) {
        let mut seats = Seats::new(self.limits.local_connections, self.limits);
        let leftovers = Leftovers::default();
        loop {
            let accepted = (listener.accept().await)
                .and_then(|(it, _)| Ok((it.peer_cred()?, Outbox::of_unix(&it)?, it)));
            let Some((peer, outbox, stream)) = self.accepted(accepted).await else { continue };
            let (pid, uid) = (peer.pid().unwrap_or(0) as u32, peer.uid());
            if !leftovers.admit(uid) {
                self.warn(format_args!("refused uid {uid}: too many earlier answers lie unread"));
                continue;
            }
            let party = if uid == 0 { Party::Operator } else { Party::User(uid) };
            let Some(connection) = self.seat(&mut seats, party).await else { continue };
            let leftovers = leftovers.clone();
            tokio::spawn(async move {
                connection.serve(stream, Peer::Local { pid, uid }).await;
                leftovers.keep(uid, outbox);
            });
        }
    }

    async fn accepted<T>(&self, result: io::Result<T>) -> Option<T> {
        if let Err(error) = &result {
            self.warn(format_args!("cannot accept a connection: {error}"));
            tokio::time::sleep(ACCEPT_PAUSE).await;
        }
        result.ok()
    }

    async fn seat(self: &Arc<Self>, seats: &mut Seats, party: Party) -> Option<Connection> {
        let Some(seat) = seats.take(party).await else {
            self.warn(format_args!("refused {party}: operators hold every connection"));
            return None;
        };
        Some(Connection { service: Arc::clone(self), seat })
    }
}
