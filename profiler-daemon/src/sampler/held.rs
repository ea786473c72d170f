//! A sample whose counts are not all named yet. It is held until they are, so that each count is in
//! the interval in which it was made. Otherwise a new workload would seem idle, and then twice as fast.

use std::{sync::Arc, time::Duration};

use profiler_records::counts::Op;

use super::{
    commands::Reply,
    labels::Label,
    names::{Lookup, Names},
    processes::Role,
    runs::Runs,
    settings::Tuning,
    sources,
};
use crate::{
    calls::Calls,
    increments::{Detail, Effort, Increment, ProbeIncrement, Sample, Used},
    probe::{Key, Taken, Token, What, token},
    sighting::Target,
    uptime::Uptime,
};

/// A call is shown as pending from this age. Younger ones are merely in progress.
const PENDING_AGE: Duration = Duration::from_millis(250);

/// What turns a key into the names of an increment.
pub struct Namer<'a> {
    pub names: &'a mut Names,
    pub runs: &'a Runs,
    /// The names of the site probes.
    pub sites: &'a [Arc<str>],
    pub tuning: &'a Tuning,
}

pub struct Held {
    pub sample: Sample,
    /// The callers that wait for it.
    pub replies: Vec<Reply<()>>,
    /// From then on, the best names that there are must do.
    pub deadline: Uptime,
    pub took: Duration,
    unnamed: Vec<(Key, Calls)>,
    unnamed_details: Vec<(Label, Taken)>,
    unnamed_efforts: Vec<(Role, Used)>,
}

impl Held {
    pub fn new(sample: Sample, replies: Vec<Reply<()>>) -> Self {
        // Less than an interval, so that it is out before the next. A caller has less patience.
        let longest = Duration::from_secs(if replies.is_empty() { 4 } else { 1 });
        let deadline = sample.end + sample.interval.min(longest) * 3 / 4;
        Self {
            sample,
            replies,
            deadline,
            took: Duration::ZERO,
            unnamed: Vec::new(),
            unnamed_details: Vec::new(),
            unnamed_efforts: Vec::new(),
        }
    }

    pub fn enter(&mut self, namer: &mut Namer, key: Key, calls: Calls, can_wait: bool) {
        if let Some(calls) = self.name(namer, key, calls, 0, can_wait) {
            self.unnamed.push((key, calls));
        }
    }

    pub fn enter_detail(
        &mut self,
        namer: &mut Namer,
        label: Label,
        mut taken: Taken,
        can_wait: bool,
    ) {
        if !namer.names.may_have_details(label.role.0) {
            return;
        }
        // A tally of several files has one place for them all.
        if !matches!(label.target, Target::File(_)) {
            for moved in [&mut taken.work.read, &mut taken.work.written] {
                (moved.sequential, moved.forward, moved.backward) = (0, 0, 0);
            }
        }
        match namer.names.look_up(label.role.0, label.mount, can_wait) {
            Lookup::Named(scope, volume) => self.sample.details.push(Detail {
                runs: namer.runs.around(scope.run),
                actor: label.role.1.placed(&scope.workload, scope.task),
                scope,
                volume,
                uid: label.uid,
                target: if namer.tuning.file_names { label.target } else { Target::Nameless },
                work: taken.work,
                size_bytes: taken.size_bytes,
                first: label.first,
                last: taken.last,
            }),
            Lookup::LeftOut => {}
            Lookup::NotYet => self.unnamed_details.push((label, taken)),
        }
    }

    pub fn enter_effort(&mut self, namer: &mut Namer, role: Role, used: Used, can_wait: bool) {
        if !namer.names.may_have_details(role.0) {
            return;
        }
        match namer.names.look_up(role.0, token::UNKNOWN, can_wait) {
            Lookup::Named(scope, _) => self.sample.efforts.push(Effort {
                runs: namer.runs.around(scope.run),
                actor: role.1.placed(&scope.workload, scope.task),
                scope,
                used,
            }),
            Lookup::LeftOut => {}
            Lookup::NotYet => self.unnamed_efforts.push((role, used)),
        }
    }

    /// A call that has not returned is shown again with the next sample, so it holds none up.
    pub fn enter_pending(&mut self, namer: &mut Namer, key: Key, age: Duration) {
        if age >= PENDING_AGE && matches!(key.what, What::Op(_)) {
            let can_wait = age < self.sample.interval;
            self.name(namer, key, Calls::default(), age.as_nanos() as u64, can_wait);
        }
    }

    /// Tries again to name what waits. Returns whether nothing does any more.
    pub fn retry(&mut self, namer: &mut Namer, can_wait: bool) -> bool {
        for (key, calls) in std::mem::take(&mut self.unnamed) {
            self.enter(namer, key, calls, can_wait);
        }
        for (label, taken) in std::mem::take(&mut self.unnamed_details) {
            self.enter_detail(namer, label, taken, can_wait);
        }
        for (role, used) in std::mem::take(&mut self.unnamed_efforts) {
            self.enter_effort(namer, role, used, can_wait);
        }
        self.sample.has_new_scope |= std::mem::take(&mut namer.names.has_new_scope);
        self.unnamed.is_empty()
            && self.unnamed_details.is_empty()
            && self.unnamed_efforts.is_empty()
    }

    pub fn details(&self) -> usize {
        self.sample.details.len() + self.unnamed_details.len()
    }

    pub fn tokens(&self) -> impl Iterator<Item = Token> {
        let details =
            self.unnamed_details.iter().flat_map(|(label, _)| [label.role.0, label.mount]);
        let efforts = self.unnamed_efforts.iter().map(|(role, _)| role.0);
        self.unnamed
            .iter()
            .flat_map(|(key, _)| [key.origin, key.mount])
            .chain(details)
            .chain(efforts)
    }

    /// Gives the calls back if they have no name yet.
    fn name(
        &mut self,
        Namer { names, runs, sites, tuning }: &mut Namer,
        key: Key,
        mut calls: Calls,
        pending_ns: u64,
        can_wait: bool,
    ) -> Option<Calls> {
        match (names.look_up(key.origin, key.mount, can_wait), key.what) {
            (Lookup::Named(scope, volume), What::Op(op)) => {
                if op == Op::Read
                    && !sources::is_trusted(&volume.mount.fstype, &tuning.vouched_fstypes)
                {
                    calls.forget_sources();
                }
                let runs = runs.around(scope.run);
                self.sample.increments.push(Increment {
                    scope,
                    volume,
                    op,
                    calls,
                    pending_ns,
                    runs,
                });
            }
            (Lookup::Named(scope, _), What::Site(site)) => {
                self.sample.probes.push(ProbeIncrement {
                    scope,
                    probe: sites[site].clone(),
                    calls,
                });
            }
            (Lookup::LeftOut, _) => {}
            (Lookup::NotYet, _) => return Some(calls),
        }
        None
    }
}
