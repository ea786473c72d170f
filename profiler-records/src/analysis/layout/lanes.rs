//! Nodes or ranks over time, each in a lane of its own.

use std::cmp::Reverse;

use serde_json::{Value, json};

use super::{
    charts::{Unit, rounded},
    time,
};
use crate::{
    analysis::document::{Body, Section, sparkline},
    record::Micros,
    text::{
        table::{Align, Table},
        terminal::inert,
    },
};

/// The slowest are shown by name, and keep all their steps.
const NAMED: usize = 8;
/// If there are no more, all are.
const FEW: usize = 12;
/// On a page, the others' steps are joined until they are about this many.
const MOST_CELLS: usize = 100_000;
const SKETCH_STEPS: usize = 60;

pub struct Lane {
    pub name: String,
    pub io_ns: u64,
    /// From the report's start.
    pub start_us: Micros,
    pub step_us: Micros,
    /// For each step, the seconds in I/O and the bytes of a second.
    pub rates: [Vec<f64>; 2],
}

/// The lanes are in the order of their names. `what` is what each is of.
pub fn section(title: &'static str, what: &str, lanes: &[Lane], length_us: Micros) -> Section {
    let mut slowest = Vec::from_iter(0..lanes.len());
    slowest.sort_by_key(|&at| Reverse(lanes[at].io_ns));
    let median_ns = slowest.get(lanes.len() / 2).map_or(0, |&at| lanes[at].io_ns);
    slowest.truncate(if lanes.len() > FEW { NAMED } else { FEW });

    let lines = Vec::from_iter(slowest.iter().map(|&at| lanes[at].sketched(length_us)));
    let peak = lines.iter().flatten().flatten().copied().fold(f64::MIN_POSITIVE, f64::max);
    let mut sketch =
        Table::new([(what, Align::Left), ("In I/O", Align::Right), ("Start to end", Align::Left)]);
    for (&at, line) in slowest.iter().zip(&lines) {
        sketch.push([lanes[at].name.clone(), time(lanes[at].io_ns), sparkline(line, peak)]);
    }

    let cells = lanes.iter().map(|lane| lane.rates[0].len()).sum::<usize>();
    let lane = |(at, lane): (usize, &Lane)| {
        let joined = if slowest.contains(&at) { 1 } else { cells.div_ceil(MOST_CELLS).max(1) };
        let mean = |steps: &[f64]| rounded(steps.iter().sum::<f64>() / joined as f64);
        // A difference of a hundredth of the time is not worth a look.
        let excess_ns = lane.io_ns.saturating_sub(median_ns);
        json!({
            "name": inert(&lane.name),
            "figure": time(lane.io_ns),
            "isSlow": excess_ns >= median_ns && excess_ns / 10 > length_us as u64,
            "start": lane.start_us,
            "step": lane.step_us * joined as Micros,
            "rates": lane.rates.each_ref().map(|it| Vec::from_iter(it.chunks(joined).map(mean))),
        })
    };
    let measures = [("Time in I/O", Unit::Load), ("Bytes", Unit::Bandwidth)];
    let all = Vec::from_iter(lanes.iter().enumerate().map(lane));
    let data = match lanes.len() {
        0 => Value::Null,
        _ => json!({"lanes": {"measures": measures, "named": slowest, "all": all}}),
    };
    let note = format!(
        "The slowest come first. Of the {} listed, the median spent {} in I/O.",
        lanes.len(),
        time(median_ns)
    );
    Section { title, note, body: Body::Charts { data, sketch } }
}

impl Lane {
    /// Its time in I/O, at its highest in each of the sketch's steps.
    fn sketched(&self, length_us: Micros) -> Vec<Option<f64>> {
        let step_us = length_us / SKETCH_STEPS as Micros + 1;
        let mut line = vec![Some(0.0_f64); SKETCH_STEPS];
        for (at, &rate) in (0..).zip(&self.rates[0]) {
            let from_us = self.start_us + at * self.step_us;
            let [first, last] = [from_us, from_us + self.step_us - 1]
                .map(|it| (it.clamp(0, length_us) / step_us) as usize);
            line[first..=last].iter_mut().flatten().for_each(|it| *it = it.max(rate));
        }
        line
    }
}
