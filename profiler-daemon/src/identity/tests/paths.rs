//! Names that come from cgroup paths.

use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

use super::*;
use crate::identity::{Rule, cgroups, text};

/// Path shapes from the wild, with invented ids. The other columns are model-labelled.
const TABLE: &str = include_str!("cgroup-paths.tsv");

#[test]
fn every_known_shape_of_path_is_named() {
    for row in TABLE.lines().skip(1) {
        let columns: Vec<_> = row.split('\t').collect();
        let it = host().at_once(task(0, columns[0]));
        let uid = it.uid.map(|uid| uid.to_string()).unwrap_or_default();
        let found = [
            &it.scheduler,
            &it.job_id,
            &it.step,
            &it.runtime,
            &it.container_id,
            &it.pod_uid,
            &it.unit,
            &uid,
        ];
        assert_eq!(found.map(String::as_str), columns[2..], "{row}");
        assert_eq!(!it.container.is_empty(), columns[1] == "container", "{row}");
    }
}

#[test]
fn tasks_roll_up_to_the_innermost_job_or_container() {
    let docker = format!("/docker/{}", "a".repeat(64));
    for own in [format!("{docker}{JOB}/step_0"), format!("{JOB}/step_0/user{docker}")] {
        let it = host().at_once(task(0, &format!("{own}/task_1/x.scope")));
        assert_eq!(
            [&*it.cgroup, &it.job_id, &it.container, &it.unit],
            [&*own, "7", "aaaaaaaaaaaa", ""]
        );
    }
}

#[test]
fn only_root_or_a_scheduler_account_can_name_a_job() {
    let forged = "/user.slice/user-5.slice/user@5.service=5/slurm/uid_9/job_7";
    let it = host().at_once(task(5, forged));
    assert_eq!((&*it.job_id, it.uid), ("", Some(5)));
    let mut trusting = Host::new(Settings { scheduler_uids: vec![5], ..Settings::default() });
    assert_eq!(trusting.at_once(task(9, forged)).job_id, "7");

    let it = host().at_once(task(5, "/slurm/uid_5/job_1/step_0=5/slurm=5/uid_9=5/job_7=5"));
    assert_eq!((&*it.job_id, &*it.step, it.uid), ("1", "0", Some(5)));

    let mut open = task(5, "/open/pbspro=5/7.server=5");
    open.cgroups[0].directories[0].mode = 0o777;
    assert_eq!(host().at_once(open).job_id, "");
}

#[test]
fn a_v1_path_wins_if_it_names_a_job_or_there_is_no_other() {
    for (paths, expected) in [
        (
            ["/a.service", "/slurm/uid_5/job_1", "/slurm/uid_5/job_1/step_0/task_0"],
            "/slurm/uid_5/job_1/step_0",
        ),
        (["/a.service", "/x/y", "/x"], "/a.service"),
        (["/", "/system.slice/a.service", "/x"], "/x"),
    ] {
        let cgroups = (0..).zip(paths).map(|(number, it)| path(number, it)).collect();
        assert_eq!(
            host().at_once(OriginSighting { cgroups, ..Default::default() }).cgroup,
            expected
        );
    }
}

#[test]
fn slurmstepd_waits_for_the_owner_of_its_job() {
    let mut host = host();
    host.write(&format!("cg{JOB}/cgroup.procs"), "");
    let daemon = host.workloads.begin(task(0, &format!("{JOB}/step_0/slurm")));
    assert!(!host.workloads.is_ready(&daemon));
    host.workloads.begin(task(2001, &format!("{JOB}/step_0/user/task_0")));
    assert_eq!(host.workloads.finish(daemon).workload.uid, Some(2001));
}

#[test]
fn a_job_in_which_only_root_has_run_is_ready_once_the_search_has_ended() {
    let (mut host, step) = (host(), format!("{JOB}/step_0/slurm"));
    host.write(&format!("cg{step}/cgroup.procs"), "10\n");
    host.write("proc/10/status", "Uid:\t0\t0\n");
    let it = host.name(task(0, &step)).workload;
    assert_eq!((&*it.job_id, it.uid), ("7", None));
}

#[test]
fn a_job_whose_cgroup_is_gone_is_not_waited_for() {
    // The shorter search takes 300 ms to use up its tries. A busy machine gets further attempts.
    wait_until(|| {
        let (mut host, started) = (host(), Instant::now());
        let it = host.name(task(0, "/slurmstepd.scope/s5K2MRT4W9H7C00/step_0/slurm")).workload;
        assert_eq!((&*it.job_id, it.uid), ("s5K2MRT4W9H7C00", None));
        started.elapsed() < Duration::from_millis(300)
    });
}

#[test]
fn a_sluid_takes_its_number_from_roots_title_and_its_owner_from_its_processes() {
    let (mut host, step) = (host(), "/slurmstepd.scope/s5K2MRT4W9H7C00/step_0/slurm");
    host.write(&format!("cg{step}/cgroup.procs"), "10\n11\n");
    for (pid, uid, job) in [(10, 2001, 666), (11, 0, 123)] {
        host.write(&format!("proc/{pid}/status"), &format!("Uid:\t{uid}\t{uid}\n"));
        host.write(&format!("proc/{pid}/cmdline"), &format!("slurmstepd: [{job}.0]\0"));
    }
    let it = host.name(task(0, step)).workload;
    assert_eq!((&*it.job_id, it.uid), ("123", Some(2001)));
}

#[test]
fn a_site_rule_names_a_job_that_root_made() {
    let rule = Rule::new("sge".into(), r".*/sge/(?<uid>\d+)/(?<job_id>\d+)").unwrap();
    let mut host = Host::new(Settings { rules: vec![rule], ..Settings::default() });
    let it = host.name(task(0, "/sge/0/42/task")).workload;
    assert_eq!([it.cgroup, it.scheduler, it.job_id, it.user], ["/sge/0/42", "sge", "42", "root"]);
    assert_eq!(host.at_once(task(5, "/own=5/sge/0/42")).job_id, "");
}

fn any_path() -> impl Strategy<Value = Vec<Directory>> {
    let rows: Vec<_> =
        TABLE.lines().map(|row| path(0, row.split('\t').next().unwrap()).directories).collect();
    let noise = vec(prop_oneof![0x30..=255_u8, Just(b'\n')], 1..9);
    let noise = noise.prop_map(|name| vec![Directory { name, owner: 0, mode: 0o755 }]);
    vec(prop_oneof![select(rows), noise], 0..4).prop_map(|parts| parts.concat())
}

fn read(directories: Vec<Directory>) -> cgroups::Reading {
    cgroups::read(&[CgroupPath { hierarchy: 0, directories }], &Settings::default())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn nothing_in_a_users_tree_names_a_job_an_owner_or_roots_container(below in any_path()) {
        let it = read([path(0, "/own=5").directories, below].concat());
        prop_assert!(it.job.is_none() && it.uid.is_none() && it.pod_uid.is_empty());
        prop_assert!(it.container.is_none_or(|(_, maker)| maker == 5));
    }

    #[test]
    fn a_job_is_found_under_any_prefix(above in any_path()) {
        let it = read([above, path(0, &format!("{JOB}/step_0/user/task_1")).directories].concat());
        prop_assert!(it.cgroup.path.ends_with("job_7/step_0"));
        prop_assert_eq!(it.job.map(|(job, _)| job.id), Some("7".into()));
    }

    #[test]
    fn long_names_are_cut_yet_stay_apart(start in vec(any::<u8>(), 200..400)) {
        let [a, b] = [b"a", b"b"].map(|end| text::name(&[&start[..], end].concat()));
        prop_assert!(a != b && a.len() <= text::MAX_NAME_BYTES);
    }
}
