//! Writes that come in bursts at a steady period, as checkpoints do.

use std::collections::BTreeMap;

use crate::{
    analysis::wall::Window,
    counts::Op,
    record::{Micros, Record},
    text::time::seconds,
};

const LEAST_BURSTS: usize = 4;
const LEAST_BYTES: u64 = 256 << 10;
/// How often writes at random times may look as steady.
const MOST_CHANCE: f64 = 1e-3;

pub struct Rhythm {
    pub bursts: usize,
    pub bytes_each: u64,
    pub period_seconds: f64,
    /// Of the node's writes, the share of the time that was in the bursts.
    pub share: f64,
    /// None if they are of all phases together.
    pub phase: Option<String>,
    pub window: Window,
}

#[derive(Clone, Copy)]
struct Burst {
    start_us: Micros,
    end_us: Micros,
    bytes: u64,
    ns: u64,
    has_faltered: bool,
}

/// The writes and syncs of each point, on the node that wrote the most.
#[derive(Default)]
pub struct Writes {
    bytes: u64,
    resolution_us: Micros,
    /// By phase, and for all phases together.
    points: BTreeMap<Option<String>, Vec<Burst>>,
}

impl Writes {
    pub fn add(&mut self, record: &Record) {
        let bytes = record.summary().totals.write_bytes;
        if bytes <= self.bytes {
            return;
        }
        let mut points = BTreeMap::<_, Vec<Burst>>::new();
        for point in &record.points {
            let stores = |op| op == Op::Write || op == Op::Fsync;
            for flow in point.flows.iter().filter(|flow| stores(flow.key.op)) {
                for phase in [None, Some(flow.key.phase)] {
                    let (start_us, end_us) = (point.start_us, point.end_us);
                    let own = Burst {
                        start_us,
                        end_us,
                        bytes: flow.bytes,
                        ns: flow.ns,
                        has_faltered: false,
                    };
                    join(points.entry(phase).or_default(), own, |last| last.start_us == start_us);
                }
            }
        }
        let name = |phase: Option<u32>| Some(record.phases[phase? as usize].clone());
        let points = points.into_iter().map(|(phase, all)| (name(phase), all)).collect();
        *self = Self { bytes, resolution_us: record.header.resolution_us, points };
    }

    /// That of a phase, or of the whole if that has more: each checkpoint may be a phase of its own.
    pub fn rhythm(&self) -> Option<Rhythm> {
        let of_phases = self.points.keys().rev().filter_map(|phase| self.rhythm_of(phase));
        of_phases.reduce(|best, it| if it.share > 1.01 * best.share { it } else { best })
    }

    fn rhythm_of(&self, phase: &Option<String>) -> Option<Rhythm> {
        let points = self.points.get(phase)?;
        // A log's trickle must not join the bursts, nor must one great write hide them.
        let mut sizes: Vec<_> = points.iter().map(|point| point.bytes).collect();
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        let floor = sizes.get(LEAST_BURSTS - 1)? / 4;
        let busy: Vec<_> = points.iter().filter(|point| point.bytes > floor).collect();
        // A burst may falter, but for far less than the time between two.
        let mut lulls: Vec<_> = busy.windows(2).map(|it| it[1].start_us - it[0].end_us).collect();
        lulls.sort_unstable_by(|a, b| b.cmp(a));
        let faltering = lulls.get(LEAST_BURSTS - 2)? / 4;
        let mut bursts = Vec::new();
        for &point in busy {
            join(&mut bursts, point, |last| point.start_us - last.end_us <= faltering);
        }
        // A burst's slow moments are part of it.
        for point in points.iter().filter(|point| point.bytes <= floor) {
            let next = bursts.partition_point(|it| it.end_us + faltering < point.start_us);
            if let Some(it) =
                bursts.get_mut(next).filter(|it| it.start_us - faltering <= point.end_us)
            {
                (it.bytes, it.ns) = (it.bytes + point.bytes, it.ns + point.ns);
            }
        }
        let (first, last) = (bursts.first()?, bursts.last()?);
        let pause = |pair: &[Burst]| pair[1].start_us - pair[0].start_us;
        let mut sorted: Vec<_> = bursts.windows(2).map(pause).collect();
        sorted.sort_unstable();
        let usual = *sorted.get(sorted.len() / 2)?;
        // A burst's time is known only to a point.
        let slack = (usual / 5).max(self.resolution_us * 11 / 10);
        // Irregular writes can look steady once the close ones are joined, but then their sizes differ.
        let is_alike = |pair: &&[Burst]| {
            let is_two =
                |one: Burst, other: Burst| one.has_faltered && 4 * one.bytes >= 7 * other.bytes;
            !is_two(pair[0], pair[1]) && !is_two(pair[1], pair[0])
        };
        let pauses = bursts.windows(2).filter(is_alike).map(pause);
        let steady: Vec<_> = pauses.filter(|pause| (pause - usual).abs() <= slack).collect();
        let period = seconds(steady.iter().sum()) / steady.len() as f64;

        let sum = |part: fn(&Burst) -> u64| bursts.iter().map(part).sum::<u64>();
        let (each, inside) =
            (sum(|it| it.bytes) / bursts.len() as u64, sum(|it| it.ns) as f64 / 1e9);
        let lasting = sum(|it| (it.end_us - it.start_us) as u64) as f64 / 1e6;
        let whole = seconds(last.start_us - first.start_us) + period;
        // A long call counts when it ends, so a copy that is busy throughout looks like bursts too.
        let is_busy = (0.7..1.2).contains(&(inside / whole));
        let is_unlikely = chance(&steady, sorted.len(), self.resolution_us) <= MOST_CHANCE
            || self.come_steadily(points, &bursts);
        let is_periodic =
            steady.len() + 1 >= LEAST_BURSTS && 4 * steady.len() >= 3 * sorted.len() && is_unlikely;
        let all_ns = self.points.get(&None)?.iter().map(|it| it.ns as f64).sum::<f64>();
        (is_periodic && each >= LEAST_BYTES && lasting <= 0.7 * whole && !is_busy).then(|| Rhythm {
            bursts: bursts.len(),
            bytes_each: each,
            period_seconds: period,
            share: inside * 1e9 / all_ns.max(1.0),
            phase: phase.clone(),
            window: first.start_us..last.end_us,
        })
    }

    /// A burst that takes most of a point or more tells when it began and ended, by its time in its outer points.
    fn come_steadily(&self, points: &[Burst], bursts: &[Burst]) -> bool {
        let micros = |it: &Burst| ((it.ns / 1000) as Micros).min(it.end_us - it.start_us);
        // The time in a point at a burst's edge, and in a faint one just beyond that.
        let reach = |edge: &Burst, beyond: Option<&Burst>| {
            let is_full = 5 * micros(edge) >= 4 * (edge.end_us - edge.start_us);
            let touches = |it: &&Burst| it.end_us == edge.start_us || it.start_us == edge.end_us;
            micros(edge) + beyond.filter(touches).filter(|_| is_full).map_or(0, micros)
        };
        let began = |burst: &Burst| {
            let at = points.partition_point(|it| it.start_us < burst.start_us);
            points[at].end_us - reach(&points[at], points[..at].last())
        };
        let ended = |burst: &Burst| {
            let at = points.partition_point(|it| it.end_us < burst.end_us).min(points.len() - 1);
            points[at].start_us + reach(&points[at], points.get(at + 1))
        };
        let shortest_us = bursts.iter().map(micros).min().unwrap_or(0);
        let doubt_us = (self.resolution_us - shortest_us).max(self.resolution_us / 4);
        let are_alike =
            bursts.iter().all(|it| it.bytes.abs_diff(bursts[0].bytes) <= bursts[0].bytes / 4);
        let is_steady = |from: &dyn Fn(&Burst) -> Micros| {
            let pauses = bursts.windows(2).map(|it| (began(&it[1]) - from(&it[0])).max(1));
            chance(&Vec::from_iter(pauses), bursts.len() - 1, doubt_us) <= MOST_CHANCE
        };
        // Where storage is fickle, only the computing between two checkpoints is steady.
        are_alike && bursts.len() > LEAST_BURSTS && (is_steady(&began) || is_steady(&ended))
    }
}

/// About how likely it is that of `all` random pauses, so many are as alike as the `steady` ones.
fn chance(steady: &[Micros], all: usize, resolution_us: Micros) -> f64 {
    let (least, most) = steady.iter().fold((Micros::MAX, 0), |(a, b), &it| (a.min(it), b.max(it)));
    let mean = steady.iter().sum::<Micros>() as f64 / steady.len() as f64;
    // A pause that is anything up to twice the mean falls into their range so often. Coarse points
    // hide the shortest pauses, which makes the others more alike.
    let density = 0.5 + resolution_us as f64 / mean;
    let one = (density * (most - least + resolution_us) as f64 / mean).min(1.0);
    let choices = (0..all - steady.len()).map(|at| ((all - at) as f64 / (at + 1) as f64).ln());
    (choices.sum::<f64>() + (steady.len() - 1) as f64 * one.ln()).exp()
}

fn join(all: &mut Vec<Burst>, next: Burst, belongs: impl Fn(&Burst) -> bool) {
    match all.last_mut().filter(|last| belongs(last)) {
        Some(last) => {
            let (bytes, ns) = (last.bytes + next.bytes, last.ns + next.ns);
            let has_faltered = last.has_faltered || next.start_us > last.end_us;
            *last = Burst { start_us: last.start_us, end_us: next.end_us, bytes, ns, has_faltered };
        }
        None => all.push(next),
    }
}
