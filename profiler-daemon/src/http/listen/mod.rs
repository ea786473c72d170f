//! Accepts connections on the TCP port and the Unix socket, within limits.

mod activity;
mod connection;
mod limits;
mod seats;

use std::{fmt, io, sync::Arc, time::Duration};

use axum::Router;
use hyper_util::service::TowerToHyperService;
pub use limits::Limits;
use tokio::net::{TcpListener, UnixListener};

use self::{
    connection::{Connection, Stream},
    seats::{Party, Seats},
};
use super::access::{Gate, Peer};
use crate::{history::Process, log_limit::LogLimit};

/// An accept that failed for want of descriptors would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// What the listeners share. Each has its own table of connections.
pub struct Service {
    routes: TowerToHyperService<Router>,
    gate: Arc<Gate>,
    limits: Limits,
    log: LogLimit,
}

impl Service {
    pub fn new(router: Router, gate: Arc<Gate>, limits: Limits) -> Arc<Self> {
        let routes = TowerToHyperService::new(router);
        Arc::new(Self { routes, gate, limits, log: LogLimit::default() })
    }

    /// Never returns.
    pub async fn serve_tcp(self: Arc<Self>, listener: TcpListener) {
        let mut seats = Seats::new(self.limits);
        loop {
            let accepted = listener.accept().await.map(|(stream, address)| {
                // A response's last piece should not wait; if this fails, it only does.
                let _ = stream.set_nodelay(true);
                (stream, Peer::Plain, Party::Stranger(address.ip()))
            });
            self.seat(&mut seats, accepted).await;
        }
    }

    /// Never returns.
    pub async fn serve_unix(self: Arc<Self>, listener: UnixListener) {
        let mut seats = Seats::new(self.limits);
        loop {
            let accepted = listener.accept().await.and_then(|(stream, _)| {
                let peer = stream.peer_cred()?;
                let (pid, uid) = (peer.pid().unwrap_or(0) as u32, peer.uid());
                let party = if uid == 0 { Party::Operator } else { Party::User(uid) };
                Ok((stream, Peer::Local(Process { pid, uid }), party))
            });
            self.seat(&mut seats, accepted).await;
        }
    }

    async fn seat(
        self: &Arc<Self>,
        seats: &mut Seats,
        accepted: io::Result<(impl Stream, Peer, Party)>,
    ) {
        let (stream, peer, party) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                self.warn(format_args!("cannot accept a connection: {error}"));
                return tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        };
        let Some(seat) = seats.take(party).await else {
            return self.warn(format_args!("refused {party}: operators hold every connection"));
        };
        tokio::spawn(Connection { service: Arc::clone(self), seat }.serve(stream, peer));
    }

    fn warn(&self, message: fmt::Arguments) {
        self.log.warn(format_args!("http: {message}"));
    }
}
