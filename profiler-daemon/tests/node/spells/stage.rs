//! One filesystem, and the daemons of the nodes that use it.

use std::fs::{self, File};
use std::path::PathBuf;

use crate::harness::{Cgroup, Daemon, DaemonOptions, Mount, Run, command, in_guest, only_hooks};

const EXPORT: &str = "/run/export";

pub struct Node {
    pub daemon: Daemon,
    pub point: PathBuf,
    pub top: Cgroup,
}

pub struct Stage {
    /// The victim's, the culprit's, and another. On a disk they are one.
    pub nodes: Vec<Node>,
    _mounts: Vec<Mount>,
}

impl Node {
    fn new(number: usize, point: PathBuf) -> Self {
        let top = Cgroup::new();
        let hooks = if in_guest() {
            only_hooks(&["read_write", "metadata", "cache"])
        } else {
            String::new()
        };
        let options = DaemonOptions::watching(&top).by_default();
        Self {
            daemon: options.config(&format!("producer.name = 'n{number}'\n{hooks}")).start(),
            point,
            top,
        }
    }
}

fn shell(script: &str) {
    command("sh", &["-ec", script]).succeeds();
}

impl Stage {
    /// ext4, whose every request goes to this machine's disk.
    pub fn disk() -> Self {
        let (mount, image) =
            (Mount::unmounted(), tempfile::NamedTempFile::new_in("/var/tmp").unwrap());
        File::create(&image).unwrap().set_len(6 << 30).unwrap();
        shell(&format!(
            "mkfs.ext4 -q -b 4096 -E lazy_journal_init=0 {0}; device=$(losetup --find --show --direct-io=on {0})
            mount -o noinit_itable $device {1}; losetup --detach $device",
            image.path().display(),
            mount.display()
        ));
        Self { nodes: vec![Node::new(1, mount.to_owned())], _mounts: vec![mount] }
    }

    /// The kernel's server on a disk of 16 MB/s and 2 ms, so that an emulated CPU is not the limit. Each client has an address of the server to itself, and so
    /// a connection that can be delayed.
    pub fn nfs() -> Self {
        assert!(in_guest(), "an NFS server takes over the node");
        shell(&format!(
            "modprobe --all nfsd nfsv3 sch_netem sch_prio cls_u32
            modprobe null_blk gb=1 memory_backed=1 mbps=16 irqmode=2 completion_nsec=2000000 hw_queue_depth=1
            mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=1 -J size=16 -N 20000 /dev/nullb0; mkdir {EXPORT}; mount /dev/nullb0 {EXPORT}
            mkdir -p /run/rpcbind; mount -t tmpfs tmpfs /var/lib/nfs; touch /var/lib/nfs/etab /var/lib/nfs/rmtab
            mount -t nfsd nfsd /proc/fs/nfsd; rpcbind
            exportfs -o rw,sync,no_root_squash,no_subtree_check,fsid=9b1c7d52e4a64f3b8d27c6a1f5e39b74 127.0.0.0/8:{EXPORT}
            rpc.mountd; rpc.nfsd --no-nfs-version 4 32
            tc qdisc add dev lo root handle 1: prio bands 4 priomap 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0",
        ));
        let mounts = [1, 2, 3].map(|number| {
            let (mount, band) = (Mount::unmounted(), number + 1);
            shell(&format!(
                "tc qdisc add dev lo parent 1:{band} netem delay 0ms limit 100000
                tc filter add dev lo parent 1: protocol ip u32 match ip dst 127.0.0.{band} flowid 1:{band}
                mount -t nfs -o vers=3,proto=tcp,nolock,actimeo=3600 127.0.0.{band}:{EXPORT} {}",
                mount.display()
            ));
            mount
        });
        let nodes = Vec::from_iter(
            (1..).zip(&mounts).map(|(number, it)| Node::new(number, it.to_path_buf())),
        );
        Self { nodes, _mounts: mounts.into() }
    }

    pub fn is_shared(&self) -> bool {
        self.nodes.len() > 1
    }

    pub fn node(&self, at: usize) -> &Node {
        &self.nodes[at % self.nodes.len()]
    }

    /// Holds back each request of the first few clients.
    pub fn delay(&self, clients: usize, ms: u32) {
        for band in (2..).take(clients) {
            shell(&format!(
                "tc qdisc change dev lo parent 1:{band} netem delay {ms}ms limit 100000"
            ));
        }
    }

    /// Where a run's files can be removed quickest.
    pub fn clear(&self, folder: &str) {
        let top = if self.is_shared() { EXPORT.into() } else { self.nodes[0].point.clone() };
        fs::remove_dir_all(top.join(folder)).unwrap();
        command("sync", &["-f"]).arg(top).succeeds();
    }
}
