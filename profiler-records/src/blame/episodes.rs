//! When one workload's calls were slow, and when they were sound.

use std::collections::HashMap;

use super::{
    readings::{Pattern, Reading},
    spans::{SECOND, Time, hull, length},
};
use crate::record::{Micros, load::Need};

/// Times its own usual.
const SLOW: f64 = 2.0;
const SOUND: f64 = 1.5;
/// A workload whose own usual is so many times the filesystem's has known only slow times. Small
/// syncs are more alike among programs than other calls.
const NEVER_WELL: f64 = 8.0;
const NEVER_WELL_IN_SYNCS: f64 = 4.0;
/// Whoever makes so many times its usual calls may be waiting for those, or for its other nodes'.
const BUSIER: f64 = 2.0;
/// A lookup or change can take so long by itself: it opens a FIFO, or removes a huge file.
const LONG_BY_ITSELF_US: f64 = 500_000.0;
/// Slow beats are one episode across a pause of the first, or across sound beats for the second.
const LONGEST_PAUSE_US: Micros = 120 * SECOND;
const LONGEST_RESPITE_US: Micros = 2 * SECOND + SECOND / 2;
/// Episodes that are no further apart are of one spell.
pub const LONGEST_LULL_US: Micros = 10 * SECOND;
/// Less is noise.
pub const SHORTEST_US: Micros = 3 * SECOND + SECOND / 2;
const FEWEST_CALLS: f64 = 3.0;
const LEAST_LOST_US: f64 = 100_000.0;
/// Unless so much is lost, and so many times the usual.
const SHARP_LOST_US: f64 = 1_000_000.0;
const SHARP: f64 = 4.0;
/// Without strong proof, this share of the time must be lost. A busy CPU costs less.
const LEAST_DOUBTFUL_SHARE: f64 = 0.2;

/// How far a slow beat proves that the storage was slow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Proof {
    /// It may well be the workload's own doing, so it counts only beside other proof or a suspect.
    Hint,
    /// It is held against other workloads, or against calls that did not wait.
    Weak,
    Strong,
}

/// A slow beat.
#[derive(Clone, Debug)]
pub struct Slip {
    pub time: Time,
    pub pattern: Option<Pattern>,
    pub calls: u64,
    pub usual_us: f64,
    pub lost_us: f64,
    pub hung_us: u64,
    pub proof: Proof,
}

pub struct Episode {
    pub need: Need,
    pub time: Time,
    pub slips: Vec<Slip>,
}

/// What one workload's readings come to.
#[derive(Default)]
pub struct Course {
    pub episodes: Vec<Episode>,
    /// When it waited no longer than usual.
    pub sound: Vec<(Need, Time)>,
    /// When its calls of a pattern took what is usual on the filesystem.
    pub normal: Vec<(Pattern, Time)>,
}

/// `own` and `common` are the usual costs of the workload and of the filesystem.
pub fn judge(
    readings: &[Reading],
    own: &HashMap<Pattern, f64>,
    common: &HashMap<Pattern, f64>,
) -> Course {
    let mut course = Course::default();
    let paces = paces(readings, own);
    for need in Need::ALL {
        let (mut open, mut has_lull, mut was_sound) = (None::<Episode>, false, false);
        for reading in readings.iter().filter(|it| it.need == need) {
            let [own, common] = [own, common].map(|all| all.get(&reading.pattern?).copied());
            if let Some(mut slip) = slip(reading, own, common) {
                let pace = reading.pattern.and_then(|it| paces.get(&it));
                if reading.hung_us == 0 && pace.is_some_and(|&it| reading.pace() > BUSIER * it) {
                    slip.proof = Proof::Hint;
                }
                let most_us = if has_lull { LONGEST_RESPITE_US } else { LONGEST_PAUSE_US };
                course.end(open.take_if(|it| slip.time.start - it.time.end > most_us));
                let new = || Episode { need, time: slip.time.clone(), slips: Vec::new() };
                let episode = open.get_or_insert_with(new);
                episode.time = hull(&episode.time, &slip.time);
                episode.slips.push(slip);
                (has_lull, was_sound) = (false, false);
            } else if let Some((pattern, common)) = reading.pattern.zip(common) {
                has_lull = true;
                let is_normal =
                    reading.cost() <= (SOUND * own.unwrap_or(common)).min(SLOW * common);
                let is_sound =
                    is_normal && (reading.is_direct || !matches!(need, Need::Write | Need::Change));
                if is_normal {
                    extend(&mut course.normal, pattern, &reading.time, was_sound);
                }
                if is_sound {
                    extend(&mut course.sound, need, &reading.time, was_sound);
                }
                was_sound = is_normal;
            }
        }
        course.end(open);
    }
    course
}

/// The median pace of its calls of each pattern, while they were not slow.
fn paces(readings: &[Reading], own: &HashMap<Pattern, f64>) -> HashMap<Pattern, f64> {
    let median = |(&pattern, usual): (&Pattern, &f64)| {
        let quick =
            readings.iter().filter(|it| it.pattern == Some(pattern) && it.cost() < SLOW * usual);
        let mut all = Vec::from_iter(quick.map(Reading::pace));
        all.sort_by(f64::total_cmp);
        Some((pattern, *all.get(all.len() / 2)?))
    };
    own.iter().filter_map(median).collect()
}

fn extend<K: PartialEq>(all: &mut Vec<(K, Time)>, key: K, time: &Time, may_join: bool) {
    match all.last_mut() {
        Some(last) if may_join && last.0 == key && time.start - last.1.end <= LONGEST_PAUSE_US => {
            last.1.end = time.end
        }
        _ => all.push((key, time.clone())),
    }
}

fn slip(reading: &Reading, own: Option<f64>, common: Option<f64>) -> Option<Slip> {
    let Reading { need, pattern, calls, us, units, is_direct, hung_us, .. } = *reading;
    let bar = if need == Need::Fsync { NEVER_WELL_IN_SYNCS } else { NEVER_WELL };
    // Many threads wait for each other, on the best storage too.
    let borrowed = common.filter(|it| {
        own.is_none_or(|own| own >= bar * it) && reading.cost() / reading.depth() >= bar * it
    });
    let (usual, proof) = match (borrowed, own.filter(|it| reading.cost() >= SLOW * it)) {
        (Some(common), _) => (common, Proof::Weak),
        (_, Some(own)) if need == Need::Write && !is_direct => (own, Proof::Hint),
        (_, Some(own)) if matches!(need, Need::Write | Need::Change) && own < 100.0 => {
            (own, Proof::Weak)
        }
        (_, Some(own)) => (own, Proof::Strong),
        _ if hung_us > 0 => (0.0, Proof::Strong),
        _ => return None,
    };
    let (usual_us, time) = (usual * units, reading.time.clone());
    let is_long = hung_us > 0 || reading.cost() >= LONG_BY_ITSELF_US;
    let proof = match need {
        Need::Lookup | Need::Change if is_long => Proof::Hint,
        _ if hung_us > 0 => Proof::Strong,
        _ if reading.is_stray => Proof::Hint,
        _ => proof,
    };
    Some(Slip { time, pattern, calls, usual_us, lost_us: us - usual_us, hung_us, proof })
}

impl Course {
    fn end(&mut self, episode: Option<Episode>) {
        self.episodes.extend(episode.filter(Episode::is_more_than_noise));
    }
}

impl Episode {
    fn is_more_than_noise(&self) -> bool {
        let Self { time, slips, .. } = self;
        let sum = |of: fn(&Slip) -> f64| slips.iter().map(of).sum::<f64>();
        let (lost_us, is_proven) =
            (sum(|it| it.lost_us), slips.iter().any(|it| it.proof == Proof::Strong));
        let is_sharp = is_proven && lost_us >= SHARP_LOST_US.max(SHARP * sum(|it| it.usual_us));
        let least_us =
            if is_proven { LEAST_LOST_US } else { LEAST_DOUBTFUL_SHARE * length(time) as f64 };
        let is_lasting = length(time) >= SHORTEST_US
            && (slips.len() >= 2 || length(time) > LONGEST_LULL_US)
            && sum(|it| it.calls as f64) >= FEWEST_CALLS
            && lost_us >= least_us;
        is_sharp || is_lasting || slips.iter().any(|it| it.hung_us > 0)
    }
}
