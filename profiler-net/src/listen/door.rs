//! What a server decides for its listeners.

use std::pin::Pin;

use axum::http::{HeaderValue, request::Parts};
use tokio_rustls::{TlsAcceptor, rustls::pki_types::CertificateDer};

use super::{limits::MAX_BODY_BYTES, seats::Party};
use crate::credentials::Refusal;

/// What a connection itself tells of its client.
pub enum Peer {
    Local {
        pid: u32,
        uid: u32,
    },
    Tcp {
        /// Ours.
        port: u16,
        is_loopback: bool,
        /// None without TLS.
        chain: Option<Vec<CertificateDer<'static>>>,
    },
}

/// It gives whom the connection counts against from now on, if that is known.
pub type Admission<'a> = Pin<Box<dyn Future<Output = Result<Option<Party>, Refusal>> + Send + 'a>>;

pub trait Door: Send + Sync {
    fn tls(&self) -> Option<TlsAcceptor>;

    fn most_body_bytes(&self, _path: &str) -> u64 {
        MAX_BODY_BYTES
    }

    /// Judges every request, and adds to it what its handler must know of the client.
    fn admit<'a>(
        &'a self,
        peer: &'a Peer,
        authorization: Option<&'a HeaderValue>,
        request: &'a mut Parts,
    ) -> Admission<'a>;
}
