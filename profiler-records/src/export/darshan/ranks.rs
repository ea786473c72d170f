//! Whose a file is. Darshan gives every call to a rank, and iolens knows each file's calls by node.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    posix::{Owner, Share, times_ns},
    uses::Use,
};
use crate::{counts::Work, record::Record};

/// A program chooses its own number, and Darshan's tools allocate for every rank below the highest.
const MOST_RANKS: u32 = 1 << 22;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Who {
    Rank(u32),
    /// The processes of a node that have no rank. The number is in the order of first sight.
    Node(usize),
}

/// The processes of one record that did something.
#[derive(Clone, Copy)]
pub enum Users {
    One(Who),
    Several(u64),
}

#[derive(Default)]
pub struct Ranks {
    nodes: BTreeMap<String, usize>,
    highest: Option<u32>,
}

impl Ranks {
    /// Those of `record` with these ranks.
    pub fn users(&mut self, record: &Record, ranks: impl IntoIterator<Item = u32>) -> Users {
        let next = self.nodes.len();
        let node = *self.nodes.entry(record.header.node.name.clone()).or_insert(next);
        let ranks = BTreeSet::from_iter(ranks.into_iter().filter(|&rank| rank < MOST_RANKS));
        self.highest = self.highest.max(ranks.last().copied());
        match ranks.first() {
            None => Users::One(Who::Node(node)),
            Some(&rank) if ranks.len() == 1 => Users::One(Who::Rank(rank)),
            Some(_) => Users::Several(ranks.len() as u64),
        }
    }

    /// In a job without ranks each node is one, in the order of their names. Otherwise what no rank did is the first's.
    pub fn numbering(&self) -> Numbering {
        let mut of_nodes = vec![0; self.nodes.len()];
        if self.highest.is_none() {
            self.nodes.values().zip(0..).for_each(|(&node, rank)| of_nodes[node] = rank);
        }
        let count = self.highest.map_or(self.nodes.len() as u32, |rank| rank + 1);
        Numbering { count, of_nodes }
    }
}

pub struct Numbering {
    pub count: u32,
    of_nodes: Vec<u32>,
}

impl Numbering {
    pub fn of(&self, who: Who) -> u32 {
        match who {
            Who::Rank(rank) => rank,
            Who::Node(node) => self.of_nodes[node],
        }
    }
}

/// One path, over all nodes.
#[derive(Default)]
pub struct File {
    alone: BTreeMap<Who, Use>,
    /// Of the nodes on which several ranks used it: the sum, and each one's mean time for a rank.
    together: Use,
    means_ns: Vec<u64>,
}

fn total_ns(work: &Work) -> u64 {
    times_ns(work).into_iter().fold(0, u64::saturating_add)
}

impl File {
    pub fn add(&mut self, users: Users, used: &Use) {
        match users {
            Users::One(who) => *self.alone.entry(who).or_default() += used,
            Users::Several(ranks) => {
                self.together += used;
                self.means_ns.push(total_ns(&used.work) / ranks);
            }
        }
    }

    /// A record for each rank where they can be told apart. As in Darshan, a file that all ranks
    /// used has one record; `is_one_file` is false for a name that stands for many.
    pub fn records(self, numbering: &Numbering, is_one_file: bool) -> Vec<(Owner, Use)> {
        let mut ranks = BTreeMap::<_, Use>::new();
        for (who, used) in &self.alone {
            *ranks.entry(numbering.of(*who)).or_default() += used;
        }
        let is_of_all = is_one_file && ranks.len() > 1 && ranks.len() == numbering.count as usize;
        let exact = ranks.iter().map(|(&rank, used)| Share {
            ns: total_ns(&used.work),
            exact: Some((rank, used.work.bytes())),
        });
        let shares = exact.chain(self.means_ns.iter().map(|&ns| Share { ns, exact: None }));
        match shares.clone().min_by_key(|it| it.ns).zip(shares.max_by_key(|it| it.ns)) {
            Some((mut fastest, mut slowest)) if is_of_all || !self.means_ns.is_empty() => {
                if !self.means_ns.is_empty() {
                    // A mean can hide a rank that was faster or slower still.
                    (fastest.exact, slowest.exact) = (None, None);
                }
                let mut sum = self.together;
                ranks.values().for_each(|used| sum += used);
                vec![(Owner::Shared { fastest, slowest }, sum)]
            }
            _ => ranks.into_iter().map(|(rank, used)| (Owner::Rank(rank), used)).collect(),
        }
    }
}
