//! The types of metrics, and their codes.

use crate::ldms::Malformed;

/// The discriminant is the type code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Char = 1,
    U8,
    S8,
    U16,
    S16,
    U32,
    S32,
    U64,
    S64,
    F32,
    D64,
}

/// Each scalar with its name and size, in the order of the codes.
const SCALARS: [(Scalar, &str, usize); 11] = [
    (Scalar::Char, "char", 1),
    (Scalar::U8, "u8", 1),
    (Scalar::S8, "s8", 1),
    (Scalar::U16, "u16", 2),
    (Scalar::S16, "s16", 2),
    (Scalar::U32, "u32", 4),
    (Scalar::S32, "s32", 4),
    (Scalar::U64, "u64", 8),
    (Scalar::S64, "s64", 8),
    (Scalar::F32, "f32", 4),
    (Scalar::D64, "d64", 8),
];

impl Scalar {
    pub fn name(self) -> &'static str {
        SCALARS[self as usize - 1].1
    }

    pub fn size(self) -> usize {
        SCALARS[self as usize - 1].2
    }

    pub(super) fn array_code(self) -> u8 {
        self as u8 + SCALARS.len() as u8
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Scalar(Scalar),
    Array(Scalar),
    List,
    RecordType,
    Record,
    RecordArray,
    Timestamp,
}

impl Type {
    pub(super) fn from_code(code: u8) -> Result<Self, Malformed> {
        Ok(match usize::from(code) {
            code @ 1..=11 => Self::Scalar(SCALARS[code - 1].0),
            code @ 12..=22 => Self::Array(SCALARS[code - 12].0),
            23 => Self::List,
            25 => Self::RecordType,
            26 => Self::Record,
            27 => Self::RecordArray,
            28 => Self::Timestamp,
            _ => return Err(Malformed::Unknown { what: "metric type", value: code.into() }),
        })
    }

    /// The name that LDMS gives it.
    pub fn name(self) -> String {
        match self {
            Self::Scalar(scalar) => scalar.name().into(),
            Self::Array(scalar) => format!("{}[]", scalar.name()),
            Self::List => "list<>".into(),
            Self::RecordType => "record_type".into(),
            Self::Record => "record_inst".into(),
            Self::RecordArray => "record[]".into(),
            Self::Timestamp => "timestamp".into(),
        }
    }
}
