//! Bounds the kernel memory that a listener's clients can pin, which counts as the daemon's own.
//!
//! Left alone, the kernel grows each TCP buffer to megabytes, and keeps what a client has not taken
//! even after we have closed its connection. docs/security.md adds up the sizes.

use std::{
    io,
    net::{Shutdown, SocketAddr},
    os::fd::{AsFd, AsRawFd},
    sync::Arc,
    time::Duration,
};

use socket2::{SockRef, Socket};
use tokio::{
    net::{TcpListener, TcpStream, UnixStream},
    sync::{OwnedSemaphorePermit, Semaphore},
    time::sleep,
};

/// Requests are small.
const RECEIVE_BYTES: usize = 16 << 10;
/// A connection moves at most one send buffer in each round trip. This is the most that the
/// kernel's default settings grant, and a port has it for only a few connections at a time.
const WIDE_SEND_BYTES: usize = 416 << 10;
const WIDE_CONNECTIONS: usize = 8;
const NARROW_SEND_BYTES: usize = 32 << 10;
/// The rest of a wide buffer is only for what is on its way, so a stalled reader leaves it empty.
const UNSENT_BYTES: u32 = 32 << 10;
/// A receiver delays its acknowledgement of a lone segment by 40 ms, so a narrow buffer must hold
/// several. Those of loopback and of InfiniBand can have 64 KiB.
const SEGMENT_BYTES: u32 = 8 << 10;
const UNIX_SEND_BYTES: usize = 16 << 10;

/// A TCP listener whose connections have bounded buffers.
pub struct Port {
    listener: TcpListener,
    wide: Arc<Semaphore>,
}

impl Port {
    pub fn new(listener: TcpListener) -> Self {
        // A connection's handshake announces these, so they must be there before it is accepted.
        let socket = SockRef::from(&listener);
        let set = socket.set_recv_buffer_size(halved(RECEIVE_BYTES));
        if let Err(error) = set.and_then(|()| socket.set_tcp_mss(SEGMENT_BYTES)) {
            tracing::warn!("cannot size a listener's segments, so it may be slow: {error}");
        }
        Self { listener, wide: Arc::new(Semaphore::new(WIDE_CONNECTIONS)) }
    }

    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr, Outbox)> {
        let (stream, address) = self.listener.accept().await?;
        let wide = Arc::clone(&self.wide).try_acquire_owned().ok();
        let send_bytes = if wide.is_some() { WIDE_SEND_BYTES } else { NARROW_SEND_BYTES };
        let outbox = Outbox::new(&stream, send_bytes, wide)?;
        // Again, for a connection that arrived before the listener had its sizes.
        outbox.socket.set_recv_buffer_size(halved(RECEIVE_BYTES))?;
        outbox.socket.set_tcp_notsent_lowat(UNSENT_BYTES)?;
        Ok((stream, address, outbox))
    }
}

/// The kernel doubles the size that it is given.
fn halved(bytes: usize) -> usize {
    bytes / 2
}

/// What we have written to a connection and its client has not taken. It keeps the connection open.
///
/// Dropping it frees that memory, by resetting a TCP connection that has any. A Unix socket has no
/// such means: its memory is ours until the client reads or closes.
pub struct Outbox {
    socket: Socket,
    _wide: Option<OwnedSemaphorePermit>,
}

impl Outbox {
    pub fn of_unix(stream: &UnixStream) -> io::Result<Self> {
        Self::new(stream, UNIX_SEND_BYTES, None)
    }

    fn new(
        stream: impl AsFd,
        bytes: usize,
        wide: Option<OwnedSemaphorePermit>,
    ) -> io::Result<Self> {
        let socket = SockRef::from(&stream).try_clone()?;
        socket.set_send_buffer_size(halved(bytes))?;
        Ok(Self { socket, _wide: wide })
    }

    pub fn bytes(&self) -> usize {
        // TCP goes on counting what it dropped when the client reset the connection.
        if self.socket.peer_addr().is_err() {
            return 0;
        }
        let mut bytes: libc::c_int = 0;
        // SAFETY: the descriptor is open, and this request writes one int, or nothing if it fails.
        unsafe { libc::ioctl(self.socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) };
        bytes as usize
    }

    /// Ends the conversation, and waits until the client has taken the rest or has gone.
    pub async fn deliver(&self) {
        // It fails if the client has gone.
        let _ = self.socket.shutdown(Shutdown::Both);
        // No event tells of an empty buffer.
        let mut pause = Duration::from_millis(1);
        while self.bytes() > 0 {
            sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(1));
        }
    }
}

impl Drop for Outbox {
    fn drop(&mut self) {
        if self.bytes() > 0 {
            // No open socket refuses this.
            let _ = self.socket.set_linger(Some(Duration::ZERO));
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::{
        io::{AsyncReadExt, AsyncWriteExt},
        time::timeout,
    };

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(60);

    async fn port() -> Port {
        Port::new(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    /// A client that has read nothing, and how much was written to it before there was no room.
    async fn stalled(port: &Port) -> (TcpStream, usize, Outbox) {
        let client = TcpStream::connect(port.listener.local_addr().unwrap()).await.unwrap();
        let (mut stream, _, outbox) = port.accept().await.unwrap();
        let mut written = 0;
        let quiet = Duration::from_millis(100);
        while let Ok(bytes) = timeout(quiet, stream.write(&[0; 1 << 16])).await {
            written += bytes.unwrap();
        }
        assert!((1..=96 << 10).contains(&outbox.bytes()), "{}", outbox.bytes());
        (client, written, outbox)
    }

    #[tokio::test]
    async fn a_late_reader_gets_everything() {
        let (mut client, written, outbox) = stalled(&port().await).await;
        let mut all = Vec::new();
        let close = async move { outbox.deliver().await };
        let both = async { tokio::join!(close, client.read_to_end(&mut all)).1 };
        assert_eq!(timeout(PATIENCE, both).await.unwrap().unwrap(), written);
    }

    #[tokio::test]
    async fn what_a_client_has_not_taken_goes_with_the_connection() {
        let (mut client, _, outbox) = stalled(&port().await).await;
        drop(outbox);
        let error = client.read_to_end(&mut Vec::new()).await.unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
    }

    #[tokio::test]
    async fn a_client_that_has_gone_is_not_waited_for() {
        let (client, _, outbox) = stalled(&port().await).await;
        drop(client);
        timeout(PATIENCE, outbox.deliver()).await.unwrap();
    }
}
