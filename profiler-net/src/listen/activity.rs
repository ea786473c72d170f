//! Follows the bytes of one connection, to tell when its client has taken too long.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    sync::watch,
    time::{Instant, timeout_at},
};

use super::Limits;

/// What the connection waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The rest of a request.
    Request,
    /// Room to send more of a response.
    Unread,
    /// The next request, or our own answer.
    Idle,
    /// Nothing: it must close to make room for another.
    Evicted,
}

pub struct Activity {
    limits: Limits,
    /// The phase, and when it began.
    state: watch::Sender<(Phase, Instant)>,
}

impl Activity {
    pub fn new(limits: Limits) -> Self {
        Self { limits, state: watch::Sender::new((Phase::Idle, Instant::now())) }
    }

    pub fn since(&self) -> Instant {
        self.state.borrow().1
    }

    pub fn enter(&self, phase: Phase) {
        self.enter_if(phase, |_| true);
    }

    /// The client has yet to take what we sent. The clock runs from the first time in a row.
    pub fn await_reader(&self) {
        self.enter_if(Phase::Unread, |now| now != Phase::Unread);
    }

    pub fn awaits_reader(&self) -> bool {
        self.state.borrow().0 == Phase::Unread
    }

    fn enter_if(&self, phase: Phase, from: fn(Phase) -> bool) {
        self.state.send_if_modified(|state| {
            let before = self.deadline(*state);
            if state.0 != Phase::Evicted && from(state.0) {
                *state = (phase, Instant::now());
            }
            // The watcher finds a later deadline by itself, when the earlier one comes.
            self.deadline(*state) < before
        });
    }

    fn deadline(&self, (phase, since): (Phase, Instant)) -> Instant {
        match phase {
            Phase::Request => since + self.limits.request,
            Phase::Unread => since + self.limits.unread,
            Phase::Idle => since + self.limits.idle,
            Phase::Evicted => since,
        }
    }

    /// Waits until a phase has lasted too long.
    pub async fn overdue(&self) -> Phase {
        let mut changes = self.state.subscribe();
        loop {
            let state = *changes.borrow_and_update();
            let deadline = self.deadline(state);
            if deadline <= Instant::now() {
                return state.0;
            }
            let _ = timeout_at(deadline, changes.changed()).await;
        }
    }
}

/// A socket that reports to an [`Activity`]. It lies below TLS, where progress is real.
pub struct Watched<S> {
    pub stream: S,
    pub activity: Arc<Activity>,
}

impl<S> Watched<S> {
    fn wrote<T>(&self, result: Poll<T>) -> Poll<T> {
        match result {
            Poll::Ready(_) => self.activity.enter(Phase::Idle),
            Poll::Pending => self.activity.await_reader(),
        }
        result
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Watched<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let result = Pin::new(&mut self.stream).poll_read(context, buffer);
        if buffer.filled().len() > before {
            // Only the first byte starts the clock, so a trickle gains no time.
            self.activity.enter_if(Phase::Request, |now| now == Phase::Idle);
        }
        result
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Watched<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let result = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.wrote(result)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let result = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.wrote(result)
    }

    /// Without this, hyper would copy each shared response into a buffer per connection.
    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
