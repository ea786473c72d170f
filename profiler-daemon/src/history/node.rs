//! What every record of this daemon has in common.

use std::{
    fs::{self, File},
    io::Read,
};

use nix::unistd::{SysconfVar, sysconf};
use profiler_records::record::{Header, Kind, MemoryMeasure, Micros, Node, Tags};

use super::settings::Settings;
use crate::{gauges, identity, increments::WAIT_NS};

pub struct Template {
    pub node: Node,
    tags: Tags,
    follows_host: bool,
    /// The resolution that a record begins with.
    pub interval_us: Micros,
}

impl Template {
    pub fn new(settings: &Settings) -> Self {
        let cpus = sysconf(SysconfVar::_NPROCESSORS_ONLN).ok().flatten();
        let follows_host = settings.node.is_empty();
        let node = Node {
            name: if follows_host { identity::host_name() } else { settings.node.clone() },
            cluster: settings.cluster.clone(),
            kernel: fs::read_to_string("/proc/sys/kernel/osrelease")
                .unwrap_or_default()
                .trim()
                .into(),
            cpu: cpu_model().unwrap_or_else(|| std::env::consts::ARCH.into()),
            cpus: cpus.map_or(1, |cpus| cpus as u32),
            memory_bytes: gauges::node::total_memory().unwrap_or(0),
            version: env!("CARGO_PKG_VERSION").into(),
            attach: String::new(),
        };
        Self { node, tags: settings.tags.clone(), follows_host, interval_us: 1_000_000 }
    }

    /// Returns whether the node has got another name.
    pub fn follow_host_name(&mut self) -> bool {
        let other = self.follows_host.then(identity::host_name).filter(|it| *it != self.node.name);
        other.map(|it| self.node.name = it).is_some()
    }

    /// Of a record that has just begun, and has no owner yet.
    pub fn header(&self, kind: Kind, name: &str, start_us: Micros) -> Header {
        Header {
            id: format!("{:016x}", getrandom::u64().unwrap_or(start_us as u64)),
            kind,
            name: name.into(),
            uid: None,
            user: String::new(),
            command: Vec::new(),
            exit_status: None,
            start_us,
            end_us: start_us,
            running: true,
            resolution_us: self.interval_us,
            clock_offset_us: 0,
            node: self.node.clone(),
            tags: self.tags.clone(),
            memory_measure: MemoryMeasure::Needed,
            wait_ns: *WAIT_NS,
            submission: Default::default(),
        }
    }
}

/// The first CPU's. arm64 names none.
fn cpu_model() -> Option<String> {
    let mut text = String::new();
    File::open("/proc/cpuinfo").ok()?.take(1024).read_to_string(&mut text).ok()?;
    let line = text.lines().find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().into())
}
