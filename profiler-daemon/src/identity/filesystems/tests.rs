//! From lines of `/proc` to filesystems.

use std::fs;

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;
use crate::{identity::mountinfo, sighting::Place};

const DEVICE: Device = Device { major: 0, minor: 40 };

/// As Linux 6.1 wrote it, for exports with `fsid=7`, of an ext4 disk, and with `fsid=0`.
const VOLUMES: &str = "\
NV SERVER   PORT DEV          FSID                              FSC
v3 7f000001  801 0:39         7:0                               no
v4 7f000001  801 0:42         7:0                               no
v3 7f000001  801 0:41         3edd4d9a5410f158:0                no
v3 7f000002  801 0:43         3edd4d9a5410f158:0                no
v4 7f000001  801 0:45         c6c77e0de09b49fb:9e366e597ad694c5 no
v4 7f000001  801 0:46         0:0                               no
";

fn sighting(fstype: &[u8], device: Device) -> MountSighting {
    let (place, fstype) = (Place::Host, fstype.into());
    MountSighting {
        uid: 0,
        place,
        id: 1,
        device,
        group: None,
        fstype,
        point: None,
        root: None,
        reached_from: None,
    }
}

/// `tail` is the type, source and options.
fn mounted(tail: &str) -> Filesystem {
    let entry = mountinfo::parse(format!("1 1 0:40 / /m rw - {tail}").as_bytes()).remove(0);
    Filesystem::of(Path::new("/nonexistent"), &sighting(&entry.fstype, DEVICE), Some(&entry))
}

fn nfs(volumes: &str, minor: u32) -> Filesystem {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("proc/1/net/nfsfs");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("volumes"), volumes).unwrap();
    Filesystem::of(root.path(), &sighting(b"nfs4", Device { major: 0, minor }), None)
}

fn shared(text: &str) -> Filesystem {
    Filesystem::Shared(text.into())
}

#[test]
fn an_fsid_from_a_uuid_holds_for_every_version_and_address() {
    for minor in [41, 43, 45] {
        assert_eq!(nfs(VOLUMES, minor), shared("nfs:3edd4d9a5410f158"));
    }
}

#[test]
fn any_other_fsid_goes_with_its_servers_address() {
    for (minor, expected) in [(39, "7.0"), (42, "7.0"), (46, "0.0")] {
        assert_eq!(nfs(VOLUMES, minor), shared(&format!("nfs:127.0.0.1:{expected}")));
    }
    for (line, expected) in [
        ("v3 c0000201 4e51 0:40 1000001009f:0 no", "nfs:192.0.2.1:1000001009f.0"),
        ("v3 c0000201  801 0:40 ffffffffcc98e21e:0 no", "nfs:192.0.2.1:ffffffffcc98e21e.0"),
        ("v4 20010db8000000000000000000000001  801 0:40 98:99 no", "nfs:2001:db8::1:98.99"),
    ] {
        assert_eq!(nfs(line, 40), shared(expected));
    }
}

#[test]
fn an_nfs_mount_that_is_not_listed_is_unknown() {
    assert_eq!(nfs(VOLUMES, 4), Filesystem::Unknown);
}

#[test]
fn every_way_to_mount_a_filesystem_gives_one_name() {
    let ways: [(&str, &[&str]); 9] = [
        (
            "lustre:scratch",
            &[
                "lustre 192.0.2.1@o2ib,192.0.2.2@tcp:192.0.2.3@o2ib:/scratch rw,flock",
                "lustre 198.51.100.1@tcp1://scratch/projects/ ro",
            ],
        ),
        ("gpfs:home", &["gpfs home rw", "gpfs /dev/home ro"]),
        (
            "ceph:0a1b-2c:data",
            &[
                "ceph a.b@0A1B-2C.data=/x:/y rw,mon_addr=192.0.2.1:3300",
                "ceph 192.0.2.1:/x=/ rw,fsid=0a1b-2c,mds_namespace=data",
            ],
        ),
        (
            "ceph:192.0.2.1,[2001:db8::1]",
            &[
                "ceph 192.0.2.1:6789,[2001:db8::1]:6789:/ rw,name=a",
                "ceph [2001:db8::1],192.0.2.1:3300:/volumes/x rw,name=b",
            ],
        ),
        ("smb:nas/my data", &["cifs //NAS/My\\040Data rw", "smb3 //nas/my\\040data/sub rw"]),
        ("beegfs:mgmt", &["beegfs beegfs_nodev rw,cfgFile=/etc/a.conf,sysMgmtdHost=mgmt"]),
        ("panfs:realm", &["panfs panfs://realm:global rw", "panfs panfs://realm/home/a rw"]),
        ("wekafs:fast", &["wekafs fast rw", "wekafs 192.0.2.1,192.0.2.2/fast rw,writecache"]),
        (
            "glusterfs:gv0",
            &[
                "fuse.glusterfs a:/gv0/sub rw,user_id=0",
                "fuse.glusterfs 2001:db8::1:gv0 rw,user_id=0",
            ],
        ),
    ];
    for (expected, tails) in ways {
        for tail in tails {
            assert_eq!(mounted(tail), shared(expected), "{tail}");
        }
    }
}

#[test]
fn a_shared_type_without_a_name_is_unknown() {
    for tail in [
        "lustre /dev/sdb ro,svname=scratch-OST0000",
        "gpfs  rw",
        "ceph :/ rw",
        "cifs //nas rw",
        "beegfs beegfs_nodev rw,cfgFile=/etc/beegfs/beegfs-client.conf",
        "fuse.glusterfs a:/gv0 rw,user_id=1000",
        "fuse.ceph-fuse ceph-fuse rw,user_id=0",
        "nfs server:/export rw,vers=3",
    ] {
        assert_eq!(mounted(tail), Filesystem::Unknown, "{tail}");
    }
}

#[test]
fn other_types_are_local() {
    for tail in ["ext4 /dev/vda rw", "fuse.squashfuse squashfuse rw", "fuse.lustre a:/b rw"] {
        assert_eq!(mounted(tail), Filesystem::Local(DEVICE), "{tail}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_source_gives_a_bounded_name_or_none(
        fstype in select(&["lustre", "gpfs", "ceph", "cifs", "panfs", "wekafs", "fuse.glusterfs"][..]),
        source in "(//|panfs://)?([/:@=.,\\[\\]é]|\\\\377|a{1,200}){0,12}",
    ) {
        match mounted(&format!("{fstype} {source} rw,user_id=0")) {
            Filesystem::Shared(name) => prop_assert!(name.len() <= text::MAX_NAME_BYTES),
            other => prop_assert_eq!(other, Filesystem::Unknown),
        }
    }

    #[test]
    fn a_folder_changes_no_name(
        top in select(&["lustre a@tcp:/b", "ceph a:", "ceph a@b.c=", "cifs //a/b", "panfs panfs://a", "fuse.glusterfs a:b"][..]),
        folder in "[a/:@=.,]{0,12}",
    ) {
        let whole = mounted(&format!("{top}/ rw,user_id=0"));
        prop_assert_ne!(&whole, &Filesystem::Unknown);
        prop_assert_eq!(mounted(&format!("{top}/{folder} rw,user_id=0")), whole);
    }

    #[test]
    fn small_fsids_of_two_servers_differ_whatever_lines_come_first(
        (major, minor) in any::<(u32, u32)>(),
        junk in "[v1-9a-f: \n]{0,80}",
    ) {
        let [a, b] = ["c0000201", "c0000202"]
            .map(|server| nfs(&format!("{junk}\nv4 {server} 801 0:40 {major:x}:{minor:x} no"), 40));
        prop_assert_eq!(&a, &shared(&format!("nfs:192.0.2.1:{major:x}.{minor:x}")));
        prop_assert_ne!(a, b);
    }
}
