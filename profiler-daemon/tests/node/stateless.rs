//! Nodes as sites really have them: without a disk or a name at first, and with an `ldmsd` of their own.

mod on_host {
    use std::fs;
    use std::net::TcpListener;

    use crate::harness::{
        Cgroup, DaemonOptions, IOLENS, Mount, Run, Server,
        batch::{Batch, write_once},
        command, http, iolens, scratch, wait_for,
    };

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn a_late_host_name_a_replaced_passwd_and_a_read_only_state_folder_cost_no_record_or_name() {
        let (parent, mount, read_only, state) =
            (Cgroup::new(), Mount::tmpfs(), Mount::tmpfs(), scratch());
        command("mount", &["-o", "remount,ro"]).arg(&*read_only).succeeds();
        command("chmod", &["777"]).arg(&*mount).succeeds();
        let server = Server::start(state.path(), "");
        let options = DaemonOptions::watching(&parent).config(&server.node(""));
        let options = options.flag("--state-dir", read_only.join("iolens").to_str().unwrap());
        let passwd = options.folder().join("passwd");
        let unnamed =
            ["--uts", "--mount", "sh", "-c", r#"hostname localhost && exec "$@""#, "sh", IOLENS];
        let daemon = options.start_as(&mut command("unshare", &unnamed));
        let inside = |words: &[&str]| {
            command("nsenter", &["--uts", "--mount", "--target", &daemon.process.pid().to_string()])
                .args(words)
                .succeeds()
        };
        let batch = Batch::new(&parent);
        batch.run(1, 4242, || write_once(&mount, 1));
        server.lists(&["-o", "jobid,node,user"], &["1|localhost|4242"]);

        fs::write(&passwd, "root:x:0:0::/:\nlate:x:4242:4242::/:\n").unwrap();
        inside(&["mount", "--bind", passwd.to_str().unwrap(), "/etc/passwd"]);
        inside(&["hostname", "node17"]);

        let mut id = 1;
        wait_for("a job has both names", || {
            id += 1;
            batch.run(id, 4242, || write_once(&mount, 1));
            let listed = daemon
                .client(&["jobs", "-nP", "-j", &id.to_string(), "-o", "node,user"])
                .succeeds();
            std::thread::sleep(std::time::Duration::from_millis(500));
            (listed == "node17|late\n").then_some(()).ok_or(listed)
        });
        server.lists(&["-j", &id.to_string(), "-o", "node,user"], &["node17|late"]);
        wait_for("the LDMS sets have the name", || {
            let sets = iolens(&["ls", "-h", "127.0.0.1", "-p", &daemon.ldms.port().to_string()])
                .output()
                .unwrap();
            let sets = String::from_utf8(sets.stdout).unwrap();
            sets.starts_with("node17/").then_some(()).ok_or(sets)
        });
    }

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn an_ldms_port_that_is_taken_costs_nothing_else_and_is_opened_once_it_is_free() {
        let (parent, other) = (Cgroup::new(), TcpListener::bind("127.0.0.1:0").unwrap());
        let taken = other.local_addr().unwrap();
        let options = DaemonOptions::watching(&parent).flag("--ldms", &taken.to_string());
        let mut daemon = iolens(&["daemon"]).args(options.flags()).in_background();
        let address = daemon.logged_address("http listening on ");
        daemon.wait_for("the daemon is ready", |_| http::get(address, "/-/ready").ok());
        assert!(daemon.stderr().contains("no LDMS sets are served"));

        drop(other);

        assert_eq!(daemon.logged_address("ldms listening on "), taken);
    }
}
