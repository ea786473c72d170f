//! Rendered responses, shared between clients and bounded in memory.
//!
//! One response is rendered at a time, off the async workers. Clients that ask for the same thing
//! share it, and it is freed when the last of them has it. Clients that stop reading could still
//! pin one response per sample, so past a budget the oldest is dropped and its readers are cut off.

use std::{
    io,
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    task::{Context, Poll},
};

use axum::body::Body;
use bytes::Bytes;
use http_body::{Frame, SizeHint};
use memmap2::MmapMut;

use crate::snapshot::{Snapshot, Snapshots};

const CHUNK_BYTES: usize = 64 << 10;
/// A reader gets copies of this size. What hyper has queued for a stalled connection outlasts an
/// eviction, and must not keep whole chunks alive.
const PIECE_BYTES: usize = 8 << 10;
const _: () = assert!(CHUNK_BYTES.is_multiple_of(PIECE_BYTES));

/// The responses being sent. `K` tells apart the responses made from one snapshot.
pub struct Bodies<K> {
    snapshots: Snapshots,
    budget_bytes: usize,
    /// Oldest first. Locked while rendering.
    live: Arc<tokio::sync::Mutex<Vec<Entry<K>>>>,
}

struct Entry<K> {
    key: K,
    sequence: u64,
    bytes: usize,
    rendered: Weak<Rendered>,
}

impl<K: Copy + Eq + Send + 'static> Bodies<K> {
    pub fn new(snapshots: Snapshots, budget_bytes: usize) -> Self {
        Self { snapshots, budget_bytes, live: Arc::default() }
    }

    /// The response for `key`, from a snapshot no older than the newest at the time of the call.
    pub async fn get(
        &self,
        key: K,
        render: impl FnOnce(K, Arc<Snapshot>, &mut dyn io::Write) -> io::Result<()> + Send + 'static,
    ) -> io::Result<Body> {
        let wanted = self.snapshots.borrow().sequence;
        let mut live = Arc::clone(&self.live).lock_owned().await;
        let shared = live
            .iter()
            .filter(|entry| entry.key == key && entry.sequence >= wanted)
            .find_map(|entry| Some(Reader::body(entry.rendered.upgrade()?, entry.bytes)));
        if let Some(body) = shared {
            return Ok(body);
        }

        let snapshot = Arc::clone(&self.snapshots.borrow());
        let budget_bytes = self.budget_bytes;
        // The lock moves along, so a client that hangs up does not let a second rendering start.
        tokio::task::spawn_blocking(move || {
            let sequence = snapshot.sequence;
            // The response that is being rendered counts too.
            let mut make_room = |bytes| evict(&mut live, budget_bytes.saturating_sub(bytes));
            let mut writer =
                ChunkWriter { chunks: Vec::new(), written: 0, make_room: &mut make_room };
            render(key, snapshot, &mut writer)?;
            let ChunkWriter { chunks, written: bytes, .. } = writer;
            make_room(bytes);
            let rendered = Arc::new(Rendered(Mutex::new(chunks)));
            live.push(Entry { key, sequence, bytes, rendered: Arc::downgrade(&rendered) });
            Ok(Reader::body(rendered, bytes))
        })
        .await?
    }
}

/// Drops the oldest responses until the rest fit in `room` bytes.
fn evict<K>(live: &mut Vec<Entry<K>>, room: usize) {
    live.retain(|entry| entry.rendered.strong_count() > 0);
    let mut held: usize = live.iter().map(|entry| entry.bytes).sum();
    live.retain(|entry| {
        let keep = held <= room;
        if !keep {
            held -= entry.bytes;
            if let Some(rendered) = entry.rendered.upgrade() {
                *rendered.chunks() = Vec::new();
            }
        }
        keep
    });
}

/// A response's bytes; none once it is evicted.
struct Rendered(Mutex<Vec<MmapMut>>);

impl Rendered {
    fn chunks(&self) -> MutexGuard<'_, Vec<MmapMut>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Each chunk is a mapping of its own, because malloc would keep the memory after a burst.
struct ChunkWriter<'a> {
    chunks: Vec<MmapMut>,
    written: usize,
    /// Is told the size so far, before it grows by a chunk.
    make_room: &'a mut dyn FnMut(usize),
}

impl io::Write for ChunkWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (index, offset) = (self.written / CHUNK_BYTES, self.written % CHUNK_BYTES);
        if index == self.chunks.len() {
            (self.make_room)(self.written);
            self.chunks.push(MmapMut::map_anon(CHUNK_BYTES)?);
        }
        let taken = (&mut self.chunks[index][offset..]).write(bytes)?;
        self.written += taken;
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// One client's place in a response.
struct Reader {
    rendered: Arc<Rendered>,
    sent: usize,
    bytes_left: usize,
}

impl Reader {
    fn body(rendered: Arc<Rendered>, bytes: usize) -> Body {
        Body::new(Self { rendered, sent: 0, bytes_left: bytes })
    }
}

impl http_body::Body for Reader {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        if self.bytes_left == 0 {
            return Poll::Ready(None);
        }
        let (index, offset) = (self.sent / CHUNK_BYTES, self.sent % CHUNK_BYTES);
        let length = self.bytes_left.min(PIECE_BYTES);
        let copy = |chunk: &MmapMut| Bytes::copy_from_slice(&chunk[offset..][..length]);
        let Some(piece) = self.rendered.chunks().get(index).map(copy) else {
            return Poll::Ready(Some(Err(io::Error::other("the client read too slowly"))));
        };
        self.sent += length;
        self.bytes_left -= length;
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes_left as u64)
    }
}

#[cfg(test)]
mod tests {
    use std::{
        sync::atomic::{AtomicUsize, Ordering},
        time::Duration,
    };

    use tokio::sync::watch;

    use super::*;

    const BYTES: usize = 100_000;

    fn sample(sequence: u64) -> Arc<Snapshot> {
        Arc::new(Snapshot { sequence, ..Snapshot::empty(Duration::from_secs(1)) })
    }

    fn render(key: u8, snapshot: Arc<Snapshot>, out: &mut dyn io::Write) -> io::Result<()> {
        out.write_all(&vec![key + snapshot.sequence as u8; BYTES])
    }

    async fn read(body: Body) -> Option<Vec<u8>> {
        axum::body::to_bytes(body, usize::MAX).await.ok().map(Vec::from)
    }

    #[tokio::test]
    async fn clients_share_one_rendering_that_is_freed_after_the_last() {
        static RENDERINGS: AtomicUsize = AtomicUsize::new(0);
        let bodies = Bodies::new(watch::channel(sample(1)).1, usize::MAX);
        let mut held = Vec::new();
        for _ in 0..200 {
            let body = bodies.get(0, |key, snapshot, out| {
                RENDERINGS.fetch_add(1, Ordering::Relaxed);
                render(key, snapshot, out)
            });
            held.push(body.await.unwrap());
        }
        assert_eq!(RENDERINGS.load(Ordering::Relaxed), 1);
        for body in held {
            assert_eq!(read(body).await, Some(vec![1; BYTES]));
        }
        assert_eq!(bodies.live.lock().await[0].rendered.strong_count(), 0);
    }

    #[tokio::test]
    async fn another_key_or_a_newer_sample_is_rendered_anew() {
        let (sampler, snapshots) = watch::channel(sample(1));
        let bodies = Bodies::new(snapshots, usize::MAX);
        let first = bodies.get(0, render).await.unwrap();
        let other_key = bodies.get(10, render).await.unwrap();
        sampler.send_replace(sample(2));
        let newer = bodies.get(0, render).await.unwrap();
        for (body, byte) in [(first, 1), (other_key, 11), (newer, 2)] {
            assert_eq!(read(body).await, Some(vec![byte; BYTES]));
        }
    }

    #[tokio::test]
    async fn past_the_budget_the_oldest_readers_are_cut_off() {
        let (sampler, snapshots) = watch::channel(sample(0));
        let bodies = Bodies::new(snapshots, 2 * BYTES);
        let mut stalled = Vec::new();
        for sequence in 1..=5 {
            sampler.send_replace(sample(sequence));
            stalled.push(bodies.get(0, render).await.unwrap());
        }
        let mut whole = Vec::new();
        for body in stalled {
            whole.push(read(body).await.is_some());
        }
        assert_eq!(whole, [false, false, false, true, true]);
    }

    #[tokio::test]
    async fn room_is_made_while_a_response_is_rendered() {
        let bodies = Bodies::new(watch::channel(sample(1)).1, BYTES);
        let stalled = bodies.get(0, render).await.unwrap();
        let unfinished = bodies.get(1, |key, snapshot, out| {
            render(key, snapshot, out)?;
            Err(io::ErrorKind::Other.into())
        });
        assert!(unfinished.await.is_err());
        assert_eq!(read(stalled).await, None);
    }

    #[tokio::test]
    async fn a_response_larger_than_the_budget_is_still_served() {
        let bodies = Bodies::new(watch::channel(sample(1)).1, 10);
        assert_eq!(read(bodies.get(0, render).await.unwrap()).await, Some(vec![1; BYTES]));
    }
}
