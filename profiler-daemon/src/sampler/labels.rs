//! What each tally is of, from its announcement until it is freed.

use std::sync::Arc;

use super::processes::{Processes, Role};
use crate::{
    identity,
    probe::Token,
    sighting::{TallySighting, Target},
    uptime::Uptime,
};

/// More than the kernel sends, unless bytes that are no UTF-8 had to be escaped.
const PATH_BYTES: usize = 1400;

#[derive(Clone)]
pub struct Label {
    pub role: Role,
    pub mount: Token,
    pub uid: u32,
    pub target: Target,
    pub first: Uptime,
}

#[derive(Default)]
pub struct Labels(Vec<Option<Label>>);

impl Labels {
    /// The actor is settled now, since the process may execute another program before the counts are taken.
    pub fn learn(&mut self, origin: Token, seen: TallySighting, processes: &Processes) {
        let TallySighting { index, uid, mount, process, first, target } = seen;
        let role = (origin, processes.actor(process).cloned().unwrap_or_default());
        let target =
            target.map(|path| Arc::from(identity::bounded(identity::label(&path), PATH_BYTES)));
        self.0.resize(self.0.len().max(index as usize + 1), None);
        self.0[index as usize] = Some(Label { role, mount, uid, target, first });
    }

    pub fn get(&self, index: u32) -> Option<&Label> {
        self.0.get(index as usize)?.as_ref()
    }

    pub fn forget(&mut self, indexes: Vec<u32>) {
        for index in indexes {
            self.0.get_mut(index as usize).map(Option::take);
        }
        while self.0.pop_if(|it| it.is_none()).is_some() {}
    }

    pub fn tokens(&self) -> impl Iterator<Item = Token> {
        self.0.iter().flatten().flat_map(|label| [label.role.0, label.mount])
    }
}
