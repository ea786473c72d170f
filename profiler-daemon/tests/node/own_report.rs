//! `iolens report` with no id.

mod on_host {
    use std::fs;

    use serde_json::json;

    use crate::harness::{
        Cgroup, DaemonOptions, Job, Mount, Report, Run, as_user, public_iolens, scratch,
    };

    const USER: u32 = 42016;

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn it_is_on_the_innermost_run_or_the_job_up_to_now_and_refused_outside() {
        let (parent, mount, folder) = (Cgroup::new(), Mount::tmpfs(), scratch());
        // No tick comes to its aid.
        let daemon =
            DaemonOptions::watching(&parent).by_default().flag("--interval", "60s").start();
        let iolens = public_iolens(folder.path());
        let shell = |cgroup: &Cgroup, script: &str| {
            let line = format!(r#"chmod 777 .; exec {} sh -ec "$script""#, as_user(USER));
            let mut shell = cgroup.shell(&mount, &line);
            shell.env("script", script).env("iolens", &iolens);
            shell.env("IOLENS_SOCKET", daemon.socket());
            shell
        };
        let [job, other] = [71, 72].map(|id| Job::new(&parent, id, USER));
        let script = r#"
            trap '$iolens report -o job.json' EXIT
            $iolens run -- sh -ec 'printf 1 >a
                $iolens run -- sh -ec "printf 22 >b; $iolens report -o inner.json"
                $iolens report -o outer.json'
            printf 4444 >c
        "#;

        shell(&other.step, "printf 88888888 >d").succeeds();
        let mut batch = shell(&job.step, script).env("SLURM_JOB_NUM_NODES", "3").in_background();

        assert!(batch.wait().success(), "{}", batch.stderr());
        assert_eq!(batch.stderr().matches("one of the job's 3 nodes").count(), 1);
        let facts = |name: &str| {
            let report =
                Report(serde_json::from_slice(&fs::read(mount.join(name)).unwrap()).unwrap());
            let written = |file| report.file(&mount.join(file))["write_bytes"].clone();
            let written = ["a", "b", "c", "d"].map(written);
            json!([report.0["kind"], report.0["name"], written])
        };
        assert_eq!(facts("inner.json"), json!(["run", "", [null, 2, null, null]]));
        assert_eq!(facts("outer.json"), json!(["run", "", [1, 2, null, null]]));
        assert_eq!(facts("job.json"), json!(["job", "71", [1, 2, 4, null]]));

        let (_, refusal) = shell(&parent.child("login"), "$iolens report").fails();
        assert!(
            refusal.contains("name a profile file") && refusal.contains("in no job"),
            "{refusal}"
        );
    }
}
