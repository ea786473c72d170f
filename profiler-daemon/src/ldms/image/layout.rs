//! What writing an image and reading one agree on.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The version in set images, and in greetings.
pub const VERSION: [u8; 4] = [4, 2, 0, 0];
/// The fixed part of the metadata, which the offsets of the descriptors follow.
pub const META_HEADER: usize = 140;
/// The fixed part of a data block, which the values follow.
pub const DATA_HEADER: usize = 96;
pub const LITTLE_ENDIAN: u8 = 2;
/// The state of a data block that is not being written.
pub const CONSISTENT: u32 = 2;

/// A time since the Unix epoch, or a duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Timestamp {
    pub sec: u32,
    pub usec: u32,
}

impl From<Duration> for Timestamp {
    fn from(duration: Duration) -> Self {
        let sec = duration.as_secs().try_into().unwrap_or(u32::MAX);
        Self { sec, usec: duration.subsec_micros() }
    }
}
