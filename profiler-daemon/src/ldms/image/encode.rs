//! Lays out images of flat sets: numbers, arrays of numbers and text, in one data block.

use bytes::BufMut;
use sha2::{Digest, Sha256};

use super::{
    layout::{CONSISTENT, DATA_HEADER, LITTLE_ENDIAN, META_HEADER, Timestamp, VERSION},
    types::Scalar,
};
use crate::ldms::bytes::put_counted;

/// A reader's fresh copy starts at 1, so 2 makes its first update fetch the metadata's values.
/// Those never change, so neither does this.
pub const META_GENERATION: u64 = 2;
const PRODUCER_SIZE: usize = 64;
const DIGEST_SIZE: usize = 32;

/// Where a metric's value lies. The discriminant is the descriptor's flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Data = 1,
    Meta = 2,
}

#[derive(Clone, Copy, Debug)]
pub enum Shape {
    U64,
    U64Array(usize),
    /// The size includes a final NUL.
    Text(usize),
}

impl Shape {
    fn code(self) -> u8 {
        match self {
            Self::U64 => Scalar::U64 as u8,
            Self::U64Array(_) => Scalar::U64.array_code(),
            Self::Text(_) => Scalar::Char.array_code(),
        }
    }

    fn count(self) -> usize {
        match self {
            Self::U64 => 1,
            Self::U64Array(count) | Self::Text(count) => count,
        }
    }

    fn size(self) -> usize {
        match self {
            Self::Text(size) => size.next_multiple_of(8),
            _ => 8 * self.count(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Field {
    /// At most 253 bytes.
    pub name: String,
    pub place: Place,
    pub shape: Shape,
}

impl Field {
    /// The name is followed by an empty unit, as real samplers have it.
    fn descriptor_size(&self) -> usize {
        (28 + self.name.len() + 2).next_multiple_of(8)
    }
}

/// The room for one value, zeroed. What does not fit is cut.
pub struct Room<'a>(&'a mut [u8]);

impl Room<'_> {
    pub fn numbers(self, numbers: &[u64]) {
        for (word, number) in self.0.chunks_exact_mut(8).zip(numbers) {
            word.copy_from_slice(&number.to_le_bytes());
        }
    }

    pub fn text(self, text: &str) {
        let len = text.floor_char_boundary(self.0.len().saturating_sub(1));
        self.0[..len].copy_from_slice(&text.as_bytes()[..len]);
    }
}

/// What tells a set from the others of its schema.
pub struct Identity<'a> {
    pub producer: &'a str,
    /// At most 254 bytes.
    pub name: &'a str,
    pub uid: u32,
    pub gid: u32,
    pub mode: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub time: Timestamp,
    pub took: Timestamp,
    /// Stores keep a row only when this has changed.
    pub generation: u64,
}

#[derive(Debug)]
pub struct Schema {
    name: &'static str,
    fields: Vec<Field>,
    digest: [u8; DIGEST_SIZE],
    descriptors_size: usize,
    constants_size: usize,
    data_size: usize,
}

impl Schema {
    pub fn new(name: &'static str, fields: Vec<Field>) -> Self {
        let mut digest = Sha256::new();
        for field in &fields {
            digest.update(&field.name);
            digest.update(u32::from(field.shape.code()).to_le_bytes());
        }
        let size_of = |place| -> usize {
            fields.iter().filter(|field| field.place == place).map(|field| field.shape.size()).sum()
        };
        Self {
            name,
            digest: digest.finalize().into(),
            descriptors_size: fields.iter().map(Field::descriptor_size).sum(),
            constants_size: size_of(Place::Meta),
            data_size: DATA_HEADER + size_of(Place::Data),
            fields,
        }
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn digest_hex(&self) -> String {
        self.digest.iter().map(|byte| format!("{byte:02X}")).collect()
    }

    pub fn meta_size(&self, set_name: &str) -> usize {
        self.descriptors_offset(set_name) + self.descriptors_size + self.constants_size
    }

    pub fn data_size(&self) -> usize {
        self.data_size
    }

    fn descriptors_offset(&self, set_name: &str) -> usize {
        let names = (set_name.len() + 2) + (self.name.len() + 3 + DIGEST_SIZE);
        (META_HEADER + 4 * self.fields.len() + names).next_multiple_of(8)
    }

    /// Appends the metadata. `fill` is given the index of each field that lies there.
    pub fn put_metadata(&self, out: &mut Vec<u8>, set: &Identity, fill: impl Fn(usize, Room)) {
        let start = out.len();
        let descriptors = self.descriptors_offset(set.name);
        out.put_bytes(0, PRODUCER_SIZE);
        Room(&mut out[start..]).text(set.producer);
        out.put_u64_le(META_GENERATION);
        out.extend(VERSION);
        out.extend([LITTLE_ENDIAN, 0, 0, 0]);
        for size in [self.fields.len(), self.meta_size(set.name), self.data_size] {
            out.put_u32_le(size as u32);
        }
        let blocks = 1;
        for word in [set.uid, set.gid, set.mode, blocks] {
            out.put_u32_le(word);
        }
        out.resize(start + META_HEADER, 0);

        let mut offset = descriptors;
        for field in &self.fields {
            out.put_u32_le(offset as u32);
            offset += field.descriptor_size();
        }
        put_counted(out, set.name);
        out.put_u8((self.name.len() + 2 + DIGEST_SIZE) as u8);
        out.extend(self.name.bytes());
        out.put_u8(0);
        out.extend(self.digest);
        out.resize(start + descriptors, 0);

        self.put_descriptors(out, descriptors + self.descriptors_size);
        self.put_values(out, Place::Meta, fill);
    }

    fn put_descriptors(&self, out: &mut Vec<u8>, mut next_constant: usize) {
        let mut next_datum = DATA_HEADER;
        for field in &self.fields {
            let end = out.len() + field.descriptor_size();
            let offset = match field.place {
                Place::Meta => &mut next_constant,
                Place::Data => &mut next_datum,
            };
            out.put_u64_le(0);
            out.put_u32_le(*offset as u32);
            out.put_u32_le(field.shape.count() as u32);
            out.put_u64_le(0);
            out.extend([field.shape.code(), field.place as u8, field.name.len() as u8 + 2]);
            out.extend(field.name.bytes());
            out.resize(end, 0);
            *offset += field.shape.size();
        }
    }

    /// Appends the data block. `fill` is given the index of each field that lies there.
    pub fn put_data(
        &self,
        out: &mut Vec<u8>,
        set_name: &str,
        sample: Sample,
        fill: impl Fn(usize, Room),
    ) {
        let start = out.len();
        let Sample { time, took, generation } = sample;
        let offset = self.meta_size(set_name) as u32;
        for word in [time.sec, time.usec, took.sec, took.usec, CONSISTENT, offset] {
            out.put_u32_le(word);
        }
        for word in [generation, self.data_size as u64, META_GENERATION] {
            out.put_u64_le(word);
        }
        out.resize(start + DATA_HEADER, 0);
        self.put_values(out, Place::Data, fill);
    }

    fn put_values(&self, out: &mut Vec<u8>, place: Place, fill: impl Fn(usize, Room)) {
        for (index, field) in self.fields.iter().enumerate().filter(|(_, f)| f.place == place) {
            let start = out.len();
            out.put_bytes(0, field.shape.size());
            fill(index, Room(&mut out[start..]));
        }
    }
}
