//! One of the runs, as a comparison keeps it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{
    analysis::{
        figures::Figures,
        findings::Finding,
        report::{Phase, Report},
        rows::{File, Merged},
    },
    record::{Node, usage::sum},
    text::format::{bytes, count},
};

#[derive(Serialize)]
pub struct Run {
    /// As it was named on the command line.
    pub label: String,
    pub complete: bool,
    pub lacks: Vec<String>,
    pub running: bool,
    pub exit_status: Option<i32>,
    /// Why its figures may be of less than the whole work. Each can follow its label in a sentence.
    pub doubts: Vec<String>,
    pub metadata: BTreeMap<String, String>,
    pub total: Figures,
    pub phases: Vec<Phase>,
    pub findings: Vec<Finding>,
    /// How many different paths it used.
    pub files: Option<u64>,
    pub files_are_estimated: bool,
    #[serde(skip)]
    pub(super) listed_files: Vec<Merged<File>>,
    /// Those that it has, and those that it is known to lack.
    #[serde(skip)]
    pub(super) nodes: [usize; 2],
    /// Each phase's place in the list.
    #[serde(skip)]
    places: BTreeMap<String, usize>,
}

impl Run {
    pub fn new(label: String, report: Report) -> Self {
        let joined = |values: BTreeSet<String>| Vec::from_iter(values).join(", ");
        let nodes = |text: fn(&Node) -> String| joined(report.nodes.iter().map(text).collect());
        let mounts = report.total.mounts.keys().filter(|mount| !mount.fstype.is_empty());
        let limit = report.total.memory_limit_bytes;
        let facts = [
            ("command", report.command.join(" ")),
            ("exit_status", report.exit_status.map(|it| it.to_string()).unwrap_or_default()),
            ("user", report.user.clone()),
            ("nodes", report.nodes.len().to_string()),
            ("missing_nodes", report.missing.len().to_string()),
            ("gaps", report.gaps.len().to_string()),
            ("cluster", nodes(|node| node.cluster.clone())),
            ("hosts", nodes(|node| node.name.clone())),
            ("kernel", nodes(|node| node.kernel.clone())),
            ("cpu", nodes(|node| format!("{} x {}", node.cpus, node.cpu))),
            ("memory", nodes(|node| bytes(node.memory_bytes as f64))),
            ("memory_measure", report.total.memory_measure.map_or("", |it| it.name()).into()),
            ("cpus_given", report.given.cpus.map(count).unwrap_or_default()),
            ("memory_limit", limit.map(|it| bytes(it as f64)).unwrap_or_default()),
            ("version", nodes(|node| node.version.clone())),
            ("attach", nodes(|node| node.attach.clone())),
            ("images", joined(report.images.clone())),
            ("mounts", joined(mounts.map(|it| format!("{} ({})", it.path, it.fstype)).collect())),
        ];
        let tags = report.tags.into_iter().map(|(key, value)| (format!("tag:{key}"), value));
        let metadata =
            facts.into_iter().map(|(key, value)| (key.into(), value)).chain(tags).collect();
        let Report {
            complete, lacks, running, exit_status, total, phases, findings, tables, ..
        } = report;
        let counts = Vec::from_iter(tables.folders.iter().map(|it| it.own.files));
        Self {
            label,
            complete,
            lacks,
            running,
            exit_status,
            doubts: Vec::new(),
            metadata,
            total,
            places: phases.iter().map(|it| it.name.clone()).zip(0..).collect(),
            phases,
            findings,
            files: counts.iter().copied().fold(None, sum).filter(|_| !counts.contains(&None)),
            files_are_estimated: tables.folders.iter().any(|it| it.own.files_are_estimated),
            listed_files: tables.files.into_iter().filter(|it| !it.is_rest).collect(),
            nodes: [report.nodes.len(), report.missing.len()],
        }
    }

    pub(super) fn fact(&self, key: &str) -> &str {
        self.metadata.get(key).filter(|value| !value.is_empty()).map_or("-", |value| value)
    }

    pub(super) fn phase(&self, name: &str) -> Option<&Figures> {
        self.places.get(name).map(|&at| &self.phases[at].figures)
    }
}
