//! Reads any producer's set image, with its lists and records.

use std::cell::Cell;

use super::{
    encode::Place,
    layout::{CONSISTENT, LITTLE_ENDIAN, META_HEADER, Timestamp},
    types::{Scalar, Type},
};
use crate::ldms::bytes::{Malformed, View, until_nul};

/// How deep lists and records may nest.
const MAX_DEPTH: usize = 8;

/// The newest sample of a set. Text is the producer's, in no known encoding.
#[derive(Debug)]
pub struct DecodedSet<'a> {
    pub producer: &'a [u8],
    pub name: &'a [u8],
    pub consistent: bool,
    pub time: Timestamp,
    pub took: Timestamp,
    pub generation: u64,
    pub metrics: Vec<Metric<'a>>,
}

#[derive(Debug)]
pub struct Metric<'a> {
    pub label: Label<'a>,
    pub place: Place,
    pub kind: Type,
    pub value: Value<'a>,
}

#[derive(Clone, Copy, Debug)]
pub struct Label<'a> {
    pub name: &'a [u8],
    pub unit: Option<&'a [u8]>,
}

/// Numbers stay as the little-endian bytes of the image.
#[derive(Debug)]
pub enum Value<'a> {
    Scalar(Scalar, &'a [u8]),
    Array(Scalar, &'a [u8]),
    Text(&'a [u8]),
    Timestamp(Timestamp),
    RecordType,
    List(Vec<Value<'a>>),
    /// A list or an array of records.
    Records(Table<'a>),
}

#[derive(Debug, Default)]
pub struct Table<'a> {
    pub columns: Vec<Label<'a>>,
    pub rows: Vec<Vec<Value<'a>>>,
}

pub fn decode(image: &[u8]) -> Result<DecodedSet<'_>, Malformed> {
    let image = View::new("the set", image);
    if image.u8(76)? != LITTLE_ENDIAN {
        return Err(Malformed::Invalid { what: "the set's byte order" });
    }
    let (count, meta_size, data_size) =
        (image.le_size(80)?, image.le_size(84)?, image.le_size(88)?);
    // Several data blocks form a ring, and each knows which is the newest.
    let blocks = image.skip(meta_size)?;
    let newest = blocks.le_size(48)?;
    let data =
        View::new("the set's data", blocks.slice(newest.saturating_mul(data_size), data_size)?);
    let heap = data.skip(data_size.saturating_sub(image.le_size(108)?))?;
    let reader = Reader { image, data, heap, budget: Cell::new(4 * image.bytes().len()) };
    Ok(DecodedSet {
        producer: until_nul(image.slice(0, 64)?),
        name: until_nul(image.counted(META_HEADER + 4 * count)?),
        consistent: data.le32(16)? == CONSISTENT,
        time: timestamp(data)?,
        took: timestamp(data.skip(8)?)?,
        generation: u64::from_le_bytes(data.array(24)?),
        metrics: (0..count).map(|index| reader.metric(index)).collect::<Result<_, _>>()?,
    })
}

fn timestamp(at: View) -> Result<Timestamp, Malformed> {
    Ok(Timestamp { sec: at.le32(0)?, usec: at.le32(4)? })
}

struct Descriptor<'a> {
    label: Label<'a>,
    place: Place,
    kind: Type,
    offset: usize,
    count: usize,
}

struct Reader<'a> {
    image: View<'a>,
    data: View<'a>,
    heap: View<'a>,
    /// Bytes that may still be visited. Offsets can overlap and links can loop, so without this a
    /// small image could decode to any size.
    budget: Cell<usize>,
}

impl<'a> Reader<'a> {
    fn spend(&self, bytes: usize) -> Result<(), Malformed> {
        let left = self.budget.get().checked_sub(bytes.max(8));
        self.budget.set(left.ok_or(Malformed::Invalid { what: "the set's layout" })?);
        Ok(())
    }

    fn descriptor(&self, at: View<'a>) -> Result<Descriptor<'a>, Malformed> {
        let text = at.counted(26)?;
        self.spend(28 + text.len())?;
        let name = until_nul(text);
        let unit = text.get(name.len() + 1..).filter(|unit| !unit.is_empty()).map(until_nul);
        Ok(Descriptor {
            label: Label { name, unit },
            place: if at.u8(25)? & Place::Data as u8 != 0 { Place::Data } else { Place::Meta },
            kind: Type::from_code(at.u8(24)?)?,
            offset: at.le_size(8)?,
            count: at.le_size(12)?,
        })
    }

    /// A metric's descriptor, and where its value starts.
    fn locate(&self, index: usize) -> Result<(Descriptor<'a>, View<'a>), Malformed> {
        let offset = self.image.le_size(META_HEADER + 4 * index)?;
        let descriptor = self.descriptor(self.image.skip(offset)?)?;
        let base = if descriptor.place == Place::Data { self.data } else { self.image };
        let at = base.skip(descriptor.offset)?;
        Ok((descriptor, at))
    }

    fn metric(&self, index: usize) -> Result<Metric<'a>, Malformed> {
        let (Descriptor { label, place, kind, count, .. }, at) = self.locate(index)?;
        Ok(Metric { label, place, kind, value: self.value(kind, count, at, 0)? })
    }

    fn value(
        &self,
        kind: Type,
        count: usize,
        at: View<'a>,
        depth: usize,
    ) -> Result<Value<'a>, Malformed> {
        if depth > MAX_DEPTH {
            return Err(Malformed::Invalid { what: "the nesting of the set's lists" });
        }
        let size = match kind {
            Type::Scalar(scalar) => scalar.size(),
            Type::Array(scalar) => scalar.size() * count,
            _ => 0,
        };
        self.spend(size)?;
        let bytes = at.slice(0, size)?;
        Ok(match kind {
            Type::Scalar(scalar) => Value::Scalar(scalar, bytes),
            Type::Array(Scalar::Char) => Value::Text(until_nul(bytes)),
            Type::Array(scalar) => Value::Array(scalar, bytes),
            Type::Timestamp => Value::Timestamp(timestamp(at)?),
            Type::RecordType => Value::RecordType,
            Type::List => self.list(at, depth + 1)?,
            Type::RecordArray => {
                let (size, count) = (at.le_size(0)?, at.le_size(8)?);
                self.table((0..count).map(|index| at.skip(12 + index * size)), depth + 1)?
            }
            Type::Record => return Err(Malformed::Invalid { what: "the place of a record" }),
        })
    }

    fn list(&self, head: View<'a>, depth: usize) -> Result<Value<'a>, Malformed> {
        let mut entries = Vec::new();
        let mut link = head.le_size(0)?;
        while link != 0 {
            self.spend(12)?;
            let entry = self.heap.skip(link)?;
            entries.push((Type::from_code(entry.u8(8)?)?, entry.le_size(8)? >> 8, entry.skip(12)?));
            link = entry.le_size(0)?;
        }
        if !entries.is_empty() && entries.iter().all(|(kind, ..)| *kind == Type::Record) {
            return self.table(entries.into_iter().map(|(.., at)| Ok(at)), depth);
        }
        let values =
            entries.into_iter().map(|(kind, count, at)| self.value(kind, count, at, depth));
        values.collect::<Result<_, _>>().map(Value::List)
    }

    fn table(
        &self,
        records: impl Iterator<Item = Result<View<'a>, Malformed>>,
        depth: usize,
    ) -> Result<Value<'a>, Malformed> {
        let mut records = records.peekable();
        let Some(first) = records.peek().cloned() else {
            return Ok(Value::Records(Table::default()));
        };
        let type_index = first?.le_size(12)?;
        let members = self.members(type_index)?;
        let row = |record: Result<View<'a>, Malformed>| {
            let record = record?;
            self.spend(16)?;
            if record.le_size(12)? != type_index {
                return Err(Malformed::Invalid { what: "a list of several record types" });
            }
            members
                .iter()
                .map(|m| self.value(m.kind, m.count, record.skip(m.offset)?, depth))
                .collect()
        };
        Ok(Value::Records(Table {
            rows: records.map(row).collect::<Result<_, _>>()?,
            columns: members.iter().map(|member| member.label).collect(),
        }))
    }

    fn members(&self, type_index: usize) -> Result<Vec<Descriptor<'a>>, Malformed> {
        let (descriptor, at) = self.locate(type_index)?;
        if descriptor.kind != Type::RecordType {
            return Err(Malformed::Invalid { what: "a record's type" });
        }
        (0..at.le_size(8)?)
            .map(|index| self.descriptor(at.skip(at.le_size(16 + 4 * index)?)?))
            .collect()
    }
}
