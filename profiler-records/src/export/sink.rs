//! A table's columns and cells, and where its rows go.

use anyhow::Result;

use crate::record::Micros;

#[derive(Clone, Copy, Debug)]
pub enum Type {
    Text,
    Count,
    Number,
    Time,
}

pub struct Column {
    pub name: &'static str,
    pub kind: Type,
}

/// Columns of each type, with blanks between their names.
pub type Names = &'static [(Type, &'static str)];

impl Column {
    pub fn all(parts: &[Names]) -> Vec<Self> {
        let columns = |&(kind, names): &(Type, &'static str)| {
            names.split(' ').map(move |name| Self { name, kind })
        };
        parts.iter().copied().flatten().flat_map(columns).collect()
    }
}

/// A cell. Its column's type says which it is.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Text(&'a str),
    Count(Option<u64>),
    Number(Option<f64>),
    Time(Micros),
    /// Of any type.
    Unknown,
}

pub fn in_seconds(ns: impl Into<Option<u64>>) -> Value<'static> {
    Value::Number(ns.into().map(|ns| ns as f64 / 1e9))
}

pub type Emit<'a, 'r> = &'a mut dyn FnMut(&[Value<'r>]) -> Result<()>;

pub trait Sink {
    fn row(&mut self, row: &[Value]) -> Result<()>;
    fn finish(self: Box<Self>) -> Result<()>;
}
