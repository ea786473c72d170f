//! Where a table's rows go.

use anyhow::Result;

use crate::record::Micros;

/// A cell. Its column's type says which it is.
#[derive(Clone, Copy, Debug)]
pub enum Value<'a> {
    Text(&'a str),
    Count(Option<u64>),
    Number(Option<f64>),
    Time(Micros),
}

pub trait Sink {
    fn row(&mut self, row: &[Value]) -> Result<()>;
    fn finish(self: Box<Self>) -> Result<()>;
}
