//! The daemon inside a cgroup namespace, where `/proc` gives other cgroups' paths as `/../..`.

mod on_6_12 {
    use crate::harness::{Cgroup, DaemonOptions, IOLENS, Metrics, Mount, Run, http};

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn cgroups_outside_the_daemons_namespace_have_their_real_paths() {
        let (own, other, mount) = (Cgroup::new(), Cgroup::new(), Mount::tmpfs());
        let options = DaemonOptions::whole_node().patient();
        let mut daemon = own
            .shell(options.folder(), r#"exec unshare --cgroup "$@""#)
            .args([IOLENS, "daemon"])
            .args(options.flags())
            .in_background();
        let address = daemon.logged_address("http listening on ");
        daemon.wait_for("the daemon is ready", |_| http::get(address, "/-/ready").ok());

        own.run(&mount, "printf 123 >file");
        other.run(&mount, "printf 12345 >file");

        let writes = daemon.wait_for("both writes", |_| {
            let writes = Metrics::parse(&http::get(address, "/metrics").ok()?).on(&mount).writes();
            (writes.calls_and_bytes() == (2, 8)).then_some(writes)
        });
        let seen = [&own, &other].map(|cgroup| writes.of(cgroup).calls_and_bytes());
        assert_eq!(seen, [(1, 3), (1, 5)], "{:?}", writes.values("cgroup"));
    }
}
