//! The commands that are followed. A run's calls count in the runs around it too.

use std::{
    collections::{BTreeMap, HashMap},
    time::{Duration, Instant},
};

use crate::{
    identity,
    increments::{self, RunSerial},
    probe::{Follower, RUNS, RunId},
    shares::Shares,
    snapshot::TableUse,
};

/// One user can have half.
const MOST_RUNS: usize = RUNS as usize;
/// Each call is entered once for every run around it.
const DEEPEST: usize = 8;
/// Long enough for the last counts of an ended run to have arrived.
const AFTERMATH: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the caller has ended, or is in a pid namespace that the daemon cannot see into")]
    Stranger,
    #[error("too many commands are followed already; a user can have {} at once", MOST_RUNS / 2)]
    TooMany,
    #[error("runs can be nested {DEEPEST} deep")]
    TooDeep,
    #[error(transparent)]
    Kernel(#[from] crate::probe::Error),
}

struct Run {
    serial: RunSerial,
    /// The process that asked for it. The run ends when that does.
    caller: u32,
    owner: u32,
    outer: Option<RunId>,
    missed_before: u64,
}

pub struct Runs {
    live: BTreeMap<RunId, Run>,
    /// The run around each that has lately ended.
    ended: HashMap<RunId, (Option<RunId>, Instant)>,
    shares: Shares,
    last_serial: u64,
}

impl Runs {
    pub fn new() -> Self {
        let shares = Shares::new(MOST_RUNS);
        Self { live: BTreeMap::new(), ended: HashMap::new(), shares, last_serial: 0 }
    }

    /// Follows the children that `caller` makes from now on.
    pub fn begin(
        &mut self,
        kernel: &mut Follower,
        caller: u32,
        owner: u32,
    ) -> Result<RunSerial, Refusal> {
        let (serial, id) = (self.last_serial + 1..=self.last_serial + u64::from(RunId::MAX))
            .map(|serial| (RunSerial(serial), serial as RunId))
            .find(|(_, id)| *id != 0 && !self.live.contains_key(id) && !self.ended.contains_key(id))
            .filter(|_| self.shares.take(owner))
            .ok_or(Refusal::TooMany)?;
        self.last_serial = serial.0;
        // Before, so that no stranger is followed; after, in case the id has just passed to one.
        let check = || identity::runs_as(caller, owner).then_some(()).ok_or(Refusal::Stranger);
        let outer = check()
            .and_then(|()| Ok(kernel.follow(caller, id)?))
            .inspect_err(|_| self.shares.give_back(owner))?;
        let missed_before = kernel.missed();
        self.live.insert(id, Run { serial, caller, owner, outer, missed_before });
        let fits = (self.chain(id).count() <= DEEPEST).then_some(()).ok_or(Refusal::TooDeep);
        fits.and_then(|()| check()).inspect_err(|_| self.end(kernel, serial))?;
        Ok(serial)
    }

    pub fn end(&mut self, kernel: &mut Follower, serial: RunSerial) {
        let Some((id, run)) = self.live.extract_if(.., |_, run| run.serial == serial).next() else {
            return;
        };
        self.shares.give_back(run.owner);
        self.ended.insert(id, (run.outer, Instant::now()));
        for inner in self.live.values_mut().filter(|inner| inner.outer == Some(id)) {
            inner.outer = run.outer;
        }
        self.processes(kernel);
    }

    /// The live runs that stand for `id`, from the inside out.
    fn chain(&self, id: RunId) -> impl Iterator<Item = RunId> {
        let outer = |id: &RunId| match self.live.get(id) {
            Some(run) => run.outer,
            None => self.ended.get(id)?.0,
        };
        let chain = std::iter::successors(Some(id), outer).take(2 * MOST_RUNS);
        chain.filter(|id| self.live.contains_key(id))
    }

    /// The runs that a call counts in, if it was made in the run `id`.
    pub fn around(&self, id: Option<RunId>) -> Box<[RunSerial]> {
        id.map_or_else(Box::default, |id| self.chain(id).map(|id| self.live[&id].serial).collect())
    }

    fn processes(&self, kernel: &mut Follower) -> BTreeMap<u32, [RunId; 2]> {
        kernel.processes(|id| self.chain(id).next().unwrap_or(0))
    }

    /// Ends the runs whose callers have gone, and shows the others.
    pub fn sample(&mut self, kernel: &mut Follower) -> Vec<increments::Run> {
        if !kernel.is_following() && self.live.is_empty() {
            return Vec::new();
        }
        self.ended.retain(|_, (_, when)| when.elapsed() < AFTERMATH);
        let processes = self.processes(kernel);
        let left = self.live.values().filter(|run| !processes.contains_key(&run.caller));
        for serial in Vec::from_iter(left.map(|run| run.serial)) {
            self.end(kernel, serial);
        }
        let mut members = HashMap::<_, Vec<_>>::new();
        for (pid, [own, _]) in processes {
            self.chain(own).for_each(|id| members.entry(id).or_default().push(pid));
        }
        let show = |(id, run): (&RunId, &Run)| increments::Run {
            serial: run.serial,
            processes: members.remove(id).unwrap_or_default(),
            missed: kernel.missed() - run.missed_before,
        };
        self.live.iter().map(show).collect()
    }

    pub fn table_use(&self) -> TableUse {
        self.shares.table_use("runs")
    }
}
