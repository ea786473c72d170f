//! The set image: metadata, then data blocks, all little-endian. Readers fetch byte ranges of it.

mod decode;
mod encode;
mod layout;
mod types;

pub use self::{
    decode::{DecodedSet, Label, Metric, Table, Value, decode},
    encode::{Field, Identity, META_GENERATION, Place, Room, Sample, Schema, Shape},
    layout::{Timestamp, VERSION},
    types::{Scalar, Type},
};
