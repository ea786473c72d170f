//! The server's own `/metrics`. They tell nothing of any job.

use std::{fmt::Write, sync::atomic::Ordering};

use anyhow::Result;
use nix::sys::statvfs::statvfs;

use crate::{
    intake::Intake,
    state::{Site, now_us},
};

const HOUR_US: i64 = 3_600_000_000;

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
    Ok(out)
}
