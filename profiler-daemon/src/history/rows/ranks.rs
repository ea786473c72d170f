//! The ranks of each step, and which processes are those.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use profiler_records::{counts::Work, record::RankRow};

use super::{
    hash::hash,
    room::{Room, after_eviction},
    sieve::Sieve,
    table::{More, Row, Table},
};
use crate::identity::Rank;

/// Stands for a step in one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step(u32);

/// One rank of one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    pub step: Step,
    pub number: u32,
    /// The highest for a stored row, which does not tell.
    pub tier: u8,
}

impl Member {
    /// From a file's stored row, which does not name the step.
    pub fn stored(number: u32) -> Self {
        Self { step: Step(0), number, tier: u8::MAX }
    }
}

#[derive(Default)]
struct CpuNs(u64);

impl More for CpuNs {
    fn other_ns(&self) -> u64 {
        self.0
    }
}

fn absorb(sum: &mut Row<CpuNs>, more: &Row<CpuNs>) {
    sum.work += &more.work;
    sum.more.0 = sum.more.0.saturating_add(more.more.0);
}

#[derive(Default)]
pub struct Ranks {
    table: Table<Member, CpuNs>,
    rest: Row<CpuNs>,
    names: HashMap<Step, String>,
    /// Each step with its floor. That of stored rows is not known, so their steps are not here.
    steps: HashMap<String, (Step, u8)>,
    last_step: u32,
    /// The ranks of each step that it was taken up with. Any other of that step may have been left out.
    stored: HashMap<String, Vec<u32>>,
    evicted: Sieve,
}

fn key(names: &HashMap<Step, String>, member: Member) -> u64 {
    hash(&format!("{} {}", names[&member.step], member.number))
}

impl Ranks {
    pub fn resume(rows: Vec<RankRow>) -> Self {
        let (mut ranks, mut steps) = (Self::default(), HashMap::<_, (_, Vec<_>)>::default());
        for RankRow { rank, step, work, is_short, cpu_ns } in rows {
            let member = rank.map(|number| {
                let (step, numbers) =
                    steps.entry(step).or_insert_with_key(|name| (ranks.new_step(name), Vec::new()));
                numbers.push(number);
                Member { step: *step, number, tier: u8::MAX }
            });
            *ranks.row(member) = Row { work, is_short, credit_ns: 0, more: CpuNs(cpu_ns) };
        }
        let stored = steps.into_iter().map(|(name, (_, numbers))| (name, numbers)).collect();
        Self { stored, ..ranks }
    }

    fn new_step(&mut self, name: &str) -> Step {
        self.last_step += 1;
        self.names.insert(Step(self.last_step), name.into());
        Step(self.last_step)
    }

    /// None for a launcher's helper. If this shows that some of the step's ranks so far were such helpers,
    /// they go to the rest, and `demoted` is told the step and its new floor.
    pub fn member(
        &mut self,
        name: &str,
        rank: Rank,
        demoted: impl FnOnce(Step, u8),
    ) -> Option<Member> {
        let Rank { number, tier, floor } = rank;
        let Some((step, known)) = self.steps.get_mut(name) else {
            let step = self.new_step(name);
            self.steps.insert(name.into(), (step, floor));
            return Some(Member { step, number, tier });
        };
        if floor > *known {
            *known = floor;
            for (_, row) in self.table.rows.extract_if(|it, _| it.step == *step && it.tier < floor)
            {
                absorb(&mut self.rest, &row);
            }
            demoted(*step, floor);
        }
        (tier >= *known).then_some(Member { step: *step, number, tier })
    }

    fn row(&mut self, member: Option<Member>) -> &mut Row<CpuNs> {
        let Some(member) = member else { return &mut self.rest };
        self.table.row(&member, || {
            let stored = self.stored.get(&self.names[&member.step]);
            let was_left_out = stored.is_some_and(|numbers| !numbers.contains(&member.number));
            (member, was_left_out || self.evicted.may_have(|| key(&self.names, member)))
        })
    }

    pub fn add(&mut self, member: Option<Member>, work: &Work) {
        self.row(member).work += work;
    }

    pub fn add_effort(&mut self, member: Option<Member>, cpu_ns: u64) {
        let sum = &mut self.row(member).more.0;
        *sum = sum.saturating_add(cpu_ns);
    }

    pub fn keep_within(&mut self, room: Room) {
        if self.table.rows.len() <= room.ranks() {
            return;
        }
        for (member, row) in self.table.evict(after_eviction(room.ranks())) {
            absorb(&mut self.rest, &row);
            self.evicted.insert(key(&self.names, member), room.sieve_bytes());
        }
        let listed = HashSet::from_iter(self.table.rows.keys().map(|member| member.step));
        self.names.retain(|step, _| listed.contains(step));
        self.steps.retain(|_, (step, _)| listed.contains(step));
    }

    pub fn shrink(&mut self, room: Room) {
        self.keep_within(room);
        self.table.rows.shrink_to_fit();
        self.names.shrink_to_fit();
        self.steps.shrink_to_fit();
        self.evicted.fit(room.sieve_bytes());
    }

    pub fn weight(&self) -> usize {
        self.table.weight() + 200 * (self.names.len() + self.stored.len()) + self.evicted.weight()
    }

    /// By step and number, and the rest.
    pub fn rows(&self) -> (Vec<RankRow>, RankRow) {
        let mut sums = BTreeMap::<_, Row<CpuNs>>::new();
        for (member, row) in &self.table.rows {
            let sum = sums.entry((&self.names[&member.step], member.number)).or_default();
            absorb(sum, row);
            sum.is_short |= row.is_short;
        }
        let row = |rank, step: &str, Row { work, is_short, more, .. }: &Row<CpuNs>| RankRow {
            rank,
            step: step.into(),
            work: work.clone(),
            is_short: *is_short,
            cpu_ns: more.0,
        };
        let rows = sums.iter().map(|(&(step, number), it)| row(Some(number), step, it));
        (rows.collect(), row(None, "", &self.rest))
    }
}
