//! What `iolens blame --json` prints. Fields may be added, never changed.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{episodes::LONGEST_LULL_US, tally::Stress};
use crate::record::{Header, Kind, Micros, load::Need};

/// Of each list. The counts tell of the rest.
const MOST_SUSPECTS: usize = 100;
const MOST_VICTIMS: usize = 1000;
const MOST_NAMED_NODES: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Blame {
    pub start_us: Micros,
    pub end_us: Micros,
    /// Those that were looked at.
    pub mounts: BTreeSet<String>,
    pub slow: bool,
    /// The answer, in a few sentences.
    pub verdict: String,
    /// In the order of their starts.
    pub spells: Vec<Spell>,
    /// These two are of all spells.
    pub suspects: Vec<Suspect>,
    pub victims: Vec<Victim>,
    /// What the answer may lack.
    pub lacks: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// On most nodes that made such calls, so at the servers.
    AllNodes,
    /// On a few, while others were well.
    SomeNodes,
    /// No other node made such calls.
    OneNode,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spell {
    pub filesystem: String,
    pub mount: String,
    pub start_us: Micros,
    pub end_us: Micros,
    pub scope: Scope,
    /// The first few.
    pub slow_nodes: BTreeSet<String>,
    pub slow_node_count: usize,
    /// Those whose like calls were as quick as usual.
    pub sound_node_count: usize,
    /// Those that lost most first.
    pub operations: Vec<Slowdown>,
    pub lost_seconds: f64,
    /// The greatest age of a call that hung.
    pub hung_seconds: Option<f64>,
    pub suspects: Vec<Suspect>,
    pub victims: Vec<Victim>,
    pub victim_count: usize,
}

/// The slow calls of one need. The two times are of one call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Slowdown {
    pub op: Need,
    pub calls: u64,
    pub seconds: f64,
    /// None if only hung calls were seen.
    pub usual_seconds: Option<f64>,
    pub lost_seconds: f64,
}

/// A job, or else a container, service or session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Who {
    /// Empty for what is no job.
    pub job_id: String,
    pub kind: Kind,
    pub name: String,
    pub job_name: String,
    pub account: String,
    pub cluster: String,
    pub user: String,
    pub uid: Option<u32>,
    /// The id of one of its records.
    pub record: String,
    /// The first few.
    pub nodes: BTreeSet<String>,
    pub node_count: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Suspect {
    #[serde(flatten)]
    pub who: Who,
    pub load: Stress,
    /// Bytes or calls that reached storage, in the spell and in calm times.
    pub per_second: f64,
    pub usual_per_second: f64,
    /// Of all workloads' load of that kind, from 0 to 1.
    pub share: f64,
    pub evidence: String,
    pub folder: Option<String>,
    /// Suspects are ranked by it. It is the load that they added, as seconds of modest storage.
    pub score: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Victim {
    #[serde(flatten)]
    pub who: Who,
    /// Of all its threads.
    pub lost_seconds: f64,
    pub operations: Vec<Slowdown>,
}

pub(super) fn first_few<'a>(nodes: impl IntoIterator<Item = &'a str>) -> (BTreeSet<String>, usize) {
    let all = BTreeSet::from_iter(nodes);
    (all.iter().take(MOST_NAMED_NODES).map(|&it| it.into()).collect(), all.len())
}

impl Who {
    /// There must be at least one. Several tasks of an array go by the array's id.
    pub(super) fn of(headers: &[&Header]) -> Self {
        let first = headers[0];
        let id = match first.submission.family() {
            Some(family) if headers.iter().any(|it| it.number() != first.number()) => family.into(),
            _ => first.job_id(),
        };
        let (nodes, node_count) = first_few(headers.iter().map(|it| &*it.node.name));
        Self {
            job_id: if first.kind == Kind::Job { id.clone() } else { String::new() },
            kind: first.kind,
            name: id,
            job_name: first.submission.job_name.clone(),
            account: first.submission.account.clone(),
            cluster: first.node.cluster.clone(),
            user: first.user_name().into(),
            uid: first.uid,
            record: first.id.clone(),
            nodes,
            node_count,
        }
    }

    fn key(&self) -> (Kind, String, String, Option<u32>) {
        (self.kind, self.cluster.clone(), self.name.clone(), self.uid)
    }

    /// Such as `job 4711 (alice)`.
    pub fn title(&self) -> String {
        let owner = if self.user.is_empty() {
            self.uid.map(|it| format!("uid {it}"))
        } else {
            Some(self.user.clone())
        };
        format!(
            "{} {}{}",
            self.kind.name(),
            self.name,
            owner.map(|it| format!(" ({it})")).unwrap_or_default()
        )
    }
}

impl Slowdown {
    /// Adds them up by need, with those that lost most first.
    pub(super) fn sum(all: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut sums = Vec::<Self>::new();
        for more in all {
            let Some(own) = sums.iter_mut().find(|it| it.op == more.op) else {
                sums.push(more);
                continue;
            };
            let share = more.calls as f64 / own.calls.saturating_add(more.calls).max(1) as f64;
            own.seconds += share * (more.seconds - own.seconds);
            let usual = own.usual_seconds.into_iter().chain(more.usual_seconds);
            own.usual_seconds = usual.reduce(|own, more| own + share * (more - own));
            own.calls = own.calls.saturating_add(more.calls);
            own.lost_seconds += more.lost_seconds;
        }
        sums.sort_by(|a, b| b.lost_seconds.total_cmp(&a.lost_seconds));
        sums
    }
}

/// Each once, with the evidence of its worst spell. The first is the likeliest.
pub(super) fn rank_suspects(mut all: Vec<Suspect>) -> Vec<Suspect> {
    all.sort_by(|a, b| b.score.total_cmp(&a.score));
    all.sort_by_cached_key(|it| it.who.key());
    all.dedup_by(|next, own| {
        (own.who.key() == next.who.key()).then(|| own.score += next.score).is_some()
    });
    all.sort_by(|a, b| b.score.total_cmp(&a.score));
    all.truncate(MOST_SUSPECTS);
    all
}

/// Each once, with the one that lost most first; and how many there are.
pub(super) fn rank_victims(mut all: Vec<Victim>) -> (Vec<Victim>, usize) {
    all.sort_by_cached_key(|it| it.who.key());
    all.dedup_by(|next, own| {
        let is_same = own.who.key() == next.who.key();
        if is_same {
            own.lost_seconds += next.lost_seconds;
            own.operations =
                Slowdown::sum(own.operations.drain(..).chain(next.operations.drain(..)));
            own.who.nodes.append(&mut next.who.nodes);
            own.who.node_count =
                own.who.nodes.len().max(own.who.node_count).max(next.who.node_count);
        }
        is_same
    });
    all.sort_by(|a, b| b.lost_seconds.total_cmp(&a.lost_seconds));
    let count = all.len();
    all.truncate(MOST_VICTIMS);
    (all, count)
}

/// Makes one spell of its pieces, which were found apart. They are then in the order of their starts.
pub fn join(mut pieces: Vec<Spell>) -> Vec<Spell> {
    pieces.sort_by_key(|it| it.start_us);
    let mut all = Vec::<Spell>::new();
    for mut next in pieces {
        let goes_on = |own: &&mut Spell| {
            own.filesystem == next.filesystem
                && own.start_us < next.start_us
                && (own.end_us - LONGEST_LULL_US..=own.end_us + LONGEST_LULL_US)
                    .contains(&next.start_us)
                && own.scope == next.scope
                && (own.scope == Scope::AllNodes || !own.slow_nodes.is_disjoint(&next.slow_nodes))
        };
        let Some(own) = all.iter_mut().rfind(goes_on) else {
            all.push(next);
            continue;
        };
        own.end_us = own.end_us.max(next.end_us);
        if next.slow_node_count > own.slow_node_count {
            (own.slow_nodes, own.slow_node_count) = (next.slow_nodes, next.slow_node_count);
            own.sound_node_count = next.sound_node_count;
        }
        own.operations = Slowdown::sum(own.operations.drain(..).chain(next.operations));
        own.lost_seconds += next.lost_seconds;
        own.hung_seconds = own.hung_seconds.into_iter().chain(next.hung_seconds).reduce(f64::max);
        own.suspects = rank_suspects(own.suspects.drain(..).chain(next.suspects).collect());
        next.victims.append(&mut own.victims);
        let (victims, count) = rank_victims(next.victims);
        (own.victims, own.victim_count) =
            (victims, count.max(own.victim_count).max(next.victim_count));
    }
    all
}
