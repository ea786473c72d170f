//! Mounts get the names that the host knows them by.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::sched::{CloneFlags, unshare};

use crate::harness::{
    Cgroup, Daemon, DaemonOptions, Metrics, Mount, Run, command, in_guest, only_hooks,
};

const NONE: Option<&str> = None;

fn tmpfs_at(point: &Path, source: &str) {
    fs::create_dir_all(point).unwrap();
    mount(Some(source), point, Some("tmpfs"), MsFlags::empty(), NONE).unwrap();
}

fn bind(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    mount(Some(from), to, NONE, MsFlags::MS_BIND, NONE).unwrap();
}

/// Gives the calling process a mount namespace whose changes stay in it.
fn own_namespace(propagation: MsFlags) {
    unshare(CloneFlags::CLONE_NEWNS).unwrap();
    mount(NONE, "/", NONE, MsFlags::MS_REC | propagation, NONE).unwrap();
}

fn write(folder: &Path, bytes: usize) {
    fs::write(folder.join("file"), vec![0; bytes]).unwrap();
}

/// Bytes written, by mount, with the test's own folder shortened to `~`.
fn written(metrics: &Metrics, base: &Path) -> BTreeMap<String, u64> {
    let writes = metrics.writes();
    let bytes = |name: &str| writes.with("mount", name).calls_and_bytes().1;
    writes
        .values("mount")
        .iter()
        .map(|name| (name.replace(base.to_str().unwrap(), "~"), bytes(name)))
        .collect()
}

#[track_caller]
fn expect<const N: usize>(daemon: &Daemon, base: &Path, bytes: [(&str, u64); N]) -> Metrics {
    daemon.settles_at(bytes.map(|(name, bytes)| (name.to_owned(), bytes)).into(), |metrics| {
        written(metrics, base)
    })
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn each_mount_is_named_as_the_host_knows_it() {
    let (cgroup, base) = (Cgroup::new(), Mount::tmpfs());
    let [first, second, inside, private] =
        ["first", "second", "inside", "private"].map(|name| base.join(name));
    tmpfs_at(&first, "tmpfs");
    fs::create_dir(first.join("sub")).unwrap();
    bind(&first, &second);
    for point in [&first, &second] {
        mount(NONE, point, NONE, MsFlags::MS_PRIVATE, NONE).unwrap();
        mount(NONE, point, NONE, MsFlags::MS_SHARED, NONE).unwrap();
    }
    let daemon = Daemon::watching(&cgroup);

    cgroup.does(|| {
        write(&first, 1);
        write(&second, 10);
        own_namespace(MsFlags::MS_SLAVE);
        write(&first, 2);
        bind(&second.join("sub"), &inside);
        write(&inside, 20);
        tmpfs_at(&private, "tmpfs");
        write(&private, 100);
    });

    expect(&daemon, &base, [("~/first", 3), ("~/second", 30), ("container:~/private", 100)]);
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn mounts_that_live_for_a_moment_and_reuse_one_id_keep_their_names() {
    let (cgroup, base) = (Cgroup::new(), Mount::tmpfs());
    let daemon = Daemon::watching(&cgroup);

    cgroup.does(|| {
        for round in 0..60 {
            let point = base.join(["a", "b", "c"][round % 3]);
            tmpfs_at(&point, "tmpfs");
            write(&point, 1 + round % 3);
            umount2(&point, MntFlags::MNT_DETACH).unwrap();
            fs::remove_dir(&point).unwrap();
        }
    });

    expect(&daemon, &base, [("~/a", 20), ("~/b", 40), ("~/c", 60)]);
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn filesystems_that_are_bound_at_one_path_in_turn_keep_their_names() {
    let (cgroup, base) = (Cgroup::new(), Mount::tmpfs());
    let daemon = DaemonOptions::watching(&cgroup).config(&only_hooks(&["read_write"])).start();
    let mut expected = BTreeMap::new();

    // The kernel hands the next filesystem the same device number, and often the same address.
    for round in 1..=if in_guest() { 3 } else { 16 } {
        let point = base.join(round.to_string());
        tmpfs_at(&point, "tmpfs");
        mount(NONE, &point, NONE, MsFlags::MS_PRIVATE, NONE).unwrap();
        cgroup.does(|| {
            own_namespace(MsFlags::MS_PRIVATE);
            bind(&point, &base.join("data"));
            write(&base.join("data"), round);
        });
        expected.insert(format!("~/{round}"), round as u64);
        daemon.settles_at(expected.clone(), |metrics| written(metrics, &base));
        umount2(&point, MntFlags::MNT_DETACH).unwrap();
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn a_file_on_a_lazily_unmounted_filesystem_keeps_its_mount() {
    let (cgroup, base) = (Cgroup::new(), Mount::tmpfs());
    let (before, point) = (base.join("before"), base.join("lazy"));
    tmpfs_at(&before, "tmpfs");
    let daemon = Daemon::watching(&cgroup);

    cgroup.does(|| {
        // This one is first written when it is already detached.
        let mut old = File::create(before.join("file")).unwrap();
        umount2(&before, MntFlags::MNT_DETACH).unwrap();
        old.write_all(&[0; 7]).unwrap();

        tmpfs_at(&point, "tmpfs");
        let mut file = File::create(point.join("file")).unwrap();
        file.write_all(&[0; 1]).unwrap();
        umount2(&point, MntFlags::MNT_DETACH).unwrap();
        file.write_all(&[0; 10]).unwrap();
    });

    expect(&daemon, &base, [("~/before", 7), ("~/lazy", 11)]);
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn odd_mount_points_and_sources_give_valid_distinct_labels() {
    let (cgroup, base) = (Cgroup::new(), Mount::tmpfs());
    let odd: [(&[u8], &str); 4] =
        [(b"a b", "-"), (b"\xff", ""), (b"\xfe", "none"), (b"\\xff", "a b")];
    let points = odd.map(|(name, source)| {
        let point = base.join(OsStr::from_bytes(name));
        tmpfs_at(&point, source);
        point
    });
    let daemon = Daemon::watching(&cgroup);

    // From another namespace, so that the names come from the host's mountinfo.
    cgroup.does(|| {
        own_namespace(MsFlags::MS_PRIVATE);
        (1..).zip(&points).for_each(|(bytes, point)| write(point, bytes));
    });

    expect(&daemon, &base, [("~/a b", 1), ("~/\\xff", 2), ("~/\\xfe", 3), ("~/\\x5cxff", 4)]);
}

#[test]
#[ignore = "needs root: cargo xtask test"]
fn the_configuration_chooses_mounts_types_and_cgroups() {
    let (cgroup, base) = (Cgroup::new(), Mount::tmpfs());
    let skipped = cgroup.child("skipped");
    let [kept, excluded, other_type] = ["kept", "excluded", "ramfs"].map(|name| base.join(name));
    tmpfs_at(&kept, "tmpfs");
    tmpfs_at(&excluded, "tmpfs");
    fs::create_dir(&other_type).unwrap();
    mount(NONE, &other_type, Some("ramfs"), MsFlags::empty(), NONE).unwrap();
    let config = format!(
        "[include]\nspecial = ['pipefs']\n[exclude]\nmounts = [{excluded:?}]\nfstypes = ['ramfs']\ncgroups = [{:?}]",
        skipped.path
    );
    let daemon =
        DaemonOptions::watching(&cgroup).config(&(only_hooks(&["read_write"]) + &config)).start();

    skipped.does(|| write(&kept, 1000));
    cgroup.does(|| {
        write(&kept, 1);
        write(&excluded, 10);
        write(&other_type, 100);
        let (_reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(&[0; 5]).unwrap();
    });

    let metrics = expect(&daemon, &base, [("~/kept", 1), ("(internal)", 5)]);
    assert_eq!(metrics.with("mount", "(internal)").values("fstype"), ["pipefs".to_owned()].into());
}

/// Mounts of two folders of a server have one device number, and each calls its folder `/`.
fn binds_of_a_servers_folders_keep_their_names(mounts: &[[Mount; 2]]) {
    let (cgroup, base) = (Cgroup::new(), Mount::tmpfs());
    let daemon = Daemon::watching(&cgroup);
    let (data, mut expected) = (base.join("data"), BTreeMap::new());

    for [home, scratch] in mounts {
        assert_eq!(home.metadata().unwrap().dev(), scratch.metadata().unwrap().dev());
    }
    for (bytes, host) in (1..).zip(mounts.iter().flatten()) {
        fs::create_dir_all(host.join("alice")).unwrap();
        cgroup.does(|| {
            own_namespace(MsFlags::MS_PRIVATE);
            // So many that the host's own is not among the first, whichever end they are listed from.
            (0..40).for_each(|_| bind(host, &base.join("crowd")));
            bind(&host.join("alice"), &data);
            write(&data, bytes);
        });
        expected.insert(host.to_str().unwrap().to_owned(), bytes as u64);
    }

    daemon.settles_at(expected, |metrics| written(metrics, &base));
}

mod on_guests {
    use super::*;
    use crate::harness::nfs;

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn private_binds_of_two_nfs_folders_keep_their_names() {
        let mounts = |version| ["home", "scratch"].map(|it| nfs::mount_folder(version, it));
        binds_of_a_servers_folders_keep_their_names(&["3", "4.2"].map(mounts));
    }
}

mod on_lustre {
    use super::*;
    use crate::harness::lustre;

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn private_binds_of_two_lustre_folders_keep_their_names() {
        binds_of_a_servers_folders_keep_their_names(&[["home", "scratch"].map(lustre::mount)]);
    }
}

mod on_systemd {
    use super::*;

    #[test]
    #[ignore = "needs root: cargo xtask test"]
    fn an_automount_is_named_each_time_that_it_is_mounted() {
        let (cgroup, point) = (Cgroup::new(), Path::new("/run/automounted"));
        let units = Path::new("/run/systemd/system");
        let common = "[Unit]\nDefaultDependencies=no\n";
        fs::write(
            units.join("run-automounted.automount"),
            format!("{common}[Automount]\nWhere=/run/automounted\n"),
        )
        .unwrap();
        fs::write(
            units.join("run-automounted.mount"),
            format!("{common}[Mount]\nWhat=tmpfs\nType=tmpfs\nWhere=/run/automounted\n"),
        )
        .unwrap();
        command("modprobe", &["autofs4"]).succeeds();
        command("systemctl", &["start", "run-automounted.automount"]).succeeds();
        let daemon = Daemon::watching(&cgroup);

        cgroup.does(|| write(point, 3));
        command("systemctl", &["stop", "run-automounted.mount"]).succeeds();
        cgroup.does(|| write(point, 40));

        let metrics = expect(&daemon, point, [("~", 43)]);
        assert_eq!(metrics.writes().values("fstype"), ["tmpfs".to_owned()].into());
    }
}
