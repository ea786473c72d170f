//! Naming mounts against a table under a replaced root.

use super::*;
use crate::sighting::{Device, Reach};

const TABLE: &str = "\
1 1 8:1 / / rw shared:1 - ext4 /dev/sda1 rw
2 1 0:40 / /scratch rw shared:2 - lustre mgs:/s rw
3 1 0:40 / /mirror rw shared:3 - lustre mgs:/s rw
4 1 0:40 /projects /proj rw shared:4 - lustre mgs:/s rw
5 1 0:50 / /var/lib/containers/storage/overlay/0a1b/merged rw - overlay overlay rw
6 1 9:9 / /home rw - lustre mgs:/t rw
7 1 9:9 / /work rw - lustre mgs:/t rw
";

fn name(seen: &MountSighting) -> String {
    let root = tempfile::tempdir().unwrap();
    std::fs::create_dir_all(root.path().join("proc/1")).unwrap();
    std::fs::write(root.path().join("proc/1/mountinfo"), TABLE).unwrap();
    Mounts::open(root.path(), MountFilter::default()).unwrap().name(seen).path
}

fn inside(fstype: &str, (major, minor): (u32, u32), root: &str, point: &str) -> MountSighting {
    MountSighting {
        uid: 1000,
        place: Place::Other,
        id: 99,
        device: Device { major, minor },
        group: None,
        fstype: fstype.into(),
        point: Some(point.into()),
        root: Some(root.into()),
        reached_from: None,
    }
}

#[test]
fn a_bind_mount_takes_the_host_mount_with_the_nearest_directory() {
    assert_eq!(name(&inside("lustre", (0, 40), "/alice", "/data")), "/scratch");
    assert_eq!(name(&inside("lustre", (0, 40), "/projects/x", "/data")), "/proj");
}

#[test]
fn of_two_host_mounts_the_peer_group_or_the_place_picks_one() {
    let bound = inside("lustre", (0, 40), "/projects/x", "/data");
    assert_eq!(name(&MountSighting { group: Some(3), ..bound }), "/mirror");
    assert_eq!(name(&inside("lustre", (0, 40), "/", "/mirror")), "/mirror");
}

#[test]
fn of_mounts_that_look_alike_the_kernel_says_which_reach_the_directory() {
    let reached = |reaches: &[(u32, u32)]| {
        let reached_from = Some(reaches.iter().map(|&(id, depth)| Reach { id, depth }).collect());
        name(&MountSighting { reached_from, ..inside("lustre", (9, 9), "/alice", "/data") })
    };
    assert_eq!(reached(&[(7, 1)]), "/work");
    assert_eq!(reached(&[(6, 2), (7, 1)]), "/work");
    assert_eq!(reached(&[(6, 1), (7, 1)]), "/home");
    assert_eq!(reached(&[]), "container:/data");
}

#[test]
fn a_containers_root_is_its_own_even_if_the_host_has_it_mounted() {
    assert_eq!(name(&inside("overlay", (0, 50), "/", "/")), "container:/");
    assert_eq!(name(&inside("lustre", (0, 40), "/images/ubuntu", "/")), "container:/");
}

#[test]
fn a_copy_of_the_hosts_root_is_the_hosts() {
    assert_eq!(name(&inside("ext4", (8, 1), "/", "/")), "/");
}

#[test]
fn a_mount_that_the_host_lacks_is_the_containers() {
    assert_eq!(name(&inside("tmpfs", (0, 77), "/", "/tmp")), "container:/tmp");
}

#[test]
fn a_host_mount_whose_id_has_gone_to_another_keeps_its_own_path() {
    let gone =
        MountSighting { place: Place::Host, id: 2, ..inside("lustre", (0, 40), "/", "/brief") };
    assert_eq!(name(&gone), "/brief");
}

#[test]
fn a_detached_mount_that_was_never_seen_is_unknown() {
    let detached = MountSighting { place: Place::Detached, ..inside("nfs4", (0, 88), "/", "/") };
    assert_eq!(name(&detached), UNKNOWN);
}

#[test]
fn a_mount_below_a_renamed_directory_is_present_under_its_new_name() {
    let root = tempfile::tempdir().unwrap();
    let table = root.path().join("proc/1/mountinfo");
    std::fs::create_dir_all(table.parent().unwrap()).unwrap();
    std::fs::write(&table, "99 1 0:40 / /old/m rw - tmpfs tmpfs rw\n").unwrap();
    let mut mounts = Mounts::open(root.path(), MountFilter::default()).unwrap();
    std::fs::write(&table, "99 1 0:40 / /new/m rw - tmpfs tmpfs rw\n").unwrap();

    let seen = MountSighting { place: Place::Host, ..inside("tmpfs", (0, 40), "/", "/new/m") };
    let name = mounts.name(&seen);
    assert_eq!((&*name.path, mounts.present()), ("/new/m", [name.clone()].into()));
}

#[test]
fn a_filesystem_is_known_through_a_container_and_after_a_lazy_unmount() {
    let root = tempfile::tempdir().unwrap();
    let table = root.path().join("proc/1/mountinfo");
    std::fs::create_dir_all(table.parent().unwrap()).unwrap();
    std::fs::write(&table, TABLE).unwrap();
    let mut mounts = Mounts::open(root.path(), MountFilter::default()).unwrap();
    let bound = inside("lustre", (0, 40), "/alice", "/data");
    let shared = Filesystem::Shared("lustre:s".into());
    assert_eq!(mounts.filesystem(&bound), shared);

    std::fs::write(&table, "").unwrap();
    mounts.update(HostMounts::reread);
    assert_eq!(mounts.filesystem(&bound), Filesystem::Unknown);
    assert_eq!(
        mounts.filesystem(&MountSighting { place: Place::Detached, id: 2, ..bound }),
        shared
    );
}
