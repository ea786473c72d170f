//! One group's load in a slow spell, and in calm times.

use serde::{Deserialize, Serialize};

use super::{
    readings::{BACKLOG_BYTES, WRITEBACK_US},
    spans::{SECOND, Spans, Time, common, hull, length},
    survey::Party,
};
use crate::{
    record::{
        Micros,
        load::{Demand, Need},
    },
    text::time::seconds,
};

/// A load has risen if it is so many times what it was in calm times.
pub const RISEN: f64 = 1.5;
/// A spell can be seen a beat after it began. So what a workload that was never slow did for no
/// longer than this before it is not its usual.
const UNSEEN_US: Micros = 2 * SECOND + SECOND / 2;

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
    pub const ALL: [Self; 4] = [Self::Reading, Self::Writing, Self::Syncing, Self::Metadata];

    pub fn of(need: Need) -> Self {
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
    fn of(demand: &Demand) -> Self {
        Self { weight: demand.weight(), stored: demand.stored as f64, waits: demand.waits as f64 }
    }

    fn plus(self, times: f64, more: Self) -> Self {
        let sum = |own: f64, more: f64| (own + times * more).max(0.0);
        Self {
            weight: sum(self.weight, more.weight),
            stored: sum(self.stored, more.stored),
            waits: sum(self.waits, more.waits),
        }
    }

    /// Under a second tells nothing.
    fn per_second(self, length_us: Micros) -> Self {
        Self::default().plus(if length_us >= SECOND { 1.0 / seconds(length_us) } else { 0.0 }, self)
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

/// What was written into the cache just before the spell, and not synced.
#[derive(Clone, Copy, Default)]
struct Backlog {
    all: Amount,
    in_calm: Amount,
    since_us: Option<Micros>,
}

#[derive(Default)]
pub struct Tally<'a> {
    pub parties: Vec<&'a Party>,
    pub life: Time,
    /// The mean number of its calls that waited at once in the spell.
    pub depth: f64,
    now: [Amount; 4],
    calm: [Amount; 4],
    backlog: Backlog,
    /// A second of the calls that are slow in the spell, while its own were sound before it.
    while_sound: Amount,
}

/// Of a second.
pub struct Rates {
    pub now: Amount,
    pub usual: Amount,
    /// Its part in the mean load of calm times, in some of which it may not have run.
    pub part_of_calm: f64,
    /// `now` is taken from here to the spell's end.
    pub since_us: Micros,
}

impl<'a> Tally<'a> {
    pub fn add(&mut self, party: &'a Party, Setting { time, calm, need, .. }: &Setting) {
        let lead = time.start - WRITEBACK_US..time.start;
        let sound =
            party.course.sound.iter().filter(|it| it.0 == *need).map(|it| common(&it.1, &lead));
        let (sound, mut backlog) = (Spans::new(sound, 0), Backlog::default());
        let mut episodes = party.course.episodes.iter();
        let has_usual = sound.length() > UNSEEN_US
            || episodes.any(|it| it.need == *need && !common(&it.time, time).is_empty());
        for (_, beat) in
            party.beats(&calm.iter().fold(hull(time, &lead), |all, it| hull(&all, &it)))
        {
            let share = |us: Micros| us as f64 / length(&beat.time) as f64;
            let [in_spell, in_lead] =
                [*time, &lead].map(|it| share(length(&common(&beat.time, it))));
            let in_calm = share(calm.overlap(&beat.time));
            for demand in beat.demands.iter().filter(|_| in_spell + in_lead + in_calm > 0.0) {
                let (stress, amount) = (Stress::of(demand.need), Amount::of(demand));
                let at = stress as usize;
                (self.now[at], self.calm[at]) =
                    (self.now[at].plus(in_spell, amount), self.calm[at].plus(in_calm, amount));
                self.depth += in_spell * demand.wait_us as f64 / length(time) as f64;
                if has_usual && stress == Stress::of(*need) {
                    self.while_sound = self
                        .while_sound
                        .plus(share(sound.overlap(&beat.time)), amount.per_second(sound.length()));
                }
                if in_lead > 0.0 && demand.is_deferred() {
                    backlog.all = backlog.all.plus(in_lead, amount);
                    backlog.in_calm = backlog
                        .in_calm
                        .plus(share(calm.overlap(&common(&beat.time, &lead))), amount);
                    backlog.since_us.get_or_insert(beat.time.start.max(lead.start));
                }
            }
            if in_lead > 0.0
                && in_spell == 0.0
                && beat.demand(Need::Fsync).is_some_and(|it| it.waits > 0)
            {
                backlog = Backlog::default();
            }
        }
        if backlog.all.stored >= BACKLOG_BYTES as f64 {
            let Backlog { all, in_calm, since_us } = self.backlog;
            let since_us = since_us.into_iter().chain(backlog.since_us).min();
            self.backlog = Backlog {
                all: all.plus(1.0, backlog.all),
                in_calm: in_calm.plus(1.0, backlog.in_calm),
                since_us,
            };
        }
        if let Some(life) = party.header.as_ref().map(|it| it.start_us..it.end_us) {
            self.life = if self.parties.is_empty() { life } else { hull(&self.life, &life) };
        }
        self.parties.push(party);
    }

    pub fn rates(&self, stress: Stress, Setting { time, calm, troubled, need }: &Setting) -> Rates {
        let (mut now, mut in_calm) = (self.now[stress as usize], self.calm[stress as usize]);
        let (mut seen_us, mut since_us) = (calm.overlap(&self.life), time.start);
        if let Some(start_us) = self.backlog.since_us.filter(|_| stress == Stress::Writing) {
            let Backlog { all, in_calm: own, .. } = self.backlog;
            let earlier_us = seen_us - calm.overlap(&common(&self.life, &(start_us..time.start)));
            let earlier = in_calm.plus(-1.0, own);
            // A steady writer always has a backlog.
            if all.weight / seconds(time.start - start_us)
                > RISEN * earlier.per_second(earlier_us).weight
            {
                (now, in_calm, seen_us, since_us) =
                    (now.plus(1.0, all), earlier, earlier_us, start_us);
            }
        }
        // The lulls of a spell do not show that one who came with it is harmless.
        let came_with_it = troubled.overlap(&(self.life.start..self.life.start + 1)) > 0;
        let is_proven = seen_us >= SECOND
            && !(came_with_it && 3 * seen_us < length(&self.life).min(900 * SECOND));
        let usual = match is_proven {
            true => in_calm.per_second(seen_us),
            false if stress == Stress::of(*need) && since_us == time.start => self.while_sound,
            false => Amount::default(),
        };
        let now = now.per_second((time.end - since_us).max(SECOND));
        Rates { now, usual, part_of_calm: in_calm.per_second(calm.length()).weight, since_us }
    }
}
