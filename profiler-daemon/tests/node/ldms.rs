//! The daemon against real LDMS programs. `cargo xtask test` runs these if it is given a build.

#[path = "../ldms/site.rs"]
mod site;

mod on_ldms {
    use std::collections::BTreeMap;
    use std::fs;
    use std::path::Path;

    use super::site::{Site, program};
    use crate::harness::{Cgroup, DaemonOptions, Mount, Run, become_user, command, scratch};

    const AGGREGATOR: &str = include_str!("../../../deploy/ldms/aggregator.conf");

    fn options(top: &Cgroup, site: &Site, auth: &str) -> DaemonOptions {
        let secret = if auth == "ovis" { &site.secret } else { Path::new("") };
        DaemonOptions::watching(top).config(&format!(
            "munge_socket = {:?}\n[producer]\nname = 'n1'\nauth = '{auth}'\nsecret_file = {secret:?}",
            site.socket
        ))
    }

    /// A job of one step, which writes and ends.
    fn job(scope: &Cgroup, id: u64, mount: &Path, bytes: usize) {
        let job = scope.child(&format!("job_{id}"));
        job.child("step_0").does(|| {
            become_user(2001);
            fs::write(mount.join(id.to_string()), vec![0; bytes]).unwrap();
        });
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn ldms_ls_lists_reads_and_is_pushed_to_with_each_auth_method() {
        let (site, top, mount) = (Site::new("right-secret"), Cgroup::new(), Mount::tmpfs());
        let scope = top.child("slurmstepd.scope");
        for (id, auth) in (7..).zip(["none", "ovis", "munge"]) {
            let daemon = options(&top, &site, auth).start();
            job(&scope, id, &mount, 123_456);
            daemon.settles_at((1, 123_456), |it| it.on(&mount).writes().calls_and_bytes());
            let port = daemon.ldms.port().to_string();
            for (flags, mark) in [("-I", "n1/iolens/"), ("-lv", "iolens_io"), ("-P", "PUSH LAST")] {
                let mut ls =
                    command(program("ldms_ls"), &["-x", "sock", "-h", "127.0.0.1", "-p", &port]);
                let text = ls.args(site.flags(auth)).arg(flags).succeeds();
                let shown = |line: &&str| line.contains("n1/") || line.contains(" write_bytes ");
                let lines: Vec<_> = text.lines().filter(shown).collect();
                println!("$ ldms_ls -a {auth} {flags}\n{}", lines.join("\n"));
                assert!(text.contains(mark), "{text}");
                assert!(flags == "-I" || lines.iter().any(|it| it.ends_with(" 123456 ")), "{text}");
            }
        }
    }

    /// The last `write_bytes` of each job on `mount`.
    fn totals(csv: &str, mount: &Path) -> Option<BTreeMap<u64, u64>> {
        // The last row may be half written.
        let mut rows = csv.rsplit_once('\n')?.0.lines().map(|row| Vec::from_iter(row.split(',')));
        let headings = rows.next()?;
        let [job, point, bytes] = ["job_id", "mount", "write_bytes"]
            .map(|name| headings.iter().position(|it| it.trim_matches('"') == name).unwrap());
        let rows = rows.filter(|row| Path::new(row[point].trim_matches('"')) == mount);
        Some(rows.map(|row| (row[job].parse().unwrap(), row[bytes].parse().unwrap())).collect())
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn aggregator_stores_each_jobs_bytes_in_one_file_across_a_restart() {
        let (site, top, mount) = (Site::new("right-secret"), Cgroup::new(), Mount::tmpfs());
        let (scope, folder) = (top.child("slurmstepd.scope"), scratch());
        let daemon = options(&top, &site, "munge").start();
        let address = daemon.ldms;
        let configuration = AGGREGATOR
            .replace("host=node01 port=9477", &format!("host=127.0.0.1 port={}", address.port()))
            .replace("plugin=munge", &format!("plugin=munge socket={}", site.socket.display()))
            .replace("/var/lib/ldms", folder.path().to_str().unwrap());
        fs::write(folder.path().join("conf"), configuration).unwrap();
        let mut ldmsd =
            command(program("ldmsd"), &["-c", "conf"]).current_dir(&folder).in_background();

        let (store, mut expected) = (folder.path().join("iolens"), BTreeMap::new());
        let mut run_and_find = |jobs: &[(u64, u64)]| {
            jobs.iter().for_each(|&(id, bytes)| job(&scope, id, &mount, bytes as usize));
            expected.extend(jobs.iter().copied());
            ldmsd.wait_for(&format!("{expected:?} in the store"), |_| {
                let csv = fs::read_to_string(store.join("iolens_io")).ok()?;
                totals(&csv, &mount).filter(|stored| *stored == expected)
            })
        };
        // The first shows that the aggregator is connected, so the next begin and end under its eyes.
        run_and_find(&[(101, 1_000_001)]);
        println!("stored: {:?}", run_and_find(&[(102, 2_000_002), (103, 3)]));
        drop(daemon);
        let _daemon = options(&top, &site, "munge").flag("--ldms", &address.to_string()).start();
        println!("stored after the restart: {:?}", run_and_find(&[(104, 4_000_004)]));
        let files: Vec<_> =
            fs::read_dir(store).unwrap().map(|it| it.unwrap().file_name()).collect();
        assert_eq!(Vec::from_iter(files.iter().filter(|it| *it != "iolens_extra")), ["iolens_io"]);
    }
}
