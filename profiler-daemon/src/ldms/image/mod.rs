//! The set image: metadata, then data blocks, all little-endian. Readers fetch byte ranges of it.

mod decode;
mod encode;
mod types;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::{
    decode::{DecodedSet, Label, Metric, Table, Value, decode},
    encode::{Field, Identity, META_GENERATION, Place, Room, Sample, Schema, Shape},
    types::{Scalar, Type},
};

/// The fixed part of the metadata, which the offsets of the descriptors follow.
const META_HEADER: usize = 140;
/// The fixed part of a data block, which the values follow.
const DATA_HEADER: usize = 96;
const LITTLE_ENDIAN: u8 = 2;
/// The state of a data block that is not being written.
const CONSISTENT: u32 = 2;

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
