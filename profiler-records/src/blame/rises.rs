//! Whose load on the storage rose with a slow spell.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::{
    episodes::LONGEST_LULL_US,
    readings::{BACKLOG_BYTES, WRITEBACK_US},
    spans::{SECOND, Spans, Time, common, hull, length},
    survey::{Group, Party},
};
use crate::{
    record::{
        Micros,
        load::{Demand, Need},
    },
    text::time::seconds,
};

/// Less slows no storage. It is 5 MB, 5 syncs or 50 metadata calls in a second.
pub const LEAST_LOAD: f64 = 0.01;
/// A load has risen if it is so many times what it was in calm times.
const RISEN: f64 = 1.5;
/// A rise that is so many times less than the greatest is beside the point.
const MINOR: f64 = 8.0;
/// The suspects must have been at it for this share of the spell.
const LEAST_COVER: f64 = 0.25;

/// A way to load storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stress {
    Reading,
    Writing,
    Syncing,
    Metadata,
}

impl Stress {
    const ALL: [Self; 4] = [Self::Reading, Self::Writing, Self::Syncing, Self::Metadata];

    fn of(need: Need) -> Self {
        match need {
            Need::Read => Self::Reading,
            Need::Write => Self::Writing,
            Need::Fsync => Self::Syncing,
            Need::Lookup | Need::Change | Need::Close => Self::Metadata,
        }
    }
}

/// Some load of one stress.
#[derive(Clone, Copy, Debug, Default)]
pub struct Amount {
    pub weight: f64,
    /// Bytes or calls.
    pub stored: f64,
    pub waits: f64,
}

impl Amount {
    fn add(&mut self, demand: &Demand, share: f64) {
        self.weight += share * demand.weight();
        self.stored += share * demand.stored as f64;
        self.waits += share * demand.waits as f64;
    }

    fn per_second(self, length_us: Micros) -> Self {
        let length = if length_us > 0 { seconds(length_us) } else { f64::INFINITY };
        Self {
            weight: self.weight / length,
            stored: self.stored / length,
            waits: self.waits / length,
        }
    }
}

pub struct Rise<'a> {
    pub group: Group<'a>,
    /// Those that had some of the load.
    pub parties: Vec<&'a Party>,
    pub stress: Stress,
    /// These two are of a second.
    pub now: Amount,
    pub usual: Amount,
    /// Of all workloads' load of its stress.
    pub share: f64,
    pub folder: Option<String>,
    /// Its load is taken from here to the spell's end.
    since_us: Micros,
}

impl Rise<'_> {
    pub fn weight(&self) -> f64 {
        self.now.weight - self.usual.weight
    }
}

/// A slow spell, and what to hold it against.
pub struct Setting<'a> {
    pub time: &'a Time,
    /// When the calls that are slow in it were not.
    pub calm: &'a Spans,
    /// The times of all spells, with their approaches.
    pub troubled: &'a Spans,
    /// The calls that lost most.
    pub need: Need,
}

/// The sums of one group.
#[derive(Default)]
struct Tally<'a> {
    parties: Vec<&'a Party>,
    life: Option<Time>,
    now: [Amount; 4],
    calm: [Amount; 4],
    /// What it wrote into the cache just before the spell, without syncing it, and since when.
    backlog: Amount,
    backlog_us: Option<Micros>,
    /// The part of that which lies in calm time.
    calm_backlog: Amount,
}

impl<'a> Tally<'a> {
    fn add(&mut self, party: &'a Party, Setting { time, calm, .. }: &Setting) {
        let lead = time.start - WRITEBACK_US..time.start;
        let all = calm.iter().fold(hull(time, &lead), |all, it| hull(&all, &it));
        let (mut backlog, mut calm_backlog, mut since_us) =
            (Amount::default(), Amount::default(), None);
        for (_, beat) in party.beats(&all) {
            let share = |us: Micros| us as f64 / length(&beat.time) as f64;
            let [in_spell, in_lead] =
                [*time, &lead].map(|it| share(length(&common(&beat.time, it))));
            let in_calm = share(calm.overlap(&beat.time));
            for demand in beat.demands.iter().filter(|_| in_spell + in_lead + in_calm > 0.0) {
                let at = Stress::of(demand.need) as usize;
                self.now[at].add(demand, in_spell);
                self.calm[at].add(demand, in_calm);
                if in_lead > 0.0 && demand.is_deferred() {
                    backlog.add(demand, in_lead);
                    calm_backlog.add(demand, share(calm.overlap(&common(&beat.time, &lead))));
                    since_us.get_or_insert(beat.time.start.max(lead.start));
                }
            }
            if in_lead > 0.0
                && beat.demand(Need::Fsync).is_some_and(|it| it.waits > 0)
                && in_spell == 0.0
            {
                (backlog, calm_backlog, since_us) = Default::default();
            }
        }
        if backlog.stored >= BACKLOG_BYTES as f64 {
            for (sum, more) in
                [(&mut self.backlog, backlog), (&mut self.calm_backlog, calm_backlog)]
            {
                (sum.weight, sum.stored) = (sum.weight + more.weight, sum.stored + more.stored);
            }
            self.backlog_us = self.backlog_us.into_iter().chain(since_us).min();
        }
        let life = party.header.as_ref().map(|it| it.start_us..it.end_us);
        self.life = self.life.take().into_iter().chain(life).reduce(|a, b| hull(&a, &b));
        self.parties.push(party);
    }

    /// Its load in a second of the spell and of calm time, and from when the first is taken.
    fn rates(
        &self,
        stress: Stress,
        Setting { time, calm, troubled, .. }: &Setting,
    ) -> ([Amount; 2], Micros) {
        let (mut now, mut usual) = (self.now[stress as usize], self.calm[stress as usize]);
        let life = self.life.clone().unwrap_or_default();
        let (mut seen_us, mut since_us) = (calm.overlap(&life), time.start);
        if let Some(start_us) = self.backlog_us.filter(|_| stress == Stress::Writing) {
            (now.weight, now.stored) =
                (now.weight + self.backlog.weight, now.stored + self.backlog.stored);
            usual.weight = (usual.weight - self.calm_backlog.weight).max(0.0);
            usual.stored = (usual.stored - self.calm_backlog.stored).max(0.0);
            seen_us -= calm.overlap(&common(&life, &(start_us..time.start)));
            since_us = start_us;
        }
        // The lulls of a spell do not show that one who came with it is harmless.
        let came_with_it = troubled.overlap(&(life.start..life.start + 1)) > 0;
        let is_unproven = came_with_it && 3 * seen_us < length(&life).min(900 * SECOND);
        let usual = usual.per_second(if is_unproven || seen_us < SECOND { 0 } else { seen_us });
        ([now.per_second(time.end - since_us), usual], since_us)
    }
}

/// The greatest first. None if the rises do not explain the spell.
pub fn find<'a>(parties: &[&'a Party], setting: &Setting) -> Vec<Rise<'a>> {
    let mut groups = BTreeMap::<_, Tally>::new();
    for party in parties {
        groups.entry(party.header.as_ref().map(Group::of)).or_default().add(party, setting);
    }
    let all = Stress::ALL.map(|stress| Account::of(&groups, stress, setting));
    let all_now = all.iter().map(|it| it.now).sum::<f64>();
    let explaining = all.into_iter().filter(|it| it.explains(all_now, setting.need));
    let mut rises = Vec::from_iter(explaining.flat_map(|it| it.rises));
    rises.sort_by(|a, b| b.weight().total_cmp(&a.weight()));

    let (mut of_owners, top) = (HashMap::<_, f64>::new(), rises.first().map_or(0.0, Rise::weight));
    rises.iter().for_each(|it| *of_owners.entry(it.group.owner()).or_default() += it.weight());
    let mut seen = Vec::new();
    rises.retain(|it| {
        let is_chief = it.share >= 0.5 && it.weight() >= 5.0 * LEAST_LOAD;
        let counts =
            of_owners[&it.group.owner()] >= LEAST_LOAD && (it.weight() >= top / MINOR || is_chief);
        counts && !seen.contains(&it.group) && {
            seen.push(it.group);
            true
        }
    });
    let busy = Spans::new(rises.iter_mut().flat_map(|it| it.trace(setting.time)), LONGEST_LULL_US);
    if (busy.overlap(setting.time) as f64) < LEAST_COVER * length(setting.time) as f64 {
        rises.clear();
    }
    rises
}

/// Everyone's load of one stress, in a second.
struct Account<'a> {
    stress: Stress,
    now: f64,
    usual: f64,
    /// The usual load of those who have left.
    gone: f64,
    rises: Vec<Rise<'a>>,
}

impl<'a> Account<'a> {
    fn of(
        groups: &BTreeMap<Option<Group<'a>>, Tally<'a>>,
        stress: Stress,
        setting: &Setting,
    ) -> Self {
        let mut own = Self { stress, now: 0.0, usual: 0.0, gone: 0.0, rises: Vec::new() };
        let (mut present, mut just_gone) = (0.0, 0.0);
        for (group, tally) in groups {
            let ([now, usual], since_us) = tally.rates(stress, setting);
            let mut in_calm = tally.calm[stress as usize].weight;
            in_calm -= if stress == Stress::Writing { tally.calm_backlog.weight } else { 0.0 };
            own.usual +=
                Amount { weight: in_calm, ..usual }.per_second(setting.calm.length()).weight;
            own.now += now.weight;
            let just_before = setting.time.start - LONGEST_LULL_US..=since_us;
            if tally.life.as_ref().is_some_and(|it| just_before.contains(&it.end)) {
                just_gone += usual.weight;
            }
            let is_there = |life: &Time| life.end > since_us && life.start < setting.time.end;
            let Some(group) = group.filter(|_| tally.life.as_ref().is_some_and(is_there)) else {
                continue;
            };
            present += usual.weight;
            if now.weight > RISEN * usual.weight {
                let parties = tally.parties.clone();
                own.rises.push(Rise {
                    group,
                    parties,
                    stress,
                    now,
                    usual,
                    share: 0.0,
                    folder: None,
                    since_us,
                });
            }
        }
        own.gone = (own.usual - present).max(just_gone);
        let top = own.rises.iter().map(Rise::weight).fold(0.0, f64::max);
        own.rises.retain(|it| it.weight() >= top / MINOR);
        own.rises.iter_mut().for_each(|it| it.share = it.now.weight / own.now);
        own
    }

    fn explains(&self, all_now: f64, need: Need) -> bool {
        let risen = self.rises.iter().map(Rise::weight).sum::<f64>();
        // Storage that is at its limit does no more in all: a newcomer takes from the others.
        let has_chief = self.rises.iter().any(|it| it.weight() >= self.now / 2.0);
        risen > RISEN * self.gone
            && (self.now >= 1.25 * self.usual || has_chief)
            && (risen >= all_now / 10.0 || has_chief || self.stress == Stress::of(need))
    }
}

impl Rise<'_> {
    /// Finds its folder, leaves the parties that had no part in it, and returns when it was at work.
    fn trace(&mut self, spell: &Time) -> Vec<Time> {
        let (time, mut busy, mut folders) =
            (self.since_us..spell.end, Vec::new(), BTreeMap::<_, f64>::new());
        self.parties.retain(|party| {
            let before = busy.len();
            for (hour, beat) in
                party.beats(&time).filter(|it| !common(&it.1.time, &time).is_empty())
            {
                let own = beat.demands.iter().filter(|it| Stress::of(it.need) == self.stress);
                for demand in own.filter(|it| it.weight() > 0.0 || it.pending_us > 0) {
                    let echo_us = if demand.is_deferred() { WRITEBACK_US } else { 0 };
                    busy.push(beat.time.start..beat.time.end + echo_us);
                    hour.folder(&beat)
                        .inspect(|&it| *folders.entry(it).or_default() += demand.weight());
                }
            }
            busy.len() > before
        });
        self.folder = folders.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|it| it.0.into());
        busy
    }
}
