//! Whose load on the storage rose with a slow spell.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    episodes::LONGEST_LULL_US,
    readings::WRITEBACK_US,
    spans::{Spans, Time, common, length},
    survey::{Group, Party},
    tally::{Amount, RISEN, Rates, Setting, Stress, Tally},
};
use crate::record::{Micros, load::Need};

/// Less slows no storage. It is 5 MB, 5 syncs or 50 metadata calls in a second.
pub const LEAST_LOAD: f64 = 0.01;
/// But on very slow storage, whoever waits for nearly all of the time gets no more than this done.
const LEAST_OF_WAITING: f64 = LEAST_LOAD / 5.0;
const ALWAYS_WAITING: f64 = 0.75;
/// A rise that is so many times less than the greatest is beside the point.
const MINOR: f64 = 8.0;
/// The suspects must have been at it for this share of the spell.
const LEAST_COVER: f64 = 0.25;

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
    depth: f64,
    /// Its load is taken from here to the spell's end.
    since_us: Micros,
}

impl Rise<'_> {
    pub fn weight(&self) -> f64 {
        self.now.weight - self.usual.weight
    }

    /// Whether it is most of its stress, and enough to count beside a greater rise of another.
    fn is_chief(&self) -> bool {
        let least = if self.depth >= 2.0 { LEAST_OF_WAITING } else { 5.0 * LEAST_LOAD };
        self.share >= 0.5 && self.weight() >= least
    }
}

/// The greatest first. None if the rises do not explain the spell.
pub fn find<'a>(parties: &[&'a Party], setting: &Setting) -> Vec<Rise<'a>> {
    let mut groups = BTreeMap::<_, Tally>::new();
    for party in parties {
        groups.entry(party.header.as_ref().map(Group::of)).or_default().add(party, setting);
    }
    let all = Stress::ALL.map(|stress| Account::of(&groups, stress, setting));
    let whole = [all.iter().map(|it| it.now).sum(), groups.values().map(|it| it.depth).sum()];
    let explaining = all.into_iter().filter(|it| it.explains(whole, setting.need));
    let mut rises = Vec::from_iter(explaining.flat_map(|it| it.rises));
    rises.sort_by(|a, b| b.weight().total_cmp(&a.weight()));

    let (mut of_owners, top) = (HashMap::<_, f64>::new(), rises.first().map_or(0.0, Rise::weight));
    rises.iter().for_each(|it| *of_owners.entry(it.group.owner()).or_default() += it.weight());
    let mut seen = HashSet::new();
    rises.retain(|it| {
        let least = if it.depth >= ALWAYS_WAITING { LEAST_OF_WAITING } else { LEAST_LOAD };
        of_owners[&it.group.owner()] >= least
            && (it.weight() >= top / MINOR || it.is_chief())
            && seen.insert(it.group)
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
            let Rates { now, usual, part_of_calm, since_us } = tally.rates(stress, setting);
            (own.now, own.usual) = (own.now + now.weight, own.usual + part_of_calm);
            if (setting.time.start - LONGEST_LULL_US..=since_us).contains(&tally.life.end) {
                just_gone += usual.weight;
            }
            let is_there = tally.life.end > since_us && tally.life.start < setting.time.end;
            let Some(group) = group.filter(|_| is_there) else { continue };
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
                    depth: tally.depth,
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

    /// The first two are everyone's load of all stresses, and their depth.
    fn explains(&self, [all_now, all_depth]: [f64; 2], need: Need) -> bool {
        let risen = self.rises.iter().map(Rise::weight).sum::<f64>();
        // Storage that is at its limit does no more in all: a newcomer takes from the others.
        let has_chief = self.rises.iter().any(|it| it.weight() >= self.now / 2.0);
        risen > RISEN * self.gone
            && (self.now >= 1.25 * self.usual || has_chief)
            && (risen >= all_now / 10.0
                || self.rises.iter().any(Rise::is_chief) && risen >= all_now / 100.0
                || self.rises.iter().map(|it| it.depth).sum::<f64>() > all_depth / 2.0
                || self.stress == Stress::of(need))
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
