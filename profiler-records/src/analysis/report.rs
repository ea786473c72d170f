//! The report on a profile. It is made one record at a time, so a thousand nodes need not fit in memory.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{
    family::Family,
    figures::{Figures, combine},
    findings::{self, Clues, Facts, Finding},
    given::{Given, Grants},
    lacks::Lacks,
    lanes::Lanes,
    rows::{Merger, Tables},
    spread::{NodeShare, Spread},
    timeline::Timeline,
    verdict::Verdict,
    wall::Wall,
};
use crate::{
    counts::Work,
    record::{
        Gap, Header, Kind, Loss, Micros, Missing, Mounted, Node, Record, Submission, Tags,
        gpus::GpuUse,
    },
    text::time::seconds,
};

/// What `iolens report --json` prints. Fields may be added, never changed.
#[derive(Debug, Serialize)]
pub struct Report {
    pub kind: Kind,
    pub name: String,
    /// As its scheduler shows it, such as `4711_2`. Otherwise its name.
    pub job_id: String,
    #[serde(flatten)]
    pub submission: Submission,
    pub uid: Option<u32>,
    pub user: String,
    pub command: Vec<String>,
    pub exit_status: Option<i32>,
    pub start_us: Micros,
    pub end_us: Micros,
    pub running: bool,
    /// Whether nothing is known to be missing.
    pub complete: bool,
    /// What is, in sentences.
    pub lacks: Vec<String>,
    pub tags: Tags,
    pub images: BTreeSet<String>,
    pub nodes: Vec<Node>,
    pub filesystems: BTreeSet<Mounted>,
    /// The nodes that a partial profile lacks.
    pub missing: Vec<Missing>,
    pub gaps: Vec<Gap>,
    pub losses: Vec<Loss>,
    pub verdict: Verdict,
    /// The costliest first.
    pub findings: Vec<Finding>,
    pub total: Figures,
    pub given: Given,
    /// In the order of their beginnings, each followed by its parts.
    pub phases: Vec<Phase>,
    #[serde(flatten)]
    pub tables: Tables,
    /// Of the reads and writes whose place is known, the share that went on where the last had ended.
    pub sequential_share: Option<f64>,
    pub timeline: Timeline,
    /// Empty for one node.
    pub spread: Vec<NodeShare>,
    /// Of a whole array or heterogeneous job.
    #[serde(flatten)]
    pub family: Option<Family>,
}

#[derive(Debug, Serialize)]
pub struct Phase {
    /// Empty for the time before the first mark.
    pub name: String,
    /// With its parts.
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Default)]
struct PhaseSums {
    start_us: Option<Micros>,
    /// Without its parts, and with them.
    own: Figures,
    whole: Figures,
}

pub struct Analysis {
    report: Report,
    phases: BTreeMap<String, PhaseSums>,
    lacks: Lacks,
    lanes: Lanes,
    grants: Grants,
    clues: Clues,
    wall: Wall,
    rows: Merger,
    spread: Spread,
}

impl Report {
    pub fn of(record: &Record) -> Self {
        let mut analysis = Analysis::new(&record.header, &[]);
        analysis.add(record);
        analysis.finish(Vec::new())
    }
}

impl Analysis {
    /// For records with these headers, which are still to be added.
    pub fn new(first: &Header, others: &[&Header]) -> Self {
        let headers = || std::iter::once(first).chain(others.iter().copied());
        let mut header = first.clone();
        others.iter().for_each(|other| header.learn_from(other));
        let (user, job_id) = (header.user_name().into(), header.job_id());
        let Header { kind, name, uid, command, exit_status, submission, start_us, end_us, .. } =
            header;
        let report = Report {
            kind,
            name,
            job_id,
            submission,
            uid,
            user,
            command,
            exit_status: headers()
                .filter_map(|it| it.exit_status)
                .find(|&it| it != 0)
                .or(exit_status),
            start_us,
            end_us,
            running: headers().any(|it| it.running),
            complete: true,
            lacks: Vec::new(),
            tags: headers().rev().flat_map(|it| it.tags.clone()).collect(),
            images: BTreeSet::new(),
            nodes: Vec::new(),
            filesystems: BTreeSet::new(),
            missing: Vec::new(),
            losses: Vec::new(),
            gaps: Vec::new(),
            verdict: Verdict::default(),
            findings: Vec::new(),
            total: Figures::default(),
            given: Given::default(),
            phases: Vec::new(),
            tables: Tables::default(),
            sequential_share: None,
            timeline: Timeline::new(start_us, end_us),
            spread: Vec::new(),
            family: None,
        };
        Self {
            report,
            phases: BTreeMap::new(),
            lacks: Lacks::default(),
            lanes: Lanes::new(headers()),
            grants: Grants::default(),
            clues: Clues::default(),
            wall: Wall::new(start_us..end_us),
            rows: Merger::default(),
            spread: Spread::default(),
        }
    }

    pub fn add(&mut self, record: &Record) {
        let report = &mut self.report;
        report.nodes.push(record.header.node.clone());
        let images = record.workloads.iter().map(|workload| &workload.image);
        report.images.extend(images.filter(|image| !image.is_empty()).cloned());
        let identified = record.mounts.iter().filter(|it| !it.filesystem.is_empty());
        report.filesystems.extend(identified.cloned());
        report.gaps.extend(&record.gaps);
        report.losses.extend(&record.losses);
        self.lacks.add(record);
        self.rows.add(record);
        let lines = report.timeline.add(record);
        self.clues.add(record);
        self.wall.add(record);
        self.spread.add(record, &lines);

        let phases = phases_of(record);
        let (mut total, mut wholes) = (Figures::default(), BTreeMap::<_, Figures>::new());
        for (name, (start_us, own)) in record.phases.iter().zip(&phases) {
            total += own;
            let parents = name.match_indices('/').map(|(at, _)| &name[..at]);
            for name in parents.chain([name.as_str()]) {
                *wholes.entry(name).or_default() += own;
                let sums = self.phases.entry(name.into()).or_default();
                sums.start_us = sums.start_us.into_iter().chain(*start_us).min();
            }
            self.phases.entry(name.clone()).or_default().own.add_node(own);
        }
        for (name, whole) in wholes {
            self.phases.entry(name.into()).or_default().whole.add_node(&whole);
        }
        // The kernel's own peak also catches what fell between two readings.
        total.memory_bytes = total.memory_bytes.max(record.summary().totals.peak_memory_bytes);
        total.memory_measure = total.memory_bytes.map(|_| record.header.memory_measure);
        report.total.add_node(&total);
        self.grants.add(&record.header, &total);
        self.lanes.add(record, &phases, &total);
    }

    /// `missing` are the nodes that it should have had too.
    pub fn finish(self, missing: Vec<Missing>) -> Report {
        let Self { mut report, mut phases, lacks, lanes, grants, clues, wall, rows, spread } = self;
        phases.iter_mut().for_each(|(name, sums)| lanes.widen_phase(name, &mut sums.whole));
        lanes.widen_total(&mut report.total);
        let peak_of = |node: &str| spread.memory_of(node).max(lanes.memory_of(node));
        report.given = grants.finish(report.total.cpu_ns, peak_of);
        report.spread = spread.finish();
        report.total.seconds = seconds(report.end_us - report.start_us);
        report.nodes.sort_by(|a, b| a.name.cmp(&b.name));
        report.nodes.dedup_by(|a, b| a.name == b.name);
        report.lacks = lacks.sentences(&missing, report.nodes.len());
        (report.complete, report.missing) = (report.lacks.is_empty(), missing);
        let folders = rows.ungrouped_folders();
        report.tables = rows.finish();
        let mut all = Work::default();
        report.tables.files.iter().for_each(|file| all += &file.work);
        report.sequential_share = all.sequential_share();

        let own = Vec::from_iter(phases.iter().map(|(name, sums)| (name.as_str(), &sums.own)));
        let (wall, total) = (&wall.finish(), &report.total);
        let facts =
            Facts { total, phases: &own, tables: &report.tables, nodes: &report.spread, wall };
        report.findings = findings::find(facts, &folders, &clues);
        report.verdict =
            Verdict::new(wall, total, &report.nodes, &report.findings, report.complete);
        let order = |name: &str| -> Vec<_> {
            let parents = name.match_indices('/').map(|(at, _)| &name[..at]);
            let place = |name: &str| (phases[name].start_us, name.to_owned());
            parents.chain([name]).map(place).collect()
        };
        let phase = |(name, sums): (&String, &PhaseSums)| Phase {
            name: name.clone(),
            figures: sums.whole.clone(),
        };
        report.phases = phases.iter().map(phase).collect();
        report.phases.retain(|it| it.figures.seconds > 0.0 || !it.figures.mounts.is_empty());
        report.phases.sort_by_cached_key(|phase| order(&phase.name));
        report
    }
}

/// For each of the record's phases, when it first began and its figures without its parts.
fn phases_of(record: &Record) -> Vec<(Option<Micros>, Figures)> {
    let mut phases = vec![(None, Figures::default()); record.phases.len()];
    for span in record.spans() {
        let (start_us, figures) = &mut phases[span.phase as usize];
        start_us.get_or_insert(span.start_us);
        figures.seconds += seconds(span.end_us - span.start_us);
        figures.node_seconds = figures.seconds;
    }
    for (key, counters) in &record.totals {
        let mounts = &mut phases[key.phase as usize].1.mounts;
        *mounts.entry(record.mount(key).clone()).or_default().entry(key.op) += counters;
    }
    for point in &record.points {
        for phase in BTreeSet::from_iter(point.usage.iter().map(|usage| usage.phase)) {
            let readings = point.usage.iter().filter(|usage| usage.phase == phase);
            let figures = &mut phases[phase as usize].1;
            figures.gpus += GpuUse::of(readings.clone());
            figures.add_usage(&combine(readings.clone()));
            figures.memory_bytes = figures.memory_bytes.max(record.peak_memory(readings));
        }
    }
    let ceiling = record.memory_ceiling();
    for (_, figures) in &mut phases {
        figures.memory_bytes = figures.memory_bytes.map(|bytes| bytes.min(ceiling));
        figures.memory_measure = figures.memory_bytes.map(|_| record.header.memory_measure);
    }
    phases
}
