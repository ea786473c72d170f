//! Slow spells and rankings on the server and in a spool, and who may ask.

use std::{
    thread,
    time::{Duration, SystemTime},
};

use profiler_records::{
    blame::testing::{SHARED, Script, hog_victim_and_bystander, stream},
    profile::clock,
    record::{
        Micros, Record,
        load::{HOUR_US, hour_of},
        micros,
        testing::START,
    },
    store::NewFile,
};
use serde_json::Value;

use super::{Site, printed, user};
use crate::{
    pki::TOKEN,
    support::{assert_fails, iolens},
};

/// It ended a moment ago.
fn spell() -> [Record; 3] {
    spell_from(micros(SystemTime::now()) - 130_000_000)
}

/// Its clocks are corrected so that it starts then. The victim is the user's.
fn spell_from(start_us: Micros) -> [Record; 3] {
    let mut all = hog_victim_and_bystander();
    all.iter_mut().for_each(|it| clock::correct(it, START - start_us));
    all[0].header.uid = Some(user());
    all
}

fn json(command: &mut std::process::Command) -> Value {
    serde_json::from_str(&printed(command.arg("--json"))).unwrap()
}

#[track_caller]
fn eventually(part: &str, mut text: impl FnMut() -> String) -> String {
    let found = (0..900)
        .map(|_| text())
        .find(|it| it.contains(part) || (false, thread::sleep(Duration::from_millis(100))).0);
    found.unwrap_or_else(|| panic!("no {part} in {}", text()))
}

#[test]
fn the_server_and_a_spool_give_one_answer_also_with_no_times() {
    let (site, spool, all) = (Site::new("", &[]), tempfile::tempdir().unwrap(), spell());
    for record in &all {
        site.send(record);
        let file =
            NewFile::create(&spool.path().join(format!("{}.iolens", record.header.name)), 0o600)
                .unwrap();
        file.store.add(record).unwrap();
        file.finish().unwrap();
    }
    for words in [&["blame"][..], &["blame", "--mount", "/scratch//2/", "-S", "now-10minutes"]] {
        let [served, spooled] =
            [&mut site.client(words), iolens(words).arg("--from").arg(spool.path())].map(json);
        assert_eq!([&served["suspects"][0]["job_id"], &served["victims"][0]["job_id"]], ["2", "1"]);
        assert_eq!(served["spells"], spooled["spells"]);
    }
    let calm = json(&mut site.client(&["blame", "--mount", "/scratch", "-S", "now-20seconds"]));
    assert_eq!((&calm["slow"], calm["suspects"].as_array().unwrap().len()), (&false.into(), 0));
    assert_fails(
        &site.client(&["blame", "--mount", "/scrach"]).output().unwrap(),
        &["the mounts are /scratch"],
    );

    let words = ["stats", "--by", "USER"];
    let [served, spooled] =
        [&mut site.client(&words), iolens(&words).arg("--from").arg(spool.path())].map(json);
    for stats in [served, spooled] {
        let hog = stats["rows"].as_array().unwrap().iter().find(|it| it["name"] == "hog").unwrap();
        assert_eq!(
            hog["filesystems"][SHARED]["write_bytes"].as_f64().unwrap().round(),
            30.0 * f64::from(500 << 20)
        );
    }
}

#[test]
fn a_spell_is_found_wherever_in_an_hour_a_corrected_clock_puts_it() {
    let earlier_us = hour_of(micros(SystemTime::now())) - 2 * HOUR_US;
    let sites = [10, 40, 59].map(|minute| {
        let site = Site::new("", &[]);
        spell_from(earlier_us + minute * 60_000_000).iter().for_each(|it| drop(site.send(it)));
        site
    });
    for site in sites {
        eventually("slow_filesystem", || site.as_user("/api/v1/list", &[]).1);
        assert_eq!(json(&mut site.client(&["blame"]))["suspects"][0]["job_id"], "2");
    }
}

#[test]
fn a_victim_learns_what_it_cost_and_only_operators_learn_who_it_was() {
    let site = Site::new("", &[]);
    spell().iter().for_each(|it| drop(site.send(it)));
    eventually("slow_filesystem", || site.as_user("/api/v1/list", &[]).1);
    for route in [
        "/jobs/1",
        "/jobs/1/report.json",
        "/api/v1/jobs/1@n1",
        "/rankings?by=user",
        "/api/v1/stats?by=user&all=true",
    ] {
        let (status, body) = site.as_user(route, &[]);
        let tells = ["not this job", "lost_us", "The filesystem was slow", "slow_filesystem"]
            .iter()
            .any(|it| body.contains(it));
        assert!(
            status == 200 && tells && !body.contains("hog") && !body.contains("/scratch/2"),
            "{route}: {body}"
        );
    }
    let bearer = format!("Authorization: Bearer {TOKEN}");
    for route in [
        "/api/v1/blame",
        "/filesystems",
        "/filesystem?name=lustre:scratch",
        "/spell?name=lustre:scratch&hours=1",
    ] {
        let (user, operator) = (site.as_user(route, &[]), site.curl(route, &["-H", &bearer]));
        assert!(
            user.0 == 403 && !user.1.contains("hog") && operator.1.contains("job 2 (hog)"),
            "{route}: {operator:?}"
        );
    }
    let labels = r#"{filesystem="lustre:scratch",mount="/scratch",scope="one_node",link="https://portal.example/iolens/filesystem?name=lustre%3Ascratch"} 28"#;
    eventually(labels, || site.curl("/metrics", &["-H", &bearer]).1);
}

#[test]
fn a_long_job_that_sends_only_its_last_hours_is_whole_on_the_server() {
    let site = Site::new("", &[]);
    let script = Script::new("1", "a", 0).in_steps_of(60).then(7200, &stream(5));
    let mut early = script.record.clone();
    early.header.running = true;
    let whole = script.then(7200, &stream(9)).end();
    let mut late = whole.clone();
    late.load.retain(|it| it.start_us >= START + 2 * HOUR_US);
    [&early, &late, &early].into_iter().for_each(|it| drop(site.send(it)));

    let stored =
        site.curl("/api/v1/jobs/1@a", &["-H", &format!("Authorization: Bearer {TOKEN}")]).1;
    assert_eq!(serde_json::from_str::<Record>(&stored).unwrap().load, whole.load);
}
