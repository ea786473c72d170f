//! What findings are judged on, and the account of the time that they have claimed.

use std::collections::{BTreeMap, HashMap};

use super::{
    case::{Case, MOST, holder, prevailing},
    claim::Claim,
    clues::Spot,
    finding::Finding,
    place::{Extent, Place},
};
use crate::{
    analysis::{
        figures::Figures,
        rows::{Merged, Program, Tables},
        spread::NodeShare,
        wall::{Wall, Window, activity_of, on_cpu_seconds},
    },
    counts::{Activity, Op, OpCounters, Work},
    text::time::seconds,
};

/// A finding must also have this share of the time that would be left once the others are mended.
const LEAST_OF_THE_REST: f64 = 0.03;

pub const LOCAL_DISKS: &[&str] = &["ext4", "xfs", "btrfs", "overlay"];

/// What a finding must cost to be shown. The vaguer its cause, the more.
#[derive(Clone, Copy, PartialEq)]
pub enum Bar {
    /// For errors and hangs.
    None,
    /// For work that is plainly done in vain.
    Low,
    Usual,
    /// For what healthy programs do too, in measure.
    High,
}

impl Bar {
    fn is_met(self, seconds: f64, share: f64) -> bool {
        let (least_seconds, least_share) = match self {
            Self::None => return true,
            Self::Low => (0.05, 0.01),
            Self::Usual => (0.1, 0.05),
            Self::High => (0.25, 0.1),
        };
        // In a long job, less is still worth the trouble.
        seconds >= least_seconds && share >= least_share
            || seconds >= 60.0 && share >= LEAST_OF_THE_REST
    }
}

/// The parts of a report that findings are made from.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub total: &'a Figures,
    /// Without their parts.
    pub phases: &'a [(&'a str, &'a Figures)],
    pub tables: &'a Tables,
    pub nodes: &'a [NodeShare],
    pub wall: &'a Wall,
}

pub struct Scene<'a> {
    pub facts: Facts<'a>,
    pub places: Vec<Place>,
    pub found: Vec<Finding>,
    /// What is unclaimed of each program's CPU time outside its calls. None stands for all programs.
    computing: HashMap<Option<&'a str>, f64>,
    /// The time inside calls that has been claimed in files of one rank, and in those of one node.
    pub claimed_of_rank: HashMap<u32, f64>,
    pub claimed_of_single_nodes: f64,
}

fn computing(cpu_ns: Option<u64>, work: &Work) -> f64 {
    let inside = on_cpu_seconds(work.calls(), work.bytes(), work.fetched_bytes);
    (cpu_ns.unwrap_or(0) as f64 / 1e9 - inside.min(work.ns() as f64 / 1e9)).max(0.0)
}

impl<'a> Scene<'a> {
    pub fn new(facts: Facts<'a>, places: Vec<Place>) -> Self {
        let mut all = Work::default();
        places.iter().for_each(|it| all += &it.work);
        let programs = facts.tables.programs.iter().filter(|it| !it.is_rest);
        let each = programs.map(|it| (Some(&*it.own.name), computing(it.own.cpu_ns, &it.work)));
        Self {
            computing: each.chain([(None, computing(facts.total.cpu_ns, &all))]).collect(),
            facts,
            places,
            found: Vec::new(),
            claimed_of_rank: HashMap::new(),
            claimed_of_single_nodes: 0.0,
        }
    }

    pub fn program_of(&self, place: &Place) -> Option<&'a Merged<Program>> {
        let name = place.program.as_ref()?;
        self.facts.tables.programs.iter().find(|it| it.own.name == *name)
    }

    /// The CPU time of a place's program that goes with the bytes moved there.
    pub fn computing_on(&self, place: &Place) -> f64 {
        let Some(program) = self.program_of(place) else { return 0.0 };
        let is_its_code = |it: &&Place| it.program == place.program && it.is_incidental();
        let code = self.places.iter().filter(is_its_code).map(|it| it.work.bytes()).sum();
        let data = program.work.bytes().saturating_sub(code).max(place.work.bytes()).max(1);
        computing(program.own.cpu_ns, &program.work) * place.work.bytes() as f64 / data as f64
    }

    /// Whether a mount is of one of these types of filesystem.
    pub fn is_on(&self, mount: Option<&str>, fstypes: &[&str]) -> bool {
        let mut mounts = self.facts.total.mounts.keys();
        mounts.any(|it| Some(&*it.path) == mount && fstypes.contains(&&*it.fstype))
    }

    /// Whether each node has a place of its own there.
    pub fn is_local(&self, place: &Place) -> bool {
        [LOCAL_DISKS, &["tmpfs"]].iter().any(|fstypes| self.is_on(place.mount.as_deref(), fstypes))
    }

    /// The calls of an operation on a mount, or on all.
    pub fn counters(&self, mount: Option<&str>, op: Op) -> OpCounters {
        let mounts = self.facts.total.mounts.iter();
        let mut sum = OpCounters::default();
        let own = mounts.filter(|it| mount.is_none_or(|mount| it.0.path == mount));
        own.filter_map(|it| it.1.get(op)).for_each(|counters| sum += counters);
        sum
    }

    /// One for each mount and `key` in which a place has a claim.
    pub fn cases<K: Ord>(
        &self,
        key: impl Fn(&Place) -> K,
        claim: impl Fn(&Place) -> Option<Claim>,
    ) -> Vec<Case> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (at, place) in self.places.iter().enumerate() {
            if let Some(claim) = claim(place) {
                groups.entry((&place.mount, key(place))).or_default().push((at, claim));
            }
        }
        groups.into_values().map(|claims| self.case(claims)).collect()
    }

    /// One for all places, on whichever mounts.
    pub fn one_case(&self, claim: impl Fn(&Place) -> Option<Claim>) -> Case {
        let places = self.places.iter().enumerate();
        self.case(places.filter_map(|(at, place)| Some((at, claim(place)?))).collect())
    }

    pub fn case(&self, mut claims: Vec<(usize, Claim)>) -> Case {
        let costs = self.price(&mut claims);
        let mut case =
            Case { seconds: costs.iter().fold(0.0, |sum, it| sum + it), ..Case::default() };
        // Places that cost nothing must still be named, if there are no others.
        let places = claims.iter().map(|it| &self.places[it.0]);
        let weighed = Vec::from_iter(places.zip(costs.iter().map(|it| it.max(1e-12))));
        let Some(&(top, most)) = weighed.iter().max_by(|a, b| a.1.total_cmp(&b.1)) else {
            return case;
        };
        for (place, _) in &weighed {
            case.work += &place.work;
            case.files += place.files;
        }
        case.top = top.clone();
        case.mount = prevailing(weighed.iter().map(|it| (it.0.mount.as_ref(), it.1))).cloned();
        case.program = prevailing(weighed.iter().map(|it| (it.0.program.as_ref(), it.1))).cloned();
        case.rank = prevailing(weighed.iter().map(|it| (it.0.only_rank, it.1)));
        if top.extent != Extent::Mount {
            let named = || weighed.iter().filter(|it| it.0.extent != Extent::Mount);
            let within = |share| holder(named().map(|it| (&*it.0.path, it.1)), share);
            // To name the whole mount says little.
            let is_telling = |it: &&str| it.len() > case.mount.as_ref().map_or(0, String::len);
            let name = within(MOST).filter(is_telling).or_else(|| within(0.4)).unwrap_or("/");
            case.folder = (!top.is_file() || name != top.path).then(|| name.into());
            case.path = (top.is_file() && most >= 0.2 * case.seconds).then(|| top.path.clone());
        }

        let mut activities = [0.0; Activity::COUNT];
        for (activity, seconds) in claims.iter().flat_map(|it| it.1.activities()) {
            activities[activity as usize] += seconds + 1e-12;
        }
        let by_time = |a: &Activity, b: &Activity| {
            activities[*a as usize].total_cmp(&activities[*b as usize])
        };
        let main = Activity::ALL.into_iter().max_by(by_time).unwrap_or(Activity::Read);
        // A file tells its own time and phase. Of a folder, only its mount's calls do.
        let is_known = |has: fn(&Place) -> bool| {
            weighed.iter().filter(|it| has(it.0)).map(|it| it.1).sum::<f64>() >= MOST * case.seconds
        };
        let windows =
            weighed.iter().filter(|it| it.1 >= most / 100.0).filter_map(|it| it.0.window.clone());
        let window = windows.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        case.phase = match is_known(|it| it.phase.is_some()) {
            true => {
                self.phase(weighed.iter().filter_map(|it| Some((it.0.phase.as_deref()?, it.1))))
            }
            false => self.phase(self.time_by_phase(case.mount.as_deref(), main)),
        };
        // In a phase, the calls of other phases must not stretch it.
        let stretch = || {
            let stretch = self.facts.wall.stretch(main);
            let length = seconds(stretch.end - stretch.start);
            case.phase.as_ref().is_none_or(|it| self.has_room(it, length)).then_some(stretch)
        };
        case.window = window.filter(|_| is_known(|it| it.window.is_some())).or_else(stretch);
        case.claims = claims;
        case
    }

    /// Each claim's time on the clock. Their CPU time is first cut down to what their programs have left.
    fn price(&self, claims: &mut [(usize, Claim)]) -> Vec<f64> {
        let mut wanted = HashMap::<_, f64>::new();
        for (at, claim) in &*claims {
            *wanted.entry(self.places[*at].program.as_deref()).or_default() += claim.cpu;
        }
        let (wall, mut paces) = (self.facts.wall, HashMap::new());
        let cost = |(at, claim): &mut (usize, Claim)| {
            let place = &self.places[*at];
            let program = place.program.as_deref();
            let left = self.computing.get(&program).copied().unwrap_or(0.0);
            claim.cpu *= (left / wanted[&program].max(f64::MIN_POSITIVE)).min(1.0);
            let window = place.window.clone().unwrap_or_else(|| wall.whole());
            let mut pace = |activity| {
                *paces
                    .entry((activity, window.clone()))
                    .or_insert_with(|| wall.pace(activity, &window))
            };
            let parts = claim.activities().map(|it| (Some(it.0), it.1)).chain([(None, claim.cpu)]);
            parts.filter(|it| it.1 > 0.0).fold(0.0, |sum, (of, seconds)| sum + seconds * pace(of))
        };
        claims.iter_mut().map(cost).collect()
    }

    fn time_by_phase(&self, mount: Option<&str>, activity: Activity) -> Vec<(&'a str, f64)> {
        let time = |figures: &Figures| {
            let mounts =
                figures.mounts.iter().filter(|it| mount.is_none_or(|own| it.0.path == own));
            let calls =
                mounts.flat_map(|it| it.1.iter()).filter(|it| activity_of(it.0) == activity);
            calls.map(|it| it.1.ns as f64).sum::<f64>()
        };
        self.facts.phases.iter().map(|&(name, figures)| (name, time(figures))).collect()
    }

    /// The one that has most of the weight, if phases were marked.
    pub fn phase<'b>(&self, votes: impl IntoIterator<Item = (&'b str, f64)>) -> Option<String> {
        let votes = votes.into_iter().filter(|it| it.1 > 0.0);
        holder(votes, MOST).filter(|_| self.facts.phases.len() > 1).map(Into::into)
    }

    /// Moves a case to where single records have shown it.
    pub fn put(&self, case: &mut Case, mount: &str, spot: &Spot) {
        case.mount = Some(mount.into());
        case.node = (!self.facts.nodes.is_empty()).then(|| spot.node.clone());
        case.phase = self.phase([(&*spot.phase, 1.0)]);
        case.window = Some(spot.window.clone());
    }

    /// Whether a phase, with its parts, lasted long enough to hold so much.
    fn has_room(&self, phase: &str, seconds: f64) -> bool {
        let is_part = |name: &str| {
            name.strip_prefix(phase).is_some_and(|it| it.is_empty() || it.starts_with('/'))
        };
        let parts = self.facts.phases.iter().filter(|it| is_part(it.0));
        parts.map(|it| it.1.seconds).sum::<f64>() >= MOST * seconds
    }

    /// Shows the finding if its case costs enough. No later one can then have the calls that it explains.
    pub fn tell(&mut self, case: Case, bar: Bar, finding: Finding) {
        let whole = self.facts.wall.seconds();
        let unclaimed = whole - self.found.iter().map(|it| it.seconds).sum::<f64>();
        let seconds = case.seconds.min(unclaimed).max(0.0);
        let share = if whole > 0.0 { seconds / whole } else { 0.0 };
        if !bar.is_met(seconds, share) {
            return;
        }
        case.claims.iter().for_each(|(at, claim)| self.settle(*at, claim));
        let Case { path, folder, mount, program, rank, node, phase, window, .. } = case;
        let Window { start, end } = self.facts.wall.whole();
        let edge = |time: i64| time.clamp(start, end);
        self.found.push(Finding {
            seconds,
            share,
            urgent: bar == Bar::None,
            phase: phase.filter(|it| bar == Bar::None || self.has_room(it, seconds)),
            path,
            folder,
            program,
            rank,
            node,
            mount,
            start_us: window.as_ref().map(|it| edge(it.start)),
            end_us: window.as_ref().map(|it| edge(it.end)),
            ..finding
        });
    }

    /// The costliest first.
    pub fn finish(self) -> Vec<Finding> {
        let mut all = self.found;
        let unclaimed = 1.0 - all.iter().map(|it| it.share).sum::<f64>();
        all.retain(|it| it.urgent || it.share >= LEAST_OF_THE_REST * (unclaimed + it.share));
        all.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        all
    }

    fn settle(&mut self, at: usize, claim: &Claim) {
        let place = &mut self.places[at];
        let mut inside = 0.0;
        for (activity, seconds) in claim.activities() {
            if claim.leaves_the_rest {
                place.work[activity].ns = ((place.seconds(activity) - seconds) * 1e9) as u64;
                inside += seconds;
            } else {
                inside += place.seconds(activity);
                place.settle(activity);
            }
        }
        if let Some(rank) = place.only_rank {
            *self.claimed_of_rank.entry(rank).or_default() += inside;
        }
        if place.nodes <= 1 {
            self.claimed_of_single_nodes += inside;
        }
        let pools = self.computing.iter_mut();
        for (_, left) in pools.filter(|it| it.0.is_none() || *it.0 == place.program.as_deref()) {
            *left = (*left - claim.cpu).max(0.0);
        }
    }
}
