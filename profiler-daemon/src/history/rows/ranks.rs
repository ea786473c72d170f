//! The ranks of each step, and which processes are those.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use profiler_records::{
    counts::Work,
    record::{Course, Micros, RankRow},
};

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
struct Own {
    cpu_ns: u64,
    over_time: Option<Course>,
}

impl More for Own {
    fn other_ns(&self) -> u64 {
        self.cpu_ns
    }
}

/// Without its course, which the rest does not keep.
fn absorb(sum: &mut Row<Own>, more: &Row<Own>) {
    sum.work += &more.work;
    sum.more.cpu_ns = sum.more.cpu_ns.saturating_add(more.more.cpu_ns);
}

#[derive(Default)]
pub struct Ranks {
    table: Table<Member, Own>,
    rest: Row<Own>,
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
        for RankRow { rank, step, work, is_short, cpu_ns, over_time } in rows {
            let member = rank.map(|number| {
                let (step, numbers) =
                    steps.entry(step).or_insert_with_key(|name| (ranks.new_step(name), Vec::new()));
                numbers.push(number);
                Member { step: *step, number, tier: u8::MAX }
            });
            *ranks.row(member) =
                Row { work, is_short, credit_ns: 0, more: Own { cpu_ns, over_time } };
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

    fn row(&mut self, member: Option<Member>) -> &mut Row<Own> {
        let Some(member) = member else { return &mut self.rest };
        self.table.row(&member, || {
            let stored = self.stored.get(&self.names[&member.step]);
            let was_left_out = stored.is_some_and(|numbers| !numbers.contains(&member.number));
            (member, was_left_out || self.evicted.may_have(|| key(&self.names, member)))
        })
    }

    /// The calls finished between these two moments.
    pub fn add(&mut self, member: Option<Member>, work: &Work, time: [Micros; 2]) {
        let row = self.row(member);
        row.work += work;
        if member.is_some() {
            let course = row.more.over_time.get_or_insert_with(|| Course::new(time[0]));
            course.add(time, [work.ns(), work.bytes()]);
        }
    }

    pub fn add_effort(&mut self, member: Option<Member>, cpu_ns: u64) {
        let sum = &mut self.row(member).more.cpu_ns;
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
        let courses = self.table.rows.values().filter_map(|row| row.more.over_time.as_ref());
        courses.map(Course::weight).sum::<usize>()
            + self.table.weight()
            + 200 * (self.names.len() + self.stored.len())
            + self.evicted.weight()
    }

    /// By step and number, and the rest.
    pub fn rows(&self) -> (Vec<RankRow>, RankRow) {
        let mut sums = BTreeMap::<_, Row<Own>>::new();
        for (member, row) in &self.table.rows {
            let sum = sums.entry((&self.names[&member.step], member.number)).or_default();
            absorb(sum, row);
            Course::absorb(&mut sum.more.over_time, row.more.over_time.as_ref());
            sum.is_short |= row.is_short;
        }
        let row = |rank, step: &str, Row { work, is_short, more, .. }: &Row<Own>| RankRow {
            rank,
            step: step.into(),
            work: work.clone(),
            is_short: *is_short,
            cpu_ns: more.cpu_ns,
            over_time: more.over_time.clone(),
        };
        let rows = sums.iter().map(|(&(step, number), it)| row(Some(number), step, it));
        (rows.collect(), row(None, "", &self.rest))
    }
}
