//! The questions that are put to a ledger.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};

use super::{
    layout::verdict,
    ledger::Ledger,
    outcome::{Blame, Spell, join, rank_suspects, rank_victims},
    spans::{SECOND, Time, common, length},
    spells,
    survey::Survey,
    tide::Tide,
};
use crate::{
    record::{
        Micros, Mounted, Record,
        load::{HOUR_US, Hour, Setback, hour_of, reaches_storage},
        path::upwards,
    },
    text::{format::some_of, terminal::inert},
};

pub const FOR_OPERATORS: &str = "this tells of every user's jobs, so it is for operators; `iolens report` says if a slow filesystem held up a job of yours";
/// Of one inquiry.
pub const LONGEST_US: Micros = 31 * 24 * HOUR_US;
const RECENT_US: Micros = 24 * HOUR_US;
/// A longer time is taken in pieces, which bounds the memory.
const PIECE_US: Micros = 3 * HOUR_US;

/// One filesystem in one time.
pub struct Assessment {
    pub spells: Vec<Spell>,
    /// By the id of each record.
    pub setbacks: Vec<(String, Setback)>,
    survey: Survey,
}

impl Assessment {
    pub fn tide(&self, step_us: Micros, time: &Time) -> Tide {
        let mut tide = Tide::new(step_us);
        let is_near =
            |it: &&Hour| (time.start - 2 * HOUR_US..time.end + HOUR_US).contains(&it.start_us);
        self.survey
            .parties
            .iter()
            .flat_map(|it| &it.hours)
            .filter(is_near)
            .for_each(|it| tide.add(it, time));
        tide
    }

    /// Whether any call waited for it in this time.
    fn was_used(&self, time: &Time) -> bool {
        let mut beats = self.survey.parties.iter().flat_map(|it| it.beats(time));
        beats.any(|(_, beat)| {
            !common(&beat.time, time).is_empty() && beat.demands.iter().any(|it| it.waits > 0)
        })
    }
}

pub fn assess(
    ledger: &dyn Ledger,
    mounted: &Mounted,
    time: &Time,
    own: Option<&Record>,
) -> Result<Assessment> {
    let survey = Survey::new(ledger, &mounted.filesystem, time, own)?;
    let (mut spells, mut setbacks) = (Vec::new(), Vec::new());
    for (spell, more) in spells::find(&survey, time) {
        spells.push(Spell {
            filesystem: mounted.filesystem.clone(),
            mount: mounted.mount.path.clone(),
            ..spell
        });
        setbacks.extend(more);
    }
    Ok(Assessment { spells, setbacks, survey })
}

pub(super) fn pieces(time: &Time) -> Vec<Time> {
    if length(time) <= PIECE_US {
        return vec![time.clone()];
    }
    let starts = (hour_of(time.start)..time.end).step_by(PIECE_US as usize);
    starts.map(|it| common(time, &(it..it + PIECE_US))).collect()
}

/// What `iolens blame` is asked.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Inquiry {
    /// A mount, a path on one, or a filesystem's name. With none, all.
    pub mount: Option<String>,
    pub since_us: Option<Micros>,
    pub until_us: Option<Micros>,
}

/// It is of what was asked, and no fault of the ledger.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unanswerable(String);

impl Inquiry {
    /// As the parameters of a route.
    pub fn pairs(&self) -> Vec<(&'static str, String)> {
        let times = [("since_us", self.since_us), ("until_us", self.until_us)];
        let times = times.into_iter().filter_map(|(key, time)| Some((key, time?.to_string())));
        self.mount.clone().map(|it| ("mount", it)).into_iter().chain(times).collect()
    }

    /// With no start it is of the day before its end, and with no end it lasts until now.
    pub fn time(&self, now_us: Micros) -> Result<Time> {
        let bounded = |it: Micros| it.clamp(0, Micros::MAX / 2);
        let end_us = self.until_us.map_or(now_us, bounded);
        let start_us = self.since_us.map_or(end_us - RECENT_US, bounded);
        let refuse = |text: &str| Unanswerable(text.into());
        ensure!(start_us <= end_us, refuse("the start is after the end"));
        ensure!(
            end_us - start_us <= LONGEST_US,
            refuse("blame looks at up to 31 days at once; give a later -S or an earlier -E")
        );
        // Whoever names one moment means its minute.
        Ok(start_us..if start_us == end_us { end_us + 60 * SECOND } else { end_us })
    }

    pub fn answer(&self, ledger: &dyn Ledger, now_us: Micros) -> Result<Blame> {
        let time = self.time(now_us)?;
        // A mount that nobody used then was not slow for anyone.
        let chosen = self
            .choose(ledger.mounts(&time)?)
            .or_else(|_| self.choose(ledger.mounts(&(0..Micros::MAX))?))?;
        let mounts = chosen.iter().map(|it| it.mount.path.clone()).collect();
        let stored = chosen
            .iter()
            .filter(|it| reaches_storage(&it.mount.fstype) && !it.filesystem.is_empty());
        let filesystems = BTreeMap::from_iter(stored.rev().map(|it| (&*it.filesystem, it)));
        let is_small = filesystems.len() == 1 && length(&time) <= PIECE_US;
        let troubled = if is_small { None } else { ledger.troubled(&time)? };
        let mut wanted = BTreeSet::new();
        for (at, piece) in pieces(&time).into_iter().enumerate() {
            match &troubled {
                None => wanted.extend(filesystems.keys().map(|&name| (name, at))),
                Some(all) => {
                    let near = all.iter().filter(|it| !common(&it.1, &piece).is_empty());
                    wanted.extend(
                        near.filter_map(|it| Some((*filesystems.get_key_value(&*it.0)?.0, at))),
                    );
                }
            }
        }
        let (mut spells, mut was_used, pieces) = (Vec::new(), troubled.is_some(), pieces(&time));
        for (name, at) in wanted {
            let assessment = assess(ledger, filesystems[name], &pieces[at], None)?;
            was_used = was_used || assessment.was_used(&pieces[at]);
            spells.extend(assessment.spells);
        }
        Ok(Blame::new(time, mounts, spells, was_used))
    }

    fn choose(&self, mut all: Vec<Mounted>) -> Result<Vec<Mounted>> {
        ensure!(!all.is_empty(), Unanswerable("there is no record to look at".into()));
        all.sort();
        let Some(typed) = &self.mount else {
            all.retain(|it| reaches_storage(&it.mount.fstype));
            return Ok(all);
        };
        // A misspelt mount must not be answered for the root filesystem.
        let paths = upwards(typed).filter(|it| it.len() > 1 || it == typed);
        let path = paths.into_iter().find(|path| all.iter().any(|it| it.mount.path == *path));
        let is_meant = |it: &Mounted| Some(&*it.mount.path) == path || it.filesystem == *typed;
        if !all.iter().any(is_meant) {
            let known =
                all.iter().filter(|it| reaches_storage(&it.mount.fstype)).map(|it| &it.mount.path);
            let (typed, known) = (inert(typed), inert(some_of(known)));
            bail!(Unanswerable(format!(
                "nothing was recorded on a mount {typed}; the mounts are {known}"
            )));
        }
        all.retain(is_meant);
        Ok(all)
    }
}

impl Blame {
    pub fn new(time: Time, mounts: BTreeSet<String>, spells: Vec<Spell>, was_used: bool) -> Self {
        let spells = join(spells);
        let blame = Self {
            start_us: time.start,
            end_us: time.end,
            mounts,
            slow: !spells.is_empty(),
            suspects: rank_suspects(spells.iter().flat_map(|it| it.suspects.clone()).collect()),
            victims: rank_victims(spells.iter().flat_map(|it| it.victims.clone()).collect()).0,
            spells,
            ..Self::default()
        };
        Self { verdict: verdict(&blame, was_used), ..blame }
    }
}
