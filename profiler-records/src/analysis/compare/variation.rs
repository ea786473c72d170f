//! How each phase varies over the runs.

use serde::Serialize;

use super::run::Run;
use crate::analysis::figures::Figures;

/// A phase varies if its deviation is this much of the runs' mean time, and of the largest deviation.
const OF_THE_TIME: f64 = 0.01;
const OF_THE_LARGEST: f64 = 0.1;
const MOST_VARIABLE: usize = 3;

#[derive(Serialize)]
pub struct Variation {
    pub phase: String,
    /// In each run that has it.
    pub seconds: Vec<Option<f64>>,
    /// Of those seconds.
    pub length: Spread,
    /// Of its shares of its run's time, bytes read and bytes written.
    pub time: Spread,
    pub reads: Spread,
    pub writes: Spread,
}

#[derive(Clone, Copy, Serialize)]
pub struct Spread {
    pub min: f64,
    pub mean: f64,
    pub max: f64,
    /// The sample's standard deviation.
    pub deviation: f64,
}

impl Spread {
    fn of(values: &[f64]) -> Self {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        let squares = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>();
        let extreme = |pick| values.iter().copied().fold(mean, pick);
        let deviation = (squares / (values.len() as f64 - 1.0).max(1.0)).sqrt();
        Self {
            min: extreme(f64::min as fn(f64, f64) -> f64),
            mean,
            max: extreme(f64::max),
            deviation,
        }
    }
}

/// The runs without a doubt, if there are two of those.
pub fn judged(runs: &[Run]) -> Option<Vec<&Run>> {
    Some(Vec::from_iter(runs.iter().filter(|run| run.doubts.is_empty()))).filter(|it| it.len() > 1)
}

/// The most variable first. The spreads are over the runs that are judged, or else over all.
pub fn of<'a>(phases: impl Iterator<Item = &'a str>, runs: &[Run]) -> Vec<Variation> {
    let judged = judged(runs).unwrap_or_else(|| runs.iter().collect());
    let measures = |it: &Figures| {
        let totals = it.totals();
        [it.seconds, totals.read_bytes as f64, totals.write_bytes as f64]
    };
    let wholes = Vec::from_iter(judged.iter().map(|run| measures(&run.total)));
    let variation = |phase: &str| {
        let own =
            Vec::from_iter(judged.iter().map(|run| run.phase(phase).map_or([0.0; 3], measures)));
        let [time, reads, writes] = [0, 1, 2].map(|at| {
            let shares = own.iter().zip(&wholes).map(|(own, whole)| own[at] / whole[at].max(1e-9));
            Spread::of(&Vec::from_iter(shares))
        });
        Variation {
            phase: phase.into(),
            seconds: runs.iter().map(|run| Some(run.phase(phase)?.seconds)).collect(),
            length: Spread::of(&Vec::from_iter(own.iter().map(|it| it[0]))),
            time,
            reads,
            writes,
        }
    };
    let mut all = Vec::from_iter(phases.map(variation));
    all.sort_by(|a, b| b.length.deviation.total_cmp(&a.length.deviation));
    all
}

pub fn most_variable(all: &[Variation], runs: &[Run]) -> Vec<String> {
    let Some((judged, first)) = judged(runs).zip(all.first()) else { return Vec::new() };
    let mean = Spread::of(&Vec::from_iter(judged.iter().map(|run| run.total.seconds))).mean;
    let least = (OF_THE_TIME * mean).max(OF_THE_LARGEST * first.length.deviation);
    let variable = all.iter().take(MOST_VARIABLE).filter(|it| it.length.deviation > least);
    variable.map(|it| it.phase.clone()).collect()
}
