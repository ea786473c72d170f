//! The server's own `/metrics`. They tell nothing of any job.

use std::{collections::BTreeMap, fmt::Write, sync::atomic::Ordering};

use anyhow::Result;
use nix::sys::statvfs::statvfs;
use profiler_records::{record::load::HOUR_US, text::terminal::inert};
use serde_json::json;

use crate::{
    intake::Intake,
    protocol::page_of_filesystem,
    state::{Site, now_us},
};

/// Records of running jobs come only every few minutes.
const RECENT_US: i64 = HOUR_US / 4;

pub fn render(site: &Site, intake: &Intake) -> Result<String> {
    let (size, disk) = (site.store.reader()?.size()?, statvfs(site.store.folder())?);
    let (mut out, tally, now_us) = (String::new(), intake.tally(), now_us());
    let mut family = |name: &str, help: &str, samples: &[(&str, u64)]| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        writeln!(out, "# HELP iolens_site_{name} {help}\n# TYPE iolens_site_{name} {kind}")?;
        samples
            .iter()
            .try_for_each(|(labels, value)| writeln!(out, "iolens_site_{name}{labels} {value}"))
    };
    let version = concat!("{version=\"", env!("CARGO_PKG_VERSION"), "\"}");
    family("build_info", "Always 1.", &[(version, 1)])?;
    let outcomes = [
        (r#"{outcome="stored"}"#, tally.stored),
        (r#"{outcome="known"}"#, tally.known),
        (r#"{outcome="refused"}"#, tally.refused),
        (r#"{outcome="deferred"}"#, tally.deferred),
    ];
    family("records_total", "Records that nodes sent.", &outcomes)?;
    let heard = tally.nodes.values().filter(|&&it| now_us - it < HOUR_US).count();
    for (name, help, value) in [
        (
            "storing",
            "0 if the last record could not be stored, else 1.",
            tally.trouble.is_none().into(),
        ),
        ("nodes", "Nodes that sent a record in the last hour.", heard as u64),
        ("jobs", "Jobs and containers in the database.", size.jobs),
        (
            "unjudged_jobs",
            "Jobs whose verdict in the lists is behind their records.",
            size.stale_jobs,
        ),
        ("database_bytes", "The used part of the database.", size.bytes),
        ("database_limit_bytes", "history.max_size.", site.settings.retention.max_bytes),
        (
            "disk_free_bytes",
            "Free room in the state folder.",
            disk.blocks_available() * disk.fragment_size(),
        ),
        (
            "busy_refusals_total",
            "Requests that came too often, or found the server busy.",
            site.refused.load(Ordering::Relaxed),
        ),
    ] {
        family(name, help, &[("", value)])?;
    }
    let spells = recent_spells(site, now_us)?;
    let samples =
        Vec::from_iter(spells.iter().map(|(labels, seconds)| (&**labels, *seconds as u64)));
    family(
        "slow_spell_lost_seconds",
        "What the slow spells of the last 15 minutes have cost.",
        &samples,
    )?;
    Ok(out)
}

/// By their labels.
fn recent_spells(site: &Site, now_us: i64) -> Result<BTreeMap<String, f64>> {
    let mut all = BTreeMap::new();
    for spell in site.store.reader()?.spells(None, &(now_us - RECENT_US..now_us))? {
        let link = format!("{}/{}", site.url, page_of_filesystem(&spell.filesystem));
        // With no control characters left, JSON's strings are Prometheus's.
        let [filesystem, mount, link] =
            [&spell.filesystem, &spell.mount, &link].map(|it| json!(inert(it)));
        let labels = format!(
            "{{filesystem={filesystem},mount={mount},scope={},link={link}}}",
            json!(spell.scope)
        );
        *all.entry(labels).or_default() += spell.lost_seconds;
    }
    Ok(all)
}
