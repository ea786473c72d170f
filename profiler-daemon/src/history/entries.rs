//! The records in memory, and which of them each scope counts in.

use std::{
    collections::{BTreeMap, HashSet},
    time::Duration,
};

use foldhash::HashMap;
use profiler_records::{profile::groups::LONGEST_PAUSE_US, record::Kind};

use super::{
    archive::Archive,
    entry::{Entry, State},
    marks::Early,
    node::Template,
    subject::{Subject, kind_and_name},
};
use crate::{
    identity::Elders,
    increments::{RunSerial, Sample, Scope},
    uptime::Uptime,
};

/// A job that comes back to the node within this time goes on in its record, and in its phase.
const SHORT_PAUSE: Duration = Duration::from_secs(300);

/// Unless Slurm keeps its cgroup for all of the job. Then only its last calls can come so late.
const AFTERMATH: Duration = Duration::from_secs(30);

/// What was at work when counting last began.
#[derive(Default)]
pub struct Unseen {
    pub elders: Elders,
    /// The time before that in which nothing was counted.
    pub span: [Uptime; 2],
    /// Those of them whose records say so already.
    pub told: HashSet<Subject>,
}

impl Unseen {
    fn has(&self, scope: &Scope) -> bool {
        let cgroup =
            if scope.job_cgroup.is_empty() { &scope.workload.cgroup } else { &scope.job_cgroup };
        let namespace = scope.namespace().filter(|_| scope.job_cgroup.is_empty());
        self.elders.has_cgroup(cgroup) && namespace.is_none_or(|it| self.elders.has_namespace(it))
    }
}

#[derive(Default)]
pub struct Entries {
    /// In the order of their beginnings.
    all: BTreeMap<u64, Entry>,
    newest: HashMap<Subject, u64>,
    /// For a scope's serial, the key of its entry and the place of its workload there.
    routes: HashMap<u64, (u64, u32)>,
    last_key: u64,
    pub unseen: Unseen,
    pub early: Early,
}

impl Entries {
    pub fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.all.values()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.all.values_mut()
    }

    pub fn newest(&mut self, subject: &Subject) -> Option<&mut Entry> {
        self.all.get_mut(self.newest.get(subject)?)
    }

    pub fn with_id(&mut self, id: &str) -> Option<&mut Entry> {
        self.iter_mut().find(|entry| entry.live.header().id == id)
    }

    pub fn admit(&mut self, entry: Entry) -> u64 {
        self.last_key += 1;
        if entry.state != State::Finished {
            self.newest.insert(entry.subject.clone(), self.last_key);
        }
        self.all.insert(self.last_key, entry);
        self.last_key
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&Entry) -> bool) {
        let before = self.all.len();
        self.all.retain(|_, entry| keep(entry));
        if self.all.len() < before {
            self.newest.retain(|_, key| self.all.contains_key(key));
            self.newest.shrink_to(2 * self.newest.len());
            self.routes.retain(|_, (key, _)| self.all.contains_key(key));
        }
    }

    /// Call it when places of workloads have changed, and now and then, since origins come and go.
    pub fn forget_routes(&mut self) {
        self.routes = HashMap::default();
    }

    pub fn routes(&self) -> usize {
        self.routes.len()
    }

    /// Adds each increment to its runs, and with an archive to its scope's own record too.
    pub fn add(&mut self, sample: &Sample, template: &Template, mut archive: Option<&mut Archive>) {
        let mut unrouted = Vec::new();
        let is_whole = sample.elders.is_none();
        for (subject, restarts) in requeued(sample) {
            let earlier = self.newest(&subject).filter(|it| it.is_before_restart(restarts));
            earlier.filter(|it| it.state != State::Finished).into_iter().for_each(Entry::finish);
        }
        for increment in &sample.increments {
            for &run in increment.runs.iter().filter(|_| is_whole) {
                if let Some(entry) = self.newest(&Subject::Run(run)) {
                    let workload = entry.meet(&increment.scope);
                    entry.live.add(workload, increment);
                }
            }
            if archive.is_some() && increment.scope.is_on_node {
                match self.route(&increment.scope).filter(|_| is_whole) {
                    Some((entry, workload)) => entry.live.add(workload, increment),
                    None => unrouted.push(increment),
                }
            }
        }
        // A job's cgroup can pass from one user to another within a sample.
        unrouted.sort_by_key(|increment| increment.scope.serial);
        for increment in unrouted {
            if let Some(archive) =
                archive.as_mut().filter(|_| self.route(&increment.scope).is_none())
            {
                self.find_route(&increment.scope, sample, template, archive);
            }
            // The counts of a sample that is not whole lie in a gap, and only show who was at work.
            if let Some((entry, workload)) = self.route(&increment.scope).filter(|_| is_whole) {
                entry.live.add(workload, increment);
            }
        }
        // Last, since the increments have told the records' owners.
        if is_whole {
            self.add_details(sample, archive.is_some());
        }
    }

    fn add_details(&mut self, sample: &Sample, has_archive: bool) {
        for all in
            sample.details.chunk_by(|a, b| a.scope.serial == b.scope.serial && a.runs == b.runs)
        {
            let add = |entry: &mut Entry| {
                all.iter().for_each(|it| entry.live.add_detail(it, sample.start))
            };
            self.each_of(&all[0].scope, &all[0].runs, has_archive, add);
        }
        for effort in &sample.efforts {
            self.each_of(&effort.scope, &effort.runs, has_archive, |entry| {
                entry.add_effort(effort)
            });
        }
    }

    /// Works on the running records of a scope and its runs. Details begin no record.
    fn each_of(
        &mut self,
        scope: &Scope,
        runs: &[RunSerial],
        has_archive: bool,
        add: impl Fn(&mut Entry),
    ) {
        let is_open = |entry: &&mut Entry| entry.state != State::Finished;
        for &run in runs {
            if let Some(entry) = self.newest(&Subject::Run(run)).filter(is_open) {
                add(entry);
            }
        }
        if !has_archive || !scope.is_on_node {
            return;
        }
        let own = match self.route(scope).is_some() {
            true => self.route(scope).map(|(entry, _)| entry),
            false => self.newest(&Subject::of(&scope.workload)).filter(|it| !it.is_foreign(scope)),
        };
        if let Some(entry) = own.filter(is_open) {
            add(entry);
        }
    }

    fn route(&mut self, scope: &Scope) -> Option<(&mut Entry, u32)> {
        let &(key, workload) = self.routes.get(&scope.serial)?;
        Some((self.all.get_mut(&key).filter(|entry| entry.state != State::Finished)?, workload))
    }

    fn find_route(
        &mut self,
        scope: &Scope,
        sample: &Sample,
        template: &Template,
        archive: &mut Archive,
    ) {
        let subject = Subject::of(&scope.workload);
        let key =
            match self.newest.get(&subject).and_then(|key| Some((*key, self.all.get_mut(key)?))) {
                Some((_, known)) if known.is_before(scope) => {
                    if known.state == State::Running {
                        known.state = State::Gone(sample.end);
                    }
                    None
                }
                Some((key, known)) if known.state != State::Finished => Some(key),
                _ => None,
            };
        let key = key.unwrap_or_else(|| self.begin(scope, subject, sample, template, archive));
        if let Some(entry) = self.all.get_mut(&key) {
            self.routes.insert(scope.serial, (key, entry.meet(scope)));
        }
    }

    /// Opens the record that the scope's subject had a moment ago, or else a new one.
    fn begin(
        &mut self,
        scope: &Scope,
        subject: Subject,
        sample: &Sample,
        template: &Template,
        archive: &mut Archive,
    ) -> u64 {
        let start = if sample.elders.is_some() { sample.end } else { sample.start };
        let (kind, name) = kind_and_name(&scope.workload);
        let is_elder = sample.elders.is_some() || self.unseen.has(scope);
        // One that has no cgroup of its own seems to have ended, if it is idle across a restart.
        let may_be_back = kind == Kind::Job || kind == Kind::Container && is_elder;
        let unsaved = self.newest.get(&subject).copied();
        let at_hand = unsaved.and_then(|key| self.all.get(&key));
        let earlier =
            at_hand.map(|it| (it.live.header().id.clone(), it.live.header().uid, it.live.end()));
        let earlier = may_be_back.then(|| earlier.or_else(|| archive.last(kind, name))).flatten();
        let earlier = earlier.filter(|&(_, uid, end)| {
            let owners = uid.filter(|&uid| uid != 0).zip(scope.workload.ordinary_owner());
            owners.is_none_or(|(own, other)| own == other) && start.0 - end.0 <= LONGEST_PAUSE_US
        });
        let left = earlier.as_ref().map(|&(.., end)| end);

        let recent = earlier.filter(|&(.., end)| end >= Uptime(0) && start - end < SHORT_PAUSE);
        let restarts =
            requeued(sample).filter(|it| it.0 == subject).map(|it| it.1).max().unwrap_or(0);
        let goes_on = |entry: &Entry| {
            let is_over = entry.had_whole_job() && start - entry.live.end() >= AFTERMATH;
            entry.subject == subject && !is_over && !entry.is_before_restart(restarts)
        };
        let reopened = recent.and_then(|(id, _, end)| {
            match unsaved.filter(|key| self.all.contains_key(key)) {
                Some(key) => goes_on(&self.all[&key]).then(|| self.all.remove(&key))?,
                None => Entry::resume(archive.load(&id).ok()?, end).filter(goes_on),
            }
        });
        let is_new = reopened.is_none();
        let mut entry = reopened.unwrap_or_else(|| Entry::new(scope, template, sample, start));
        if !is_new {
            entry.reopen(start);
        }
        if let Some(left) = left.filter(|_| kind == Kind::Job || !is_new) {
            // The file shows the job as finished, which a crash must not leave standing.
            entry.is_urgent = true;
            for (outage, end) in archive.outages(Some(left)) {
                entry.live.add_gap(
                    Uptime(end.0 - (outage.end_us - outage.start_us)).max(left),
                    end.min(start),
                );
            }
        }
        let is_untold = is_elder && self.unseen.told.insert(subject);
        if is_new && (is_untold || sample.elders.is_some()) {
            entry.live.add_gap(self.unseen.span[0], self.unseen.span[1]);
        }
        entry.meet(scope);
        if let Some(phase) = self.early.take(|place| entry.holds(place)) {
            entry.live.mark(&phase);
        }
        self.admit(entry)
    }
}

/// The jobs in which a process says that it has been requeued, and how often.
fn requeued(sample: &Sample) -> impl Iterator<Item = (Subject, u32)> {
    sample.efforts.iter().filter(|it| it.actor.variables.restarts() > 0).filter_map(|it| {
        let attempt = it.actor.variables.submission(&it.scope.workload)?.attempt?;
        Some((Subject::of(&it.scope.workload), attempt - 1))
    })
}
