//! The kernel memory of the maps: a formula in the number of possible CPUs, checked against bpftool.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use profiler_common::capacity;
use serde_json::Value;

use super::report::{self, Limits, number};
use super::{PATIENCE, release};
use crate::daemon::Daemon;
use crate::fixtures::Cgroup;
use crate::host::{self, Run};

const CPUS: u32 = 256;
/// QEMU runs a thread for each.
pub const MANY_CPUS: u32 = 64;
const MIB: f64 = (1 << 20) as f64;
/// The formula leaves out each map's header and the rounding to pages.
const TOLERANCE: f64 = 0.005;

/// Prints the formula's figures, and checks it.
pub fn run(iolens: &Path) -> Result<()> {
    let mut maps = maps(iolens)?;
    maps.sort_by_key(|map| map["name"].to_string());
    report::table("Kernel memory at 256 possible CPUs", "Map", ["Entries", "MiB"]);
    let mut all = 0.0;
    for map in &maps {
        let mib = bytes(map, CPUS)? as f64 / MIB;
        all += mib;
        if mib >= 0.1 {
            let name = format!("`{}`", map["name"].as_str().unwrap_or_default());
            report::row(&name, [entries(map, CPUS)? as f64, mib].map(number));
        }
    }
    report::amount(
        "Kernel memory at 256 possible CPUs",
        all,
        "MiB",
        Limits { must: 64.0, aim: 32.0 },
    );
    println!();
    compare(&maps)
}

/// Only checks the formula, where [`MANY_CPUS`] are possible.
pub fn check(iolens: &Path) -> Result<()> {
    ensure!(possible_cpus()? == MANY_CPUS, "the guest does not allow for {MANY_CPUS} CPUs");
    compare(&maps(iolens)?)
}

fn possible_cpus() -> Result<u32> {
    let possible = fs::read_to_string("/sys/devices/system/cpu/possible")?;
    Ok(possible.trim().rsplit('-').next().unwrap_or_default().parse::<u32>()? + 1)
}

fn compare(maps: &[Value]) -> Result<()> {
    let cpus = possible_cpus()?;
    let (mut formula, mut shown) = (0.0, 0.0);
    for map in maps {
        ensure!(
            entries(map, cpus)? == field(map, "max_entries")?,
            "the formula has the wrong entries for {map}"
        );
        formula += bytes(map, cpus)? as f64 / MIB;
        shown += field(map, "bytes_memlock")? as f64 / MIB;
    }
    println!(
        "- With {cpus} possible CPUs on Linux {}, the formula gives {formula:.2} MiB and `bpftool map` {shown:.2} MiB.",
        release()?
    );
    ensure!((formula / shown - 1.0).abs() <= TOLERANCE, "the formula is off");
    Ok(())
}

/// bpftool's account of each map that a daemon or one of its programs holds.
fn maps(iolens: &Path) -> Result<Vec<Value>> {
    let cgroup = Cgroup::new("bench")?;
    let daemon = Daemon::on_tracepoints(iolens, &cgroup, PATIENCE)?;
    let mut ids = BTreeSet::new();
    for descriptor in fs::read_dir(format!("/proc/{}/fdinfo", daemon.process.0.id()))? {
        // A client's socket may have been closed meanwhile.
        for line in fs::read_to_string(descriptor?.path()).unwrap_or_default().lines() {
            match line.split_once(":\t") {
                Some(("map_id", id)) => ids.extend([id.to_owned()]),
                Some(("prog_id", id)) => {
                    let program = show("prog", id)?;
                    ids.extend(
                        program["map_ids"].as_array().into_iter().flatten().map(Value::to_string),
                    );
                }
                _ => {}
            }
        }
    }
    ensure!(!ids.is_empty(), "the daemon holds no maps");
    ids.iter().map(|id| show("map", id)).collect()
}

fn show(kind: &str, id: &str) -> Result<Value> {
    Ok(serde_json::from_str(
        &host::command("bpftool").args(["-j", kind, "show", "id", id]).read()?,
    )?)
}

fn field(map: &Value, name: &str) -> Result<u64> {
    map[name].as_u64().with_context(|| format!("bpftool gave no {name} in {map}"))
}

fn entries(map: &Value, cpus: u32) -> Result<u64> {
    let scaled = capacity::by_cpus(cpus).into_iter().find(|(name, _)| map["name"] == *name);
    scaled.map_or_else(|| field(map, "max_entries"), |(_, entries)| Ok(entries.into()))
}

/// What Linux 6.12 allocates for a map of this shape on a node with `cpus`.
fn bytes(map: &Value, cpus: u32) -> Result<u64> {
    const BUCKET: u64 = 16;
    const ELEMENT_HEADER: u64 = 48;
    let (entries, cpus) = (entries(map, cpus)?, u64::from(cpus));
    let (key, value) = (field(map, "bytes_key")?, field(map, "bytes_value")?);
    let padded = value.next_multiple_of(8);
    let element = ELEMENT_HEADER + key.next_multiple_of(8) + padded;
    let buckets = entries.next_power_of_two() * BUCKET;
    Ok(match map["type"].as_str() {
        Some("array") => entries * padded,
        Some("percpu_array") => entries * padded * cpus,
        // It has a spare element for each CPU.
        Some("hash") => buckets + (entries + cpus) * element,
        Some("lru_hash") => buckets + entries * element,
        Some("stack") => entries * value,
        Some("ringbuf") => entries,
        _ => bail!("the formula does not know the type of {map}"),
    })
}
