//! An operation as records name it.

use std::str::FromStr;

use profiler_common::{Class, Op};

use crate::word::{NotAWord, Word, goes_by_name};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operation {
    Known(Op),
    /// A later release's. It is kept and shown, and is of no class.
    Later(Word),
}

impl Operation {
    pub fn name(&self) -> &str {
        match self {
            Self::Known(op) => op.name(),
            Self::Later(word) => word.as_str(),
        }
    }

    pub fn class(self) -> Option<Class> {
        match self {
            Self::Known(op) => Some(op.class()),
            Self::Later(_) => None,
        }
    }

    pub fn moves_data(self) -> bool {
        matches!(self, Self::Known(op) if op.moves_data())
    }
}

impl From<Op> for Operation {
    fn from(op: Op) -> Self {
        Self::Known(op)
    }
}

impl PartialEq<Op> for Operation {
    fn eq(&self, op: &Op) -> bool {
        *self == Self::Known(*op)
    }
}

impl FromStr for Operation {
    type Err = NotAWord;

    fn from_str(name: &str) -> Result<Self, NotAWord> {
        Op::from_name(name).map_or_else(|| Word::new(name).map(Self::Later), |op| Ok(op.into()))
    }
}

goes_by_name!(Operation);
