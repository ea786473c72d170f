//! A user's list and a job's page among few jobs and among a hundred times as many; and a day's rankings and data set.

use anyhow::{Result, ensure};
use profiler_records::{record::Micros, stats::Stats, text::time::utc_date};
use profiler_site::store::DAY_US;

use crate::{
    NODES,
    copies::{Copies, NEW_ID},
    in_turn, nodes,
    records::{self, Shape, USERS},
    report::{self, Limits, number},
    server::{Server, Site},
    stage,
};

pub const FEW: usize = 10_000;
const TIMES: usize = 100;
/// With the first jobs and so many copies of each, a day is full.
const COPIES_IN_A_DAY: usize = 10;
const SHAPE: Shape = Shape { samples: 60, seconds_each: 10, ranks: 4 };
const TWICE: Limits = Limits { must: 2.0, aim: 1.2 };

pub fn run(small: &Site, few: usize) -> Result<()> {
    let day_us = records::yesterday_us();
    let job = |at| {
        let start_us = day_us + (DAY_US - DAY_US / 24) / few as Micros * at as Micros;
        records::on_node(
            records::job(1 + at, start_us, &SHAPE, |_| records::syncing(10)),
            at % NODES,
        )
    };
    let (all, _) = stage("making the first jobs", || nodes::packed(few, job))?;
    let ((), intake) = stage("taking them in", || {
        let server = small.serve("")?;
        nodes::send(&server, all, 64)?;
        small.settle()
    })?;
    let (large, _) = stage("copying them", || fill(small, few))?;

    let both = [small.serve("")?, large.serve("")?];
    let [few_text, many_text] = [few, few * TIMES].map(|it| number(it as f64));
    let columns = [&few_text, &many_text].map(|it| format!("Among {it} jobs"));
    report::table("The site's jobs", "Measure", columns.iter().map(String::as_str));
    let row = |name: &str, figures: [f64; 2]| report::row(name, figures.map(number));

    let own = few / 2 / USERS * USERS;
    let (page, by_id) = (format!("/jobs/{own}"), format!("/?q={own}"));
    for (name, route, expected, is_target) in [
        ("A user's list", "/", "?record=", true),
        ("One job's page", &page, "part-0.h5", true),
        ("A user's search for an id", &by_id, &format!("{own}?record="), false),
        ("A user's list by bytes written", "/?sort=written", "?record=", false),
        ("A user's search for a word that no job has", "/?q=nothing", "nothing", false),
    ] {
        let ask = |server: &Server| {
            ensure!(server.as_user(route)?.contains(expected), "{route} lacks {expected}");
            Ok(())
        };
        let [among_few, among_many] = in_turn(41, &both, ask)?.map(|it| 1000.0 * it);
        row(&format!("{name}, ms"), [among_few, among_many]);
        if is_target {
            let measure = format!("{name} among {many_text} jobs, against {few_text}");
            report::ratio(&measure, [among_many, among_few], "ms", TWICE);
        }
    }
    for (name, route) in [("list", "/"), ("list by bytes written", "/?sort=written")] {
        let seconds = in_turn(5, &both, |it| it.as_operator(route).map(drop))?;
        row(&format!("An operator's {name}, ms"), seconds.map(|it| 1000.0 * it));
    }

    let [since, until] = [day_us, day_us + DAY_US].map(utc_date);
    let in_the_day = [few, few * COPIES_IN_A_DAY];
    let rank = |&(server, jobs): &(&Server, usize)| {
        let stats: Stats =
            server.command(&["stats", "--by", "user", "-S", &since, "-E", &until])?;
        ensure!(stats.jobs == jobs as u64, "the ranking has {} of {jobs} jobs", stats.jobs);
        Ok(())
    };
    row("Jobs in the last day", in_the_day.map(|it| it as f64));
    let seconds = in_turn(5, &[0, 1].map(|at| (&both[at], in_the_day[at])), rank)?;
    row("`iolens stats --by user` for that day, ms", seconds.map(|it| 1000.0 * it));
    let peaks = [both[0].peak_mib()?, both[1].peak_mib()?];
    row("The server's MiB at their highest, over all of the above", peaks);
    let measure = format!("The server's memory with {many_text} jobs");
    report::amount(&measure, peaks[1], "MiB", Limits { must: 512.0, aim: 128.0 });
    drop(both);

    let files = [parquet(small, &since)?, parquet(&large, &since)?];
    for (at, name) in
        ["Seconds to write that day's Parquet file", "Its MiB", "The server's MiB for that"]
            .iter()
            .enumerate()
    {
        row(name, files.map(|it| it[at]));
    }
    let [all, load, bodies] = [&[][..], &["load"], &["bodies"]].map(|it| small.bytes(it));
    let [all, load, bodies] = [all?, load?, bodies?].map(|it| number(it / few as f64));
    println!(
        "\nThe first {few_text} jobs were taken in and judged in {} s. Each takes {all} bytes on the disk, \
        of which {bodies} are its record as it was sent and {load} its load.",
        number(intake)
    );
    Ok(())
}

/// The copies have no bodies and no beats, which only a job's own page reads.
fn fill(small: &Site, few: usize) -> Result<Site> {
    let copies = Copies::begin(small, "large", TIMES - 1)?;
    let [job, record] = ["job", "record"].map(|it| format!("{it} + n * {few}"));
    let (job, record) = (("job", &*job), ("record", &*record));
    let name = format!("CAST(name + n * {few} AS TEXT)");
    let [start, last, end, hour] = ["start_us", "last_us", "end_us", "hour_us"]
        .map(|it| format!("{it} - n / {COPIES_IN_A_DAY} * {DAY_US}"));
    let (start, summary) = (("start_us", &*start), format!("json_set(summary, '$.name', {name})"));
    let name = ("name", &*name);
    copies.add("jobs", "TRUE", &[job, name, start, ("last_us", &last), ("summary", &summary)])?;
    copies.add("names", "TRUE", &[job, name])?;
    copies.add("costs", "TRUE", &[job, start, ("end_us", &end)])?;
    copies.add("records", "TRUE", &[record, job, ("id", NEW_ID)])?;
    copies.add("bodies", "TRUE", &[record, ("body", "x''")])?;
    copies.add("load", "TRUE", &[record, start, ("hour_us", &hour), ("beats", "x''")])?;
    copies.finish()
}

/// Its seconds and MiB, and the server's MiB.
fn parquet(site: &Site, date: &str) -> Result<[f64; 3]> {
    let folder = site.folder.join("dataset");
    let server = site.serve(&format!("dataset.folder = '{}'", folder.display()))?;
    let ((), seconds) = stage("the data set", || {
        site.wait_for_none("SELECT 1 FROM days WHERE written <> revision")
    })?;
    let bytes = folder.join(format!("costs/date={date}/costs.parquet")).metadata()?.len();
    Ok([seconds, bytes as f64 / f64::from(1 << 20), server.peak_mib()?])
}
