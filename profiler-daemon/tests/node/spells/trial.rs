//! Plays each scene several times, and keeps the records with the part that each played.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{env, fs, thread};

use profiler_records::{
    blame::trial,
    profile::listing::Listing,
    record::{Micros, Record, micros},
    store::NewFile,
    text::time::local_time,
};

use super::{cast, stage::Stage};
use crate::harness::{Cgroup, Child, Job, Mount, Run, command, in_guest};

const CALM: Duration = Duration::from_secs(10);
const SPELL: Duration = Duration::from_secs(12);
const AFTER: Duration = Duration::from_secs(2);
/// A run in which the victim's own stopwatch shows less has staged no spell, and is played again.
const LEAST_SLOWDOWN: f64 = 3.0;
const ATTEMPTS: u32 = 3;

/// A workload that is at work. The process goes before its cgroup.
struct Actor {
    _child: Child,
    _cgroup: (Option<Job>, Option<Cgroup>),
}

struct Play<'a> {
    stage: &'a Stage,
    number: u32,
    /// The node, the name and the part of each workload.
    parts: Vec<(usize, String, &'static str)>,
}

impl Play<'_> {
    fn start(
        &mut self,
        node: usize,
        part: &'static str,
        is_service: bool,
        work: impl FnOnce(&Path),
    ) -> Actor {
        let (own, id) = (self.stage.node(node), 10 * self.number + self.parts.len() as u32);
        let folder = own.point.join(format!("run{}/{id}", self.number));
        fs::create_dir_all(&folder).unwrap();
        let name = if is_service { format!("backup{id}.service") } else { id.to_string() };
        let cgroup = match is_service {
            true => (None, Some(own.top.child(&name))),
            false => (Some(Job::new(&own.top, id, 0)), None),
        };
        self.parts.push((node, name, part));
        let inner = cgroup.0.as_ref().map(|it| &it.step).or(cgroup.1.as_ref()).unwrap();
        Actor { _child: inner.start(|| work(&folder)), _cgroup: cgroup }
    }
}

/// The mean time of the victim's calls in the spell, against their median before it.
fn slowdown(stopwatch: &Path, [start_us, end_us]: [Micros; 2]) -> f64 {
    let log = fs::read_to_string(stopwatch).unwrap();
    let calls = log
        .lines()
        .filter_map(|it| it.split_once(' '))
        .map(|it| (it.0.parse::<Micros>().unwrap(), it.1.parse::<f64>().unwrap()));
    let (mut before, during): (Vec<_>, Vec<_>) =
        calls.filter(|it| it.0 - (it.1 as Micros) < end_us).partition(|it| it.0 < start_us);
    before.sort_by(|a, b| a.1.total_cmp(&b.1));
    during.iter().map(|it| it.1).sum::<f64>()
        / during.len().max(1) as f64
        / before.get(before.len() / 2).map_or(f64::MAX, |it| it.1)
}

/// Returns its records, and whether it staged what it was meant to.
fn play(stage: &Stage, scene: &str, number: u32, variant: u32) -> (Vec<Record>, bool) {
    let (mut run, logs, is_shared) =
        (Play { stage, number, parts: Vec::new() }, Mount::tmpfs(), stage.is_shared());
    let (stopwatch, is_odd) = (logs.join("victim"), variant % 2 == 1);
    // A journal hardly holds up reads from a disk.
    let reads = variant % 3 == 2 && (is_shared || !["metadata", "sync"].contains(&scene));
    let witness = |node: usize, log: PathBuf| {
        move |folder: &Path| match reads {
            true => cast::reader(&stage.node(node).point.join("data"), &log),
            false => cast::syncer(folder, &log),
        }
    };
    let mut actors = vec![run.start(0, "victim", false, witness(0, stopwatch.clone()))];
    actors.extend(
        is_shared.then(|| run.start(2, "witness", false, witness(2, logs.join("witness")))),
    );
    let bystander = |run: &mut Play| {
        run.start(variant as usize / 2, "bystander", false, |it| cast::bystander(it, !is_shared))
    };
    actors.extend((!is_odd).then(|| bystander(&mut run)));
    thread::sleep(CALM);

    let start_us = micros(SystemTime::now());
    // It may also come just when the culprit does.
    actors.extend(is_odd.then(|| bystander(&mut run)));
    let hog =
        |folder: &Path| cast::bandwidth_hog(folder, is_odd, if in_guest() { 16 } else { 1024 });
    let culprits = match scene {
        "bandwidth" => vec![run.start(1, "culprit", false, hog)],
        "metadata" => vec![run.start(1, "culprit", false, cast::metadata_storm)],
        "sync" => vec![run.start(1, "culprit", false, cast::sync_storm)],
        "service" => vec![run.start(1, "culprit", true, hog)],
        "two" => vec![
            run.start(1, "culprit", false, hog),
            run.start(2, "culprit", false, cast::sync_storm),
        ],
        // Of a disk, it is one that is also used by what no daemon watches.
        "server" if !is_shared => {
            let folder = stage.node(0).point.join(format!("run{number}"));
            vec![Actor { _child: Child::start(|| hog(&folder)), _cgroup: (None, None) }]
        }
        _ => Vec::new(),
    };
    let delayed = [("server", 3), ("client", 1)]
        .iter()
        .find(|it| is_shared && it.0 == scene)
        .map_or(0, |it| it.1);
    stage.delay(delayed, 100);
    thread::sleep(SPELL);
    let end_us = micros(SystemTime::now());
    drop(culprits);
    stage.delay(delayed, 0);
    thread::sleep(AFTER);
    drop(actors);
    stage.clear(&format!("run{number}"));

    let slowdown = slowdown(&stopwatch, [start_us, end_us]);
    let is_staged = (scene == "calm") != (slowdown >= LEAST_SLOWDOWN);
    eprintln!(
        "run {number}, {scene}, at {}: the victim's calls took {slowdown:.1} times as long",
        local_time(start_us)
    );
    let record = |(node, name, part): &(usize, String, &str)| {
        let ask = |route: &str| {
            let mut curl = command("curl", &["-sf", "--unix-socket"]);
            curl.arg(stage.node(*node).daemon.socket())
                .arg(format!("http://localhost/api/v1/jobs{route}"))
                .succeeds()
        };
        let listing: Listing = serde_json::from_str(&ask(&format!("?name={name}"))).unwrap();
        let record =
            serde_json::from_str(&ask(&format!("/{}", listing.jobs[0].header.id))).unwrap();
        trial::keep(
            record,
            &trial::Part { run: number, scene, part, time: start_us..end_us, is_staged, slowdown },
        )
    };
    (run.parts.iter().map(record).collect(), is_staged)
}

/// `IOLENS_RUNS` says how often, `IOLENS_SCENES` which, and `IOLENS_RECORDED` where to keep the records.
fn hold(stage: &Stage) {
    let runs = env::var("IOLENS_RUNS").map_or(10, |it| it.parse().unwrap());
    let wanted = env::var("IOLENS_SCENES").unwrap_or(trial::SCENES.join(","));
    fs::write(stage.node(0).point.join("data"), vec![1; cast::DATA_BYTES as usize]).unwrap();
    let (mut records, mut numbers) = (Vec::new(), 1..);
    for variant in 0..runs {
        for scene in wanted.split(',').filter(|&it| it != "client" || stage.is_shared()) {
            (0..ATTEMPTS).any(|_| {
                let (more, is_staged) = play(stage, scene, numbers.next().unwrap(), variant);
                records.extend(more);
                is_staged
            });
        }
        if let Some(path) = env::var_os("IOLENS_RECORDED") {
            let file = NewFile::create(path.as_ref(), 0o644).unwrap();
            records.iter().for_each(|it| file.store.add(it).unwrap());
            file.finish().unwrap();
        }
    }
    let (table, faults) = trial::judge(&records);
    println!("{table}");
    assert_eq!(faults, [""; 0]);
}

mod on_disk {
    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn on_a_shared_disk() {
        super::hold(&super::Stage::disk());
    }
}

mod on_nfs {
    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn on_nfs_with_three_daemons() {
        super::hold(&super::Stage::nfs());
    }
}
