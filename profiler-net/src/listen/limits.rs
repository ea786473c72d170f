//! What one client may cost. docs/security.md states these.

use std::time::Duration;

/// A request's line and headers.
pub const MAX_HEAD_BYTES: usize = 32 << 10;
pub const MAX_BODY_BYTES: u64 = 64 << 10;
/// Of a response, encrypted and waiting for room in the socket. One record has this much.
pub const TLS_BUFFER_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// On the TCP port. Each can pin a few hundred KiB, and all must fit the unit's `MemoryMax`.
    pub connections: usize,
    /// On the Unix socket, where each rank of a job may make a mark at the same moment.
    pub local_connections: usize,
    /// For the whole TLS handshake.
    pub handshake: Duration,
    /// For a request, from its first byte; for a connection's first request, from the start.
    pub request: Duration,
    /// For a client that takes none of its response.
    pub unread: Duration,
    /// Between requests. Prometheus keeps its connection from one scrape to the next.
    pub idle: Duration,
    /// When every connection is taken, newcomers wait until one has been still for so long.
    pub grace: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 256,
            local_connections: 320,
            handshake: Duration::from_secs(10),
            request: Duration::from_secs(10),
            unread: Duration::from_secs(60),
            idle: Duration::from_secs(600),
            grace: Duration::ZERO,
        }
    }
}
