//! One job ends on every node at once, while a user and an operator ask for their lists.

use std::{thread, time::Duration};

use anyhow::{Result, bail, ensure};
use profiler_records::{counts::Op, record::Summary};
use profiler_site::protocol::JobPage;

use crate::{
    nodes,
    records::{self, Shape, USERS},
    report::{self, Limits, number},
    server::{Server, Site},
    stage, timed,
};

const JOB: usize = USERS;
const RUNNING: Shape = Shape { samples: 10, seconds_each: 1, ranks: 0 };
const ENDED: Shape = Shape { samples: 600, seconds_each: 1, ranks: 32 };
const BETWEEN_LISTS: Duration = Duration::from_millis(500);

pub fn run(site: &Site, count: usize) -> Result<()> {
    let [mut running, ended] = [RUNNING, ENDED]
        .map(|it| records::job(JOB, records::yesterday_us(), &it, |_| records::syncing(10)));
    running.header.running = true;
    // Each node writes its own number of bytes more, so that none can stand in for another.
    let own = |node| {
        let mut record = records::on_node(ended.clone(), node);
        record.use_file("/scratch/log", ("sh", None), &[(Op::Write, 1, node as u64, 1000)]);
        record
    };
    let made = count as u64 * ended.summary().totals.write_bytes + (0..count as u64).sum::<u64>();

    let server = site.serve("")?;
    stage("the running job", || {
        let all = nodes::packed(count, |node| records::on_node(running.clone(), node))?;
        nodes::send(&server, all, 64)?;
        site.settle()
    })?;
    let (all, _) = stage("making its last records", || nodes::packed(count, own))?;
    let sent_kib = all[0].len() as f64 / 1024.0;

    let ((retries, seconds), users, operators) = thread::scope(|scope| {
        let sending = scope.spawn(|| stage("its end", || nodes::send(&server, all, count)));
        let is_over = || sending.is_finished();
        let (users, operators) = thread::scope(|scope| {
            let users = scope.spawn(|| slowest_list(&server, Server::as_user, is_over));
            let operators = slowest_list(&server, Server::as_operator, is_over);
            (users.join().expect("it has told why"), operators)
        });
        anyhow::Ok((sending.join().expect("it has told why")?, users?, operators?))
    })?;
    check(&server, count, made)?;
    let intake_mib = server.peak_mib()?;
    let ((), settled) = stage("its verdict", || site.settle())?;
    check(&server, count, made)?;
    let (_, page) = stage("its page", || server.as_user(&format!("/jobs/{JOB}")))?;

    let measure = format!("Taking in the {} records of a job that ends", number(count as f64));
    report::amount(&measure, seconds, "s", Limits { must: 60.0, aim: 30.0 });
    report::table("A job that ends on every node", "Measure", ["Figure"]);
    for (name, figure) in [
        ("Seconds until every node has its receipt", seconds),
        ("Sends that failed, and were tried again", retries as f64),
        ("A user's slowest list meanwhile, through the proxy's socket, seconds", users),
        ("An operator's slowest list meanwhile, through the nodes' port, seconds", operators),
        ("Further seconds until its verdict and its slow spells are known", settled),
        ("Seconds for its page", page),
        ("The server's MiB at their highest, until the last receipt", intake_mib),
        ("The same, until the end", server.peak_mib()?),
        ("KiB of one record as it is sent", sent_kib),
        ("KiB of one record on the disk, with its load", site.bytes(&[])? / count as f64 / 1024.0),
    ] {
        report::row(name, [number(figure)]);
    }
    Ok(())
}

fn slowest_list(
    server: &Server,
    ask: fn(&Server, &str) -> Result<String>,
    is_over: impl Fn() -> bool,
) -> Result<f64> {
    let mut slowest = 0.0_f64;
    while !is_over() {
        let (page, seconds) = timed(|| ask(server, "/"))?;
        ensure!(page.contains(&format!("{JOB}?record=")), "a list lacks the job");
        slowest = slowest.max(seconds);
        thread::sleep(BETWEEN_LISTS);
    }
    Ok(slowest)
}

fn check(server: &Server, count: usize, made: u64) -> Result<()> {
    let JobPage { jobs, .. } = server.command(&["jobs", "-j", &JOB.to_string()])?;
    let [job] = &jobs[..] else { bail!("the records have become {} jobs", jobs.len()) };
    let Summary { header, totals, .. } = &job.summary;
    let (seen, nodes) = (totals.write_bytes, header.node.name.split(',').count());
    ensure!(seen == made, "the job has {seen} of {made} bytes");
    ensure!(nodes == count, "the job has {nodes} of {count} nodes");
    ensure!(!header.running, "the job has not ended");
    Ok(())
}
