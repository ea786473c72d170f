//! The kernel's NFS server, on a guest's loopback. It starts on first use and ends with the guest.

use std::fs;
use std::sync::Once;

use super::{Mount, Run, command, in_guest};

const EXPORT: &str = "/run/nfs-export";

/// A mount of the one export, with a cache of its own.
pub fn mount(version: &str) -> Mount {
    mount_with(version, "", "nosharecache")
}

/// A mount of a folder of the export. All of one version have one device number.
pub fn mount_folder(version: &str, folder: &str) -> Mount {
    mount_with(version, folder, "sharecache")
}

fn mount_with(version: &str, folder: &str, cache: &str) -> Mount {
    static SERVER: Once = Once::new();
    assert!(in_guest(), "an NFS server takes over the node: move the test into a guest");
    SERVER.call_once(serve);
    fs::create_dir_all(format!("{EXPORT}/{folder}")).unwrap();
    let (top, locks) = if version == "3" { (EXPORT, ",nolock") } else { ("", "") };
    let mount = Mount::unmounted();
    // Or a slow guest would ask the server again between two reads of a cached file.
    let options = format!("vers={version},proto=tcp,acregmin=60,{cache}{locks}");
    command("mount", &["-t", "nfs", "-o", &options, &format!("127.0.0.1:{top}/{folder}")])
        .arg(&*mount)
        .succeeds();
    mount
}

fn serve() {
    let script = format!(
        "modprobe --all nfsd nfsv3 nfsv4
        mkdir -p {EXPORT} /run/rpcbind
        mount -t tmpfs tmpfs {EXPORT}
        mount -t tmpfs tmpfs /var/lib/nfs
        mkdir /var/lib/nfs/v4recovery
        touch /var/lib/nfs/etab /var/lib/nfs/rmtab
        mount -t nfsd nfsd /proc/fs/nfsd
        rpcbind
        exportfs -o rw,fsid=0,no_root_squash,no_subtree_check 127.0.0.1:{EXPORT}
        rpc.mountd
        rpc.nfsd --host 127.0.0.1 --grace-time 10 --lease-time 10 4"
    );
    command("sh", &["-ec", &script]).succeeds();
    // No client has anything to reclaim. If the kernel disagrees, opens wait out the ten seconds.
    let _ = fs::write("/proc/fs/nfsd/v4_end_grace", "Y");
}
