//! Bounds the memory of answers that clients have not read yet.

use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// They may take so much, or one answer if that is more.
pub struct Budget {
    kib: u32,
    free: Arc<Semaphore>,
}

#[derive(Debug, thiserror::Error)]
#[error("other clients have not read their answers yet; try again")]
pub struct Spent;

struct Held {
    bytes: Vec<u8>,
    _share: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Budget {
    pub fn new(mib: u32) -> Self {
        Self { kib: mib << 10, free: Semaphore::new((mib as usize) << 10).into() }
    }

    /// The bytes keep their share until they are sent. A small answer is never refused.
    pub fn hold(&self, bytes: Vec<u8>) -> Result<Bytes, Spent> {
        let kib = (bytes.len() >> 16 << 6).min(self.kib as usize) as u32;
        let _share = Arc::clone(&self.free).try_acquire_many_owned(kib).map_err(|_| Spent)?;
        Ok(Bytes::from_owner(Held { bytes, _share }))
    }
}
