//! What a record's memory figures count.

use std::str::FromStr;

use crate::{text::format::bytes, word::goes_by_name};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MemoryMeasure {
    /// What the cgroup was charged, with its page cache, or else the sum of resident sizes.
    /// A record that does not say is from a release that knew no other.
    #[default]
    Gross,
    /// Anonymous and mapped shared memory, with shared pages once and no page cache.
    Needed,
    /// Of records of both kinds, taken together.
    Mixed,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is no measure of memory")]
pub struct NoMeasure(String);

impl MemoryMeasure {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gross => "gross",
            Self::Needed => "needed",
            Self::Mixed => "mixed",
        }
    }

    pub fn and(self, other: Self) -> Self {
        if self == other { self } else { Self::Mixed }
    }

    /// As the bound that it is, and named unless it is what the work needs.
    pub fn show(self, amount: u64) -> String {
        self.qualify(&bytes(amount as f64))
    }

    /// The same for an amount that is text already.
    pub fn qualify(self, amount: &str) -> String {
        match self {
            Self::Needed => format!(">={amount}"),
            other => format!(">={amount} {}", other.name()),
        }
    }
}

impl FromStr for MemoryMeasure {
    type Err = NoMeasure;

    fn from_str(name: &str) -> Result<Self, NoMeasure> {
        let known =
            [Self::Gross, Self::Needed, Self::Mixed].into_iter().find(|it| it.name() == name);
        known.ok_or_else(|| NoMeasure(name.chars().take(40).collect()))
    }
}

goes_by_name!(MemoryMeasure);
