//! Real Slurm on two nodes, whose daemons send by munge to a server that a user asks from a shell with no daemon.

mod on_systemd {
    use std::fs;
    use std::os::unix::process::CommandExt;

    use crate::harness::{
        Browser, DaemonOptions, Mount, Report, Run, Server, Slurm, User, only_hooks, public_iolens,
        scratch, wait_for,
    };
    use crate::site::{open_to_all, write};

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_user_finds_an_array_a_two_node_and_a_heterogeneous_job_and_another_user_nothing() {
        let (user, mount, state, public) = (User::ordinary(), Mount::ext4(), scratch(), scratch());
        let (slurm, _second) = (Slurm::cluster(), Slurm::start_node("node02"));
        let server = Server::start(state.path(), "");
        let daemons = ["node01", "node02"].map(|name| {
            let config = format!(
                "producer.name = '{name}'\nsite.url = '{}'\n{}",
                server.url(),
                only_hooks(&["read_write"])
            );
            let options = DaemonOptions::whole_node().config(&config).patient();
            options.flag("--cgroup", &format!("/system.slice/{name}_slurmstepd.scope")).start()
        });
        fs::create_dir_all("/etc/iolens").unwrap();
        fs::write("/etc/iolens/iolens.toml", format!("[site]\nurl = '{}'\n", server.url()))
            .unwrap();
        open_to_all(&mount);
        let client = public_iolens(public.path()).display().to_string();
        let write = |bytes| write(bytes, &mount);
        let submit = |flags: &[&str], script: &str| {
            let flags = [
                &["--parsable", "--output=/dev/null", "--mem=100", "--partition=both"],
                flags,
                &["--wrap", script],
            ];
            user.command("sbatch", &flags.concat()).succeeds().trim().to_owned()
        };

        let array = submit(
            &["-J", "sweep", "--array=1-3"],
            &format!(
                "head -c ${{SLURM_ARRAY_TASK_ID}}001 /dev/zero >{}/$SLURM_JOB_ID",
                mount.display()
            ),
        );
        let mark = format!("{client} mark --socket {}", daemons[0].socket().display());
        let script = format!(
            "{mark} load; srun sh -c '{}'; {mark} solve; srun sh -c '{}'",
            write(100),
            write(4000)
        );
        let wide =
            slurm.run_with(user, &["-J", "wide", "-N2", "--mem=100", "--partition=both"], &script);
        let script = format!(
            "srun --het-group=0 sh -c '{}'; srun --het-group=1 sh -c '{}'",
            write(50),
            write(600)
        );
        let het = submit(
            &["-J", "couple", "-w", "node01", ":", "--mem=100", "--partition=both", "-w", "node02"],
            &script,
        );

        let own = |args: &[&str]| user.command(&client, args);
        let ids = format!("{array},{wide},{het}");
        let mut expected =
            Vec::from_iter((1..=3).map(|task| format!("{array}_{task}|sweep|both|test|finished")));
        expected.push(format!("{wide}|wide|both|test|finished"));
        expected.extend([0, 1].map(|it| format!("{het}+{it}|couple|both|test|finished")));
        wait_for("all jobs have ended", || {
            let flags = [
                "jobs",
                "-nP",
                "-j",
                &ids,
                "--sort=jobid",
                "-o",
                "jobid,jobname,partition,cluster,state",
            ];
            let listed = own(&flags).succeeds();
            (Vec::from_iter(listed.lines()) == expected).then_some(()).ok_or(listed)
        });
        for (name, phase, bytes) in [
            (&*format!("{array}_2"), "*", 2001),
            (&array, "*", 6003),
            ("sweep", "*", 6003),
            ("wide", "*", 8200),
            (&wide, "load", 200),
            (&wide, "solve", 8000),
            (&format!("{wide}.1"), "*", 8000),
            (&het, "*", 650),
            (&format!("{het}+1"), "*", 600),
        ] {
            assert_eq!(
                Report::from(&mut own(&["report", name])).moved(phase, &mount, "write").1,
                bytes,
                "{name} {phase}"
            );
        }

        let other = |args: &[&str]| {
            let mut command = own(args);
            command.uid(user.uid + 1).current_dir("/");
            command
        };
        assert_eq!(other(&["jobs", "-n"]).succeeds(), "");
        assert_eq!(other(&["report", &wide]).output().unwrap().status.code(), Some(1));
        let link = own(&["report", "wide", "--link"]).succeeds();
        let mut browser = Browser::open(own(&["login"]).succeeds().trim());
        browser.eval(&format!(
            "[...document.querySelectorAll('#jobs a')].find(it => it.innerText == '{wide}').click()"
        ));
        browser.settles_at("document.querySelector('h1').innerText", format!("job {wide} (wide)"));
        browser.go(other(&["login"]).succeeds().trim());
        assert_eq!(browser.eval("document.querySelectorAll('#jobs tr').length"), 0);
        browser.go(link.trim());
        assert_eq!(browser.eval("document.querySelector('h1').innerText"), "Not Found");
        fs::remove_file("/etc/iolens/iolens.toml").unwrap();
    }
}
