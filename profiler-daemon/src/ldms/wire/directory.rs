//! The JSON that lists a producer's sets.

use serde::{Deserialize, Serialize};

use crate::ldms::{
    bytes::{Malformed, until_nul},
    image::Timestamp,
};

/// An entry is under 1 KiB, so a part stays well below the 1 MiB that real readers take.
pub const ENTRIES_PER_PART: usize = 256;

/// One set. Real readers crash if a key is absent, in a removal too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub schema: String,
    #[serde(default)]
    pub digest: String,
    pub flags: String,
    pub meta_size: u32,
    pub data_size: u32,
    #[serde(default)]
    pub heap_size: u32,
    /// Real producers write ids signed in some versions and unsigned in others.
    pub uid: i64,
    pub gid: i64,
    pub perm: String,
    pub card: u32,
    pub array_card: u32,
    pub meta_gn: u64,
    pub data_gn: u64,
    pub timestamp: Timestamp,
    pub duration: Timestamp,
    pub info: Vec<Info>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Info {
    pub key: String,
    pub value: String,
}

#[derive(Serialize, Deserialize)]
struct Document<T> {
    directory: T,
}

pub fn encode(entries: &[Entry]) -> Vec<u8> {
    serde_json::to_vec(&Document { directory: entries }).expect("strings and integers serialize")
}

pub fn decode(json: &[u8]) -> Result<Vec<Entry>, Malformed> {
    serde_json::from_str(&String::from_utf8_lossy(until_nul(json)))
        .map(|document: Document<_>| document.directory)
        .map_err(|error| Malformed::Directory { cause: error.to_string() })
}
