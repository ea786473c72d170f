//! What each of the kernel's tokens stands for, for as long as counts can arrive under it.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use crate::{
    probe::{Token, token},
    snapshot::{Mount, OVERFLOW, UNKNOWN, Workload},
};

/// The names of one kind of token.
pub struct Names<T> {
    known: HashMap<Token, Known<T>>,
    overflow: Arc<T>,
    unknown: Arc<T>,
}

struct Known<T> {
    /// None if it is left out.
    name: Option<Arc<T>>,
    /// Sweeps in a row that found it unused.
    unused: u8,
}

/// What a lookup found.
pub enum Name<'a, T> {
    Known(&'a Arc<T>),
    LeftOut,
    NotYet,
}

impl Names<Workload> {
    pub fn of_workloads() -> Self {
        Self::new(Workload::plain(OVERFLOW), Workload::plain(UNKNOWN))
    }
}

impl Names<Mount> {
    pub fn of_mounts() -> Self {
        Self::new(Mount::new(OVERFLOW, ""), Mount::new(UNKNOWN, ""))
    }
}

impl<T> Names<T> {
    fn new(overflow: T, unknown: T) -> Self {
        Self { known: HashMap::new(), overflow: Arc::new(overflow), unknown: Arc::new(unknown) }
    }

    /// Notes an announcement, and returns whether the token is watched. Its first name stands.
    pub fn learn(&mut self, token: Token, name: impl FnOnce() -> Option<T>) -> bool {
        let known = self
            .known
            .entry(token)
            .or_insert_with(|| Known { name: name().map(Arc::new), unused: 0 });
        known.unused = 0;
        known.name.is_some()
    }

    pub fn get(&self, token: Token) -> Name<'_, T> {
        match token {
            token::OVERFLOW => Name::Known(&self.overflow),
            token::UNKNOWN => Name::Known(&self.unknown),
            _ => match self.known.get(&token) {
                Some(Known { name: Some(name), .. }) => Name::Known(name),
                Some(_) => Name::LeftOut,
                None => Name::NotYet,
            },
        }
    }

    /// The name to count under when the counts cannot wait.
    pub fn get_now(&self, token: Token) -> Option<&Arc<T>> {
        match self.get(token) {
            Name::Known(name) => Some(name),
            Name::LeftOut => None,
            Name::NotYet => Some(&self.unknown),
        }
    }

    /// Returns the tokens that the kernel should forget. Each is dropped here one sweep later, if
    /// the kernel has not used it in between.
    pub fn sweep(&mut self, in_use: &HashSet<Token>) -> Vec<Token> {
        let mut forget = Vec::new();
        self.known.retain(|token, known| {
            known.unused = if in_use.contains(token) { 0 } else { known.unused + 1 };
            forget.extend((known.unused == 2).then_some(token));
            known.unused <= 2
        });
        forget
    }
}
