//! Enters the kernel's counts in the ledgers, as soon as they have names.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use profiler_records::counts::OpCounters;

use super::{
    Tuning,
    ledger::{Actor, Ledger},
    names::{Lookup, Names},
    runs::Runs,
    sources,
};
use crate::probe::{Key, Site, What};

/// A call is shown as pending from this age. Younger ones are merely in progress.
const PENDING_AGE: Duration = Duration::from_millis(250);

pub struct Tally {
    pub names: Names,
    pub ledger: Ledger,
    pub runs: Runs,
    /// Counts that wait for a name, and since when. The oldest come first.
    unnamed: Vec<(Key, OpCounters, Instant)>,
    /// The names of the site probes.
    sites: Vec<Arc<str>>,
}

impl Tally {
    pub fn new(tuning: &Tuning, sites: &[Site]) -> anyhow::Result<Self> {
        Ok(Self {
            names: Names::new(tuning)?,
            ledger: Ledger::new(tuning.max_series, tuning.keep_finished),
            runs: Runs::new(),
            unnamed: Vec::new(),
            sites: sites.iter().map(|site| site.name.as_str().into()).collect(),
        })
    }

    /// Enters counts that were taken at `since`, or sets them aside.
    pub fn enter(
        &mut self,
        (key, counts, since): (Key, &mut OpCounters, Instant),
        can_wait: bool,
        tuning: &Tuning,
    ) {
        match (self.names.look_up(key.origin, key.mount, can_wait), key.what) {
            (Lookup::Named(actor, mount), What::Op(op)) => {
                sources::vet(counts, &mount.fstype, &tuning.vouched_fstypes);
                self.each_ledger(&actor, |ledger| ledger.add(&actor, &mount, op, counts));
            }
            (Lookup::Named(actor, _), What::Site(site)) if actor.audience.node => {
                self.ledger.add_probe_calls(&actor, &self.sites[site], counts)
            }
            (Lookup::Named(..) | Lookup::LeftOut, _) => {}
            (Lookup::NotYet, _) => self.unnamed.push((key, counts.clone(), since)),
        }
    }

    /// Tries again to name what waits. That takes one interval at most, and never over a second.
    pub fn enter_unnamed(&mut self, now: Instant, tuning: &Tuning) {
        // A little less, since samples are not exactly an interval apart.
        let patience = tuning.interval.min(Duration::from_secs(1)) * 3 / 4;
        for (key, mut counts, since) in std::mem::take(&mut self.unnamed) {
            self.enter((key, &mut counts, since), now - since < patience, tuning);
        }
    }

    /// Whether all that was taken up to this moment is in the ledgers.
    pub fn has_entered(&self, taken: Instant) -> bool {
        self.unnamed.first().is_none_or(|(_, _, since)| *since > taken)
    }

    pub fn set_pending(&mut self, pending: Vec<(Key, Duration)>, interval: Duration) {
        self.runs.ledgers().chain([&mut self.ledger]).for_each(Ledger::clear_pending);
        for (key, age) in pending.into_iter().filter(|(_, age)| *age >= PENDING_AGE) {
            if let (Lookup::Named(actor, mount), What::Op(op)) =
                (self.names.look_up(key.origin, key.mount, age < interval), key.what)
            {
                self.each_ledger(&actor, |ledger| ledger.add_pending(&actor, &mount, op, age));
            }
        }
    }

    fn each_ledger(&mut self, actor: &Actor, mut enter: impl FnMut(&mut Ledger)) {
        if actor.audience.node {
            enter(&mut self.ledger);
        }
        if let Some(run) = actor.audience.run {
            self.runs.each_ledger(run, enter);
        }
    }

    pub fn expire(&mut self, now: Instant) {
        let mut survey = self.names.survey();
        for ledger in self.runs.ledgers().chain([&mut self.ledger]) {
            ledger.expire(now, &mut survey);
        }
    }
}
