//! Whose I/O is watched.

use crate::harness::{Cgroup, Daemon, DaemonOptions, Mount};

#[test]
#[ignore = "needs root: cargo xtask test"]
fn io_outside_the_cgroup_flag_is_not_counted() {
    let (parent, mount) = (Cgroup::new(), Mount::tmpfs());
    // One name is a prefix of the other, which does not put it inside.
    let (inside, outside) = (parent.child("job"), parent.child("job2"));
    let daemon = Daemon::watching(&inside);
    let made_later = inside.child("later");

    outside.run(&mount, "printf 1 >file");
    parent.run(&mount, "printf 12 >file");
    inside.run(&mount, "printf 1234 >file");
    made_later.run(&mount, "printf 12345678 >file");

    let metrics = daemon.settles_at((2, 4 + 8), |metrics| metrics.writes().calls_and_bytes());
    assert_eq!(metrics.values("cgroup"), [inside.path.clone(), made_later.path.clone()].into());
}

mod on_v1 {
    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn io_outside_the_cgroup_flag_is_not_counted() {
        super::io_outside_the_cgroup_flag_is_not_counted();
    }
}

mod on_guests {
    use super::*;

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn without_the_cgroup_flag_the_whole_node_is_watched() {
        let (cgroup, mount) = (Cgroup::new(), Mount::tmpfs());
        let daemon = DaemonOptions::whole_node().flag("--attach", "auto").start();

        cgroup.run(&mount, "printf 123 >file");
        std::fs::write(mount.join("file"), "from the root cgroup").unwrap();

        let metrics = daemon.settles_at([(1, 3), (1, 20)], |metrics| {
            [metrics.of(&cgroup), metrics.with("cgroup", "/")]
                .map(|own| own.on(&mount).writes().calls_and_bytes())
        });
        assert!(metrics.with("mode", "fentry").count("iolens_hook_attached") > 0);
        for pseudo in ["proc", "sysfs", "cgroup2", "devtmpfs", "pipefs", "sockfs"] {
            assert!(!metrics.values("fstype").contains(pseudo), "{pseudo} is counted");
        }
    }
}
