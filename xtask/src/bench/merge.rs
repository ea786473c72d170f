//! The time and memory that it takes to merge, report on and export 100 and 1,000 synthetic nodes.

use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use super::report::{self, Limits, number};
use crate::host::{self, Run};

const NODES: [u64; 2] = [100, 1000];
const STEPS: [(&str, &str); 3] = [
    ("Merging", "collect --from nodes --job 1 -o job.iolens"),
    ("The report", "report job.iolens -o report.json"),
    ("The Parquet export", "export job.iolens -o job.parquet"),
];

/// Makes the tests' profile a job's, with its points ten times over.
const MODEL: &str = "
    CREATE TEMP TABLE span AS SELECT end_us - start_us AS us FROM records;
    INSERT INTO points SELECT record, start_us + value * us, end_us + value * us, flows, usage,
        node_used_bytes, node_cached_bytes, node_swapped_bytes FROM points, span, generate_series(1, 9);
    UPDATE records SET kind = 'job', name = '1', end_us = start_us + 10 * (end_us - start_us);
";

pub fn run(iolens: &Path) -> Result<()> {
    let [few, many] = NODES.map(|nodes| measure(iolens, nodes));
    let (few, many) = (few?, many?);
    let columns = ["100: seconds", "100: MiB", "1,000: seconds", "1,000: MiB"];
    report::table("Synthetic nodes", "Step", columns);
    for ((name, _), (few, many)) in STEPS.iter().zip(few.iter().zip(&many)) {
        report::row(name, [few[0], few[1], many[0], many[1]].map(number));
    }
    let sums = |all: &[[f64; 2]]| {
        [all.iter().map(|it| it[0]).sum(), all.iter().map(|it| it[1]).fold(0.0, f64::max)]
    };
    for (column, (what, unit)) in [("Time", "s"), ("Memory", "MiB")].into_iter().enumerate() {
        let measure =
            format!("{what} to merge, report and export 1,000 synthetic nodes, against 100");
        report::ratio(
            &measure,
            [sums(&many)[column], sums(&few)[column]],
            unit,
            Limits { must: 12.0, aim: 10.0 },
        );
    }
    Ok(())
}

/// Each step's seconds and its highest resident MiB.
fn measure(iolens: &Path, nodes: u64) -> Result<Vec<[f64; 2]>> {
    let folder = TempDir::with_prefix("iolens-bench-")?;
    let inside = |name| folder.path().join(name);
    fs::copy(host::checkout().join("profiler-records/tests/version-1.iolens"), inside("model"))?;
    fs::create_dir(inside("nodes"))?;
    let mut script = MODEL.to_owned();
    for node in 0..nodes {
        writeln!(
            script,
            "UPDATE records SET id = '{node}', node = 'synthetic{node}'; VACUUM INTO 'nodes/{node}.iolens';"
        )?;
    }
    fs::write(inside("script"), script + "SELECT write_bytes FROM records;")?;
    let each = host::command("sqlite3")
        .args(["-bail", "model", ".read script"])
        .current_dir(&folder)
        .read()?;

    let step = |(_, words): &(&str, &str)| {
        let start = Instant::now();
        let mut timed = host::command("time");
        timed
            .args(["--format=%M", "--output=kib"])
            .arg(iolens)
            .args(words.split(' '))
            .current_dir(&folder)
            .run()?;
        Ok([
            start.elapsed().as_secs_f64(),
            fs::read_to_string(inside("kib"))?.trim().parse::<f64>()? / 1024.0,
        ])
    };
    let figures = STEPS.iter().map(step).collect::<Result<_>>()?;
    let report: Value = serde_json::from_slice(&fs::read(inside("report.json"))?)?;
    let (seen, made) = (&report["total"]["write_bytes"], nodes * each.trim().parse::<u64>()?);
    ensure!(*seen == made, "the report has {seen} of {made} bytes");
    Ok(figures)
}
