//! Whose names are kept, and what is left when room runs short.

mod on_host {
    use std::fs::{self, File, Permissions};
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;

    use nix::sys::signal::Signal;

    use crate::files::{Node, folder, number, numbers};
    use crate::harness::{
        Job, Metrics, Mount, Report, Run, as_user, become_user, command, wait_for,
    };

    const USERS: [u32; 2] = [42_141, 42_142];

    fn public_mount() -> Mount {
        let mount = Mount::tmpfs();
        fs::set_permissions(&*mount, Permissions::from_mode(0o777)).unwrap();
        mount
    }

    fn tallies(node: &Node) -> u64 {
        node.daemon.metrics().with("table", "tallies").count("iolens_table_entries")
    }

    fn names(report: &Report, path: &Path) -> bool {
        let mut rows = report.rows("files").iter().chain(report.rows("folders"));
        rows.any(|row| Path::new(row["path"].as_str().unwrap()).starts_with(path))
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_storm_that_the_daemon_cannot_follow_keeps_its_folders_sums_and_another_users_names() {
        const FILES: u64 = 60_000;
        let (node, mount) = (Node::new(""), public_mount());
        let [storm, calm] = [1, 2].map(|id| Job::new(&node.cgroup, id, USERS[id as usize - 1]));
        let write = |job: &Job, user, name: &str, files| {
            job.step.does(|| {
                become_user(user);
                fs::create_dir(mount.join(name)).unwrap();
                (0..files)
                    .for_each(|n| fs::write(mount.join(format!("{name}/{n}")), "123").unwrap());
            })
        };

        node.daemon.process.signal(Signal::SIGSTOP);
        write(&storm, USERS[0], "storm", FILES);
        write(&calm, USERS[1], "calm", 100);
        node.daemon.process.signal(Signal::SIGCONT);
        drop((storm, calm));

        let [storm, calm] = [1, 2].map(|id| node.report(id));
        let row = folder(&storm, &mount.join("storm"));
        assert_eq!(numbers(row, ["files", "writes", "write_bytes"]), [FILES, FILES, 3 * FILES]);
        assert_eq!(row["files_are_estimated"], true);
        for n in 0..100 {
            let file = calm.file(&mount.join(format!("calm/{n}")));
            assert!(file["write_bytes"] == 3 && file["may_be_short"] == false, "{file}");
        }
        wait_for("the tallies to be freed", || match tallies(&node) {
            0 => Ok(()),
            left => Err(format!("{left} are in use")),
        });
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn what_root_or_a_set_uid_program_opens_in_a_users_job_has_no_name() {
        let (node, mount) = (Node::new(""), public_mount());
        fs::create_dir(mount.join("secret")).unwrap();
        command("cp", &["/usr/bin/dd"]).arg(&*mount).succeeds();
        fs::set_permissions(mount.join("dd"), Permissions::from_mode(0o4755)).unwrap();
        let (user, dd) = (as_user(USERS[0]), "dd if=/dev/zero count=1 status=none");
        let script = format!("{dd} of=secret/a; {user} ./{dd} of=secret/b; {user} {dd} of=own");

        let report = node.job_of(USERS[0], |step| drop(step.run(&mount, &script)));

        assert_eq!(number(report.file(&mount.join("own")), "write_bytes"), 512);
        assert_eq!(number(report.row("programs", "name", "dd"), "write_bytes"), 3 * 512);
        assert!(!names(&report, &mount.join("secret")));
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_site_can_switch_names_off_and_on_and_keeps_its_programs() {
        let (mut node, mount) = (Node::new("history.file_names = false"), Mount::tmpfs());
        for are_wanted in [false, true] {
            let report = node.job(|step| drop(step.run(&mount, "head -c 70 /dev/zero >file")));
            assert_eq!([Path::new("/"), &mount].map(|it| names(&report, it)), [are_wanted; 2]);
            assert_eq!(number(report.row("programs", "name", "head"), "write_bytes"), 70);
            node.daemon.reload("");
        }
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_workload_in_no_job_takes_no_tallies() {
        let (node, mount) = (Node::new(""), Mount::tmpfs());
        let create = |files| {
            node.cgroup.does(|| {
                (0..files).for_each(|n| drop(File::create(mount.join(format!("{n}"))).unwrap()))
            });
        };
        let created =
            |metrics: &Metrics| metrics.with("op", "create").on(&mount).count("iolens_ops_total");
        // The kernel keeps some until the daemon has seen whose the cgroup is.
        create(1);
        node.daemon.settles_at(1, created);
        let before = tallies(&node);

        create(500);

        node.daemon.settles_at(501, created);
        assert!(tallies(&node) <= before);
    }
}
