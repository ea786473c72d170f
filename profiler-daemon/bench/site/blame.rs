//! Blame for one hour of a site that has stored few days, and of one that has stored many.

use std::{collections::BTreeSet, ops::Range};

use anyhow::{Result, ensure};
use profiler_records::{
    blame::{
        Blame, hours_around,
        testing::{cached_opens, stream},
    },
    counts::Op,
    record::{Micros, load::HOUR_US, testing::Calls},
    text::time::utc_date,
};

use crate::{
    copies::{Copies, NEW_ID},
    in_turn, nodes,
    records::{self, Shape},
    report::{self, Limits, number},
    server::{Server, Site},
    stage,
};

const DAYS: [usize; 2] = [3, 30];
const JOBS: usize = 100;
/// From 12:00 to 15:00. Blame is asked about the hour in the middle.
const FIRST_HOUR: Micros = 12;
const SHAPE: Shape = Shape { samples: 180, seconds_each: 60, ranks: 0 };
const SLOW_MINUTES: Range<u64> = 80..90;
const CULPRIT: usize = 1;

fn is_victim(job: usize) -> bool {
    job.is_multiple_of(2)
}

/// Two bystanders are busier than the culprit: one in the cache, and one on the storage all the time.
fn calls(job: usize, minute: u64) -> Vec<Calls> {
    let is_slow = SLOW_MINUTES.contains(&minute);
    match job {
        CULPRIT if is_slow => stream(500),
        3 if is_slow => cached_opens(),
        5 => vec![(Op::Read, records::about(800), 1 << 20, records::about(1_000_000))],
        _ if is_victim(job) => records::syncing(if is_slow { 200 } else { 10 }),
        _ => records::usual(),
    }
}

pub fn run(model: &Site, count: usize) -> Result<()> {
    let day_us = records::yesterday_us();
    let first_us = day_us + FIRST_HOUR * HOUR_US;
    let job = |id| records::job(id, first_us, &SHAPE, |minute| calls(id, minute));
    let jobs = Vec::from_iter((1..=JOBS).map(job));
    stage("the last three hours", || {
        let server = model.serve("")?;
        let all = nodes::packed(count, |at| records::on_node(jobs[at % JOBS].clone(), at))?;
        nodes::send(&server, all, 64)?;
        model.settle()
    })?;
    let [few, many] = DAYS.map(|days| stage("earlier days", || fill(model, days, first_us, count)));
    let both = [few?.0.serve("")?, many?.0.serve("")?];

    let [since, until] = [1, 2].map(|it| format!("{}T{}:00", utc_date(day_us), FIRST_HOUR + it));
    let ask = |server: &Server| {
        check(&server.command(&["blame", "--mount", "/scratch", "-S", &since, "-E", &until])?)
    };
    let seconds = in_turn(5, &both, ask)?;
    let ([few, many], nodes) = (DAYS, number(count as f64));
    let measure =
        format!("Blame for an hour of {nodes} nodes with {many} days stored, against {few}");
    report::ratio(&measure, [seconds[1], seconds[0]], "s", Limits { must: 2.0, aim: 1.2 });

    let columns = DAYS.map(|it| format!("{it} days stored"));
    report::table("Blame for one hour", "Measure", columns.iter().map(String::as_str));
    report::row("Seconds", seconds.map(number));
    let peaks = [both[0].peak_mib()?, both[1].peak_mib()?];
    report::row("The server's MiB at their highest", peaks.map(number));
    for table in ["records", "load", "hours"] {
        let query = format!("SELECT count(*) FROM {table}");
        let rows = [both[0].site.figure(&query)?, both[1].site.figure(&query)?];
        report::row(&format!("Rows in `{table}`"), rows.map(number));
    }
    let on_disk = model.bytes(&["load"])? / model.figure("SELECT count(*) FROM load")?;
    let beats = model.figure("SELECT avg(length(beats)) FROM load")?;
    let [on_disk, beats] = [on_disk, beats].map(number);
    println!(
        "\nA node's hour of load takes {on_disk} bytes on the disk, of which {beats} are its 60 beats."
    );
    Ok(())
}

fn check(Blame { suspects, victims, verdict, .. }: &Blame) -> Result<()> {
    let suspects = Vec::from_iter(suspects.iter().map(|it| &*it.who.job_id));
    ensure!(suspects == [CULPRIT.to_string()], "the suspects are {suspects:?}: {verdict}");
    let victims = BTreeSet::from_iter(victims.iter().map(|it| it.who.job_id.clone()));
    let planted = (1..=JOBS).filter(|&it| is_victim(it)).map(|it| it.to_string());
    ensure!(victims == planted.collect(), "the victims are {victims:?}");
    Ok(())
}

/// In each earlier hour every node has another record, whose load is that of the first hour. Only
/// those that blame reads have their summaries and beats, or they would fill the disk.
fn fill(model: &Site, days: usize, first_us: Micros, count: usize) -> Result<Site> {
    let copies = Copies::begin(model, &format!("{days}-days"), 24 * days - 3)?;
    let read = hours_around(&(first_us + HOUR_US..first_us + 2 * HOUR_US));
    let read = Vec::from_iter(read.iter().map(|it| ((first_us - it) / HOUR_US).to_string()));
    let [summary, beats] = [("summary", "'{}'"), ("beats", "x''")]
        .map(|(column, empty)| format!("iif(n IN ({}), {column}, {empty})", read.join(", ")));
    let (job, record) = (format!("job + n * {JOBS}"), format!("record + n * {count}"));
    let (job, record) = (("job", &*job), ("record", &*record));
    let [start, last, hour] =
        ["start_us", "last_us", "hour_us"].map(|it| format!("{it} - n * {HOUR_US}"));
    let (start, hour, first) =
        (("start_us", &*start), ("hour_us", &*hour), format!("hour_us = {first_us}"));
    copies.add("jobs", "TRUE", &[job, start, ("last_us", &last)])?;
    copies.add("records", "TRUE", &[record, job, ("id", NEW_ID), ("summary", &summary)])?;
    copies.add("load", &first, &[record, start, hour, ("beats", &beats)])?;
    copies.add("hours", &first, &[("hour", "NULL"), hour])?;
    copies.finish()
}
