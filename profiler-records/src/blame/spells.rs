//! Finds the times in which enough workloads were slow at once, and judges each.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{
    episodes::{Episode, LONGEST_LULL_US, Proof, SHORTEST_US, Slip},
    outcome::{
        Scope, Slowdown, Spell, Suspect, Victim, Who, first_few, rank_suspects, rank_victims,
    },
    rises::{self, Rise},
    spans::{SECOND, Spans, Time, common, hull, length},
    survey::{Group, Party, Survey},
    tally::{Setting, Stress},
};
use crate::{
    record::{
        Header, Micros,
        load::{Need, Setback, hour_of},
    },
    text::{
        format::{bytes, count, percent},
        time::seconds,
    },
};

/// So much calm time shows what load is usual.
const CALM_US: Micros = 600 * SECOND;
/// A load is under way for so long before its harm is seen.
const APPROACH_US: Micros = 4 * SECOND;
const LEAST_LOST_SECONDS: f64 = 0.2;
/// A spell that no load explains must be this long. Its calls must be so many times slower than usual:
/// of several workloads, of one, and of one with weak proof or several with a hint.
const SHORTEST_UNEXPLAINED_US: Micros = 8 * SECOND;
const UNEXPLAINED: [f64; 3] = [3.0, 4.0, 10.0];
/// If no more nodes are slow, and others are well, only their own workloads can be the cause.
const FEW_NODES: usize = 8;

/// A spell, and what it cost each record, by its id.
pub type Judged = (Spell, Vec<(String, Setback)>);

/// Those in the window, cut to it. They lack their filesystem and mount.
pub fn find(survey: &Survey, window: &Time) -> Vec<Judged> {
    let (wide, all) = (wide(survey), Vec::from_iter(&survey.parties));
    let mut nodes = BTreeMap::<_, Vec<_>>::new();
    survey.named().for_each(|(party, _)| nodes.entry(party.node()).or_default().push(party));
    let mut found = Vec::new();
    let mut judge_each = |times: &Spans, parties: &[&Party]| {
        for whole in times.iter() {
            // The window's edge may cut a sliver off a spell beside it. But what whole hours cut is
            // joined again, and must lack nothing.
            let time = common(&whole, window);
            let is_piece = [(time.start, whole.start), (time.end, whole.end)]
                .into_iter()
                .all(|(edge, own)| edge == own || edge == hour_of(edge));
            let least_us = if is_piece { 1 } else { SHORTEST_US.min(length(window) / 2).max(1) };
            if length(&time) >= least_us {
                let trial = Trial::new(survey, &whole, time, parties, times, &wide);
                found.extend(trial.and_then(Trial::judge));
            }
        }
    };
    judge_each(&wide, &all);
    for parties in nodes.values() {
        let episodes = parties.iter().flat_map(|it| &it.course.episodes);
        let own = episodes.filter(|it| 2 * wide.overlap(&it.time) < length(&it.time));
        judge_each(
            &Spans::new(own.map(|it| it.time.clone()), LONGEST_LULL_US).without(&wide),
            parties,
        );
    }
    found
}

/// When many of those who had one need were slow in it. On a large site, some always are.
fn wide(survey: &Survey) -> Spans {
    let mut events = Vec::new();
    for (party, _) in survey.named() {
        let slow = party.course.episodes.iter().map(|it| (it.need, &it.time, 0));
        for (need, time, side) in slow.chain(party.course.sound.iter().map(|it| (it.0, &it.1, 1))) {
            events.extend([(time.start, need, side, 1), (time.end, need, side, -1)]);
        }
    }
    events.sort_unstable();
    let (mut counts, mut times) = ([[0_i32; 2]; Need::ALL.len()], Vec::new());
    for pair in events.windows(2) {
        let (time_us, need, side, step) = pair[0];
        counts[need as usize][side] += step;
        let is_many = |&[slow, sound]: &[i32; 2]| {
            slow > 0 && (5 * slow >= slow + sound || slow >= 10 + (slow + sound) / 50)
        };
        times.extend(counts.iter().any(is_many).then_some(time_us..pair[1].0));
    }
    Spans::new(times, LONGEST_LULL_US)
}

/// The slow calls of one need that one party had in a spell.
struct Harm<'a> {
    party: &'a Party,
    header: &'a Header,
    need: Need,
    sum: Slip,
}

impl<'a> Harm<'a> {
    /// In this `time` of the `whole` spell.
    fn of(party: &'a Party, episode: &Episode, whole: &Time, time: &Time) -> Option<Self> {
        let within = episode.slips.iter().filter_map(|slip| {
            let part = common(&slip.time, time);
            let share = length(&part) as f64 / length(&slip.time) as f64;
            let inside_us = length(&common(&slip.time, whole));
            let belongs = 2 * inside_us >= length(&slip.time).min(length(whole));
            (belongs && !part.is_empty()).then(|| Slip {
                calls: (slip.calls as f64 * share).ceil() as u64,
                usual_us: slip.usual_us * share,
                lost_us: slip.lost_us * share,
                time: part,
                ..*slip
            })
        });
        let mut sum = within.reduce(|a, b| Slip {
            time: hull(&a.time, &b.time),
            calls: a.calls.saturating_add(b.calls),
            usual_us: a.usual_us + b.usual_us,
            lost_us: a.lost_us + b.lost_us,
            hung_us: a.hung_us.max(b.hung_us),
            ..if a.proof >= b.proof && a.pattern.is_some() { a } else { b }
        })?;
        // A call that has not returned has no time of its own yet.
        sum.lost_us = sum.lost_us.max((sum.hung_us as f64).min(length(&sum.time) as f64));
        Some(Self { party, header: party.header.as_ref()?, need: episode.need, sum })
    }

    /// Whether it was a slight one, in a spell for most of which the party was well.
    fn is_passing(&self, spell: &Time) -> bool {
        self.sum.lost_us < (UNEXPLAINED[0] - 1.0) * self.sum.usual_us
            && self.party.is_sound(self.need, spell)
    }

    fn slowdown(&self) -> Slowdown {
        let Slip { calls, usual_us, lost_us, .. } = self.sum;
        let each = |us: f64| us / 1e6 / calls.max(1) as f64;
        Slowdown {
            op: self.need,
            calls: calls.max(1),
            seconds: each(usual_us + lost_us),
            usual_seconds: (usual_us > 0.0).then(|| each(usual_us)),
            lost_seconds: lost_us / 1e6,
        }
    }

    fn setback(&self) -> (String, Setback) {
        let Slip { ref time, calls, usual_us, lost_us, .. } = self.sum;
        let setback = Setback {
            mount: self.party.mount,
            start_us: time.start.clamp(self.header.start_us, self.header.end_us),
            end_us: time.end.clamp(self.header.start_us, self.header.end_us),
            need: self.need,
            calls: calls.max(1),
            usual_us: usual_us as u64,
            lost_us: lost_us as u64,
        };
        (self.header.id.clone(), setback)
    }
}

struct Trial<'a> {
    survey: &'a Survey,
    time: Time,
    parties: &'a [&'a Party],
    harms: Vec<Harm<'a>>,
    calm: Spans,
    troubled: Spans,
    need: Need,
}

impl<'a> Trial<'a> {
    fn new(
        survey: &'a Survey,
        whole: &Time,
        time: Time,
        parties: &'a [&'a Party],
        own: &Spans,
        wide: &Spans,
    ) -> Option<Self> {
        let episodes = parties
            .iter()
            .flat_map(|&party| party.course.episodes.iter().map(move |it| (party, it)));
        let within = Vec::from_iter(episodes.filter(|it| !common(&it.1.time, &time).is_empty()));
        let harms = Vec::from_iter(
            within.iter().filter_map(|(party, it)| Harm::of(party, it, whole, &time)),
        );
        // Not by the time lost alone: whoever causes a storm loses most in it.
        let top = harms.iter().max_by(|a, b| {
            (a.sum.proof.cmp(&b.sum.proof)).then(a.sum.lost_us.total_cmp(&b.sum.lost_us))
        })?;
        // A long beat can hide the beginning.
        let firsts = within.iter().filter_map(|it| it.1.slips.first().filter(|it| it.hung_us == 0));
        let approach_us =
            firsts.map(|it| length(&it.time)).min().unwrap_or(0).clamp(APPROACH_US, 60 * SECOND);
        let widened =
            own.iter().chain(wide.iter()).map(|it| it.start - approach_us..it.end + SECOND);
        let troubled = Spans::new(widened, 0);
        let calm = match top.sum.pattern.and_then(|it| survey.normal.get(&it)) {
            Some(normal) => normal.without(&troubled),
            None => Spans::new(survey.normal.values().flat_map(Spans::iter), 0).without(&troubled),
        };
        let (calm, need) = (calm.nearest(&time, CALM_US), top.need);
        Some(Self { survey, time, parties, harms, calm, troubled, need })
    }

    fn rises(&self, parties: &[&'a Party]) -> Vec<Rise<'a>> {
        let Self { time, calm, troubled, need, .. } = self;
        rises::find(parties, &Setting { time, calm, troubled, need: *need })
    }

    fn judge(mut self) -> Option<Judged> {
        let mut rises = self.rises(self.parties);
        // Their calls wait for their own load.
        let risen = HashSet::<_>::from_iter(rises.iter().map(|it| it.group));
        self.harms
            .retain(|it| !risen.contains(&Group::of(it.header)) && !it.is_passing(&self.time));
        let operations = Slowdown::sum(self.harms.iter().map(Harm::slowdown));
        let need = operations.first()?.op;

        let slow_nodes = BTreeSet::from_iter(self.harms.iter().map(|it| it.party.node()));
        let harmed = HashSet::<_>::from_iter(self.harms.iter().map(|it| &it.header.id));
        let is_sound = |(party, header): &(&Party, &Header)| {
            party.is_sound(need, &self.time)
                && !harmed.contains(&header.id)
                && !risen.contains(&Group::of(header))
        };
        let (beside, elsewhere): (Vec<_>, Vec<_>) = (self.survey.named().filter(is_sound))
            .map(|it| it.0.node())
            .partition(|it| slow_nodes.contains(it));
        let sound_node_count = BTreeSet::from_iter(elsewhere).len();
        let scope = match slow_nodes.len() {
            slow if slow <= sound_node_count => Scope::SomeNodes,
            1 => Scope::OneNode,
            _ => Scope::AllNodes,
        };
        if scope == Scope::SomeNodes && slow_nodes.len() <= FEW_NODES && !rises.is_empty() {
            let own = self.parties.iter().copied().filter(|it| slow_nodes.contains(it.node()));
            rises = self.rises(&Vec::from_iter(own));
            rises.retain(|it| risen.contains(&it.group));
        }
        let lost_seconds = operations.iter().map(|it| it.lost_seconds).sum();
        let is_spell = lost_seconds >= LEAST_LOST_SECONDS && beside.len() <= 2 * harmed.len();
        if !is_spell || rises.is_empty() && !self.is_beyond_doubt() {
            return None;
        }

        let mut jobs = BTreeMap::<_, Vec<_>>::new();
        self.harms.iter().for_each(|it| jobs.entry(Group::of_job(it.header)).or_default().push(it));
        let (victims, victim_count) = rank_victims(jobs.values().map(|it| victim(it)).collect());
        let time = self.harms.iter().map(|it| it.sum.time.clone()).reduce(|a, b| hull(&a, &b))?;
        let hung_us = self.harms.iter().map(|it| it.sum.hung_us).max().filter(|&it| it > 0);
        let (slow_nodes, slow_node_count) = first_few(slow_nodes);
        let spell = Spell {
            filesystem: String::new(),
            mount: String::new(),
            start_us: time.start,
            end_us: time.end,
            scope,
            slow_nodes,
            slow_node_count,
            sound_node_count,
            operations,
            lost_seconds,
            hung_seconds: hung_us.map(|it| it as f64 / 1e6),
            suspects: rank_suspects(
                rises.iter().filter_map(|it| suspect(it, &self.time)).collect(),
            ),
            victims,
            victim_count,
        };
        Some((spell, self.harms.iter().map(Harm::setback).collect()))
    }

    /// With no load to explain it, it could also be that a program began to work in another way.
    fn is_beyond_doubt(&self) -> bool {
        let slower = |proof, times: f64| {
            let is_proof = |Harm { sum, .. }: &&Harm| {
                sum.proof >= proof
                    && sum.lost_us >= (times - 1.0) * sum.usual_us
                    && length(&sum.time) >= SHORTEST_UNEXPLAINED_US.min(length(&self.time) * 3 / 4)
            };
            HashSet::<_>::from_iter(
                self.harms.iter().filter(is_proof).map(|it| Group::of(it.header)),
            )
            .len()
        };
        let is_long = self.troubled.iter().any(|it| {
            it.contains(&self.time.start)
                && length(&it) >= SHORTEST_UNEXPLAINED_US + APPROACH_US + SECOND
        });
        is_long
            && (slower(Proof::Strong, UNEXPLAINED[0]) >= 2
                || slower(Proof::Strong, UNEXPLAINED[1]) >= 1
                || slower(Proof::Weak, UNEXPLAINED[2]) >= 1
                || slower(Proof::Hint, UNEXPLAINED[2]) >= 2)
    }
}

fn victim(harms: &[&Harm]) -> Victim {
    let operations = Slowdown::sum(harms.iter().map(|it| it.slowdown()));
    Victim {
        who: Who::of(&Vec::from_iter(harms.iter().map(|it| it.header))),
        lost_seconds: operations.iter().map(|it| it.lost_seconds).sum(),
        operations,
    }
}

fn suspect(rise: &Rise, time: &Time) -> Option<Suspect> {
    let headers = Vec::from_iter(rise.parties.iter().filter_map(|it| it.header.as_ref()));
    let show = if matches!(rise.stress, Stress::Reading | Stress::Writing) { bytes } else { count };
    let (now, calls) = (show(rise.now.stored), count(rise.now.waits));
    // Small calls are a load that their bytes do not show.
    let are_small = rise.now.stored < 32_768.0 * rise.now.waits;
    let (deed, all) = match rise.stress {
        Stress::Reading if are_small => {
            (format!("Read {now}/s from storage in {calls} calls a second"), "reading")
        }
        Stress::Reading => (format!("Read {now}/s from storage"), "reading"),
        Stress::Writing if are_small => {
            (format!("Wrote {now}/s in {calls} calls a second"), "writing")
        }
        Stress::Writing => (format!("Wrote {now}/s"), "writing"),
        Stress::Syncing => (format!("Synced {now} times a second"), "syncing"),
        Stress::Metadata => {
            (format!("Made {now} metadata calls a second that no cache served"), "such calls")
        }
    };
    let before = match rise.usual.stored {
        usual if usual < rise.now.stored / 1000.0 => "none".into(),
        usual => format!("{}/s", show(usual)),
    };
    (!headers.is_empty()).then(|| Suspect {
        who: Who::of(&headers),
        load: rise.stress,
        per_second: rise.now.stored,
        usual_per_second: rise.usual.stored,
        share: rise.share,
        evidence: format!("{deed}, {} of all {all}; in calm times {before}.", percent(rise.share)),
        folder: rise.folder.clone(),
        score: rise.weight() * seconds(length(time)),
    })
}
