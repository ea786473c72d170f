//! A TCP connection that carries whole frames, within limits of size and time.

use std::{io, net::SocketAddr, time::Duration};

use bytes::BytesMut;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

use super::Frame;
use crate::ldms::Malformed;

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("the peer closed the connection")]
    Closed,
    #[error("the peer did not respond within {} s", .0.as_secs())]
    Timeout(Duration),
    #[error("the connection was rejected: {reason:?}")]
    Rejected { reason: String },
    #[error("authentication failed: {cause}")]
    Denied { cause: String },
    #[error("the peer sent something other than {expected}")]
    Unexpected { expected: &'static str },
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub struct Link {
    stream: TcpStream,
    received: BytesMut,
    max_frame: usize,
    patience: Duration,
}

impl Link {
    /// `patience` is how long the peer may take to accept a frame, or to send one that is due.
    pub fn new(stream: TcpStream, max_frame: usize, patience: Duration) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { stream, received: BytesMut::new(), max_frame, patience })
    }

    /// Our address, and the peer's.
    pub fn addresses(&self) -> io::Result<(SocketAddr, SocketAddr)> {
        Ok((self.stream.local_addr()?, self.stream.peer_addr()?))
    }

    /// Waits for the next frame, however long. Cancelling this loses nothing.
    pub async fn receive(&mut self) -> Result<Frame, LinkError> {
        loop {
            if let Some(frame) = Frame::take(&mut self.received, self.max_frame)? {
                return Ok(frame);
            }
            // Memory follows the bytes that arrive, not the size that a header claims.
            self.received.reserve(4096);
            if self.stream.read_buf(&mut self.received).await? == 0 {
                return Err(LinkError::Closed);
            }
        }
    }

    /// Waits for a frame that the peer owes us.
    pub async fn receive_due(&mut self) -> Result<Frame, LinkError> {
        let patience = self.patience;
        timeout(patience, self.receive()).await.map_err(|_| LinkError::Timeout(patience))?
    }

    pub async fn send(&mut self, frame: &Frame) -> Result<(), LinkError> {
        let sent = timeout(self.patience, self.stream.write_all(&frame.encode())).await;
        Ok(sent.map_err(|_| LinkError::Timeout(self.patience))??)
    }
}
