//! The bytes of a Darshan log of format 3.41: a fixed header, and then regions that are compressed one by one.

use std::io::{self, Write};

use flate2::{Compression, write::ZlibEncoder};

const VERSION: &[u8; 8] = b"3.41\0\0\0\0";
/// A reader tells the order of bytes from it.
const MAGIC: u64 = 6_567_223;
const ZLIB: u64 = 0;
const MODULE_SLOTS: usize = 64;
const HEADER_BYTES: usize = 48 + MODULE_SLOTS * 20;

#[derive(Clone, Copy)]
pub struct Module {
    slot: usize,
    version: u32,
}

pub const POSIX: Module = Module { slot: 1, version: 4 };
pub const HEAT_MAP: Module = Module { slot: 15, version: 1 };

/// Darshan's value for a counter that was not measured.
pub const UNKNOWN: i64 = -1;

pub struct Region(ZlibEncoder<Vec<u8>>);

impl Default for Region {
    fn default() -> Self {
        Self(ZlibEncoder::new(Vec::new(), Compression::default()))
    }
}

impl Region {
    pub fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.0.write_all(bytes)
    }

    pub fn integers(&mut self, all: impl IntoIterator<Item = i64>) -> io::Result<()> {
        self.bytes(&Vec::from_iter(all.into_iter().flat_map(i64::to_le_bytes)))
    }

    pub fn floats(&mut self, all: impl IntoIterator<Item = f64>) -> io::Result<()> {
        self.bytes(&Vec::from_iter(all.into_iter().flat_map(f64::to_le_bytes)))
    }

    /// An entry in the table of names.
    pub fn name(&mut self, id: u64, name: &str) -> io::Result<()> {
        self.bytes(&[&id.to_le_bytes(), name.as_bytes(), b"\0"].concat())
    }
}

pub fn signed(count: u64) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

/// `is_partial` is said of the POSIX module.
pub fn write(
    job: Region,
    names: Region,
    modules: Vec<(Module, Region)>,
    is_partial: bool,
    mut out: impl Write,
) -> io::Result<()> {
    let mut body = job.0.finish()?;
    let mut append = |region: Region| {
        let bytes = region.0.finish()?;
        let place = [HEADER_BYTES + body.len(), bytes.len()].map(|it| it as u64);
        body.extend(bytes);
        io::Result::Ok(place)
    };
    let names = if modules.is_empty() { [0; 2] } else { append(names)? };
    let (mut places, mut versions) = ([[0; 2]; MODULE_SLOTS], [0; MODULE_SLOTS]);
    for (module, region) in modules {
        (places[module.slot], versions[module.slot]) = (append(region)?, module.version);
    }
    let words = [MAGIC, ZLIB, u64::from(is_partial) << POSIX.slot].into_iter();
    let words = words.chain(names).chain(places.into_iter().flatten());
    let mut header = VERSION.to_vec();
    header.extend(words.flat_map(u64::to_le_bytes));
    header.extend(versions.into_iter().flat_map(u32::to_le_bytes));
    out.write_all(&header)?;
    out.write_all(&body)?;
    out.flush()
}
