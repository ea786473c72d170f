//! Lustre's servers, in a guest's memory. They start on first use and end with the guest.
//!
//! `IOLENS_LUSTRE` names a source tree that was built for the guest's kernel, with the server.

use std::process::Command;
use std::sync::Once;
use std::{env, fs};

use super::{Mount, Run, command, in_guest};

pub const NAME: &str = "iolens";
/// On a dummy interface, since LNet refuses the loopback.
const ADDRESS: &str = "192.0.2.1";

/// A new client, with a cache of its own, that shows a folder of the filesystem.
pub fn mount(folder: &str) -> Mount {
    static SERVERS: Once = Once::new();
    assert!(in_guest(), "Lustre takes over the node: move the test into `on_lustre`");
    SERVERS.call_once(serve);
    if !folder.is_empty() {
        fs::create_dir_all(mount("").join(folder)).unwrap();
    }
    let (point, source) = (Mount::unmounted(), format!("{ADDRESS}@tcp:/{NAME}/{folder}"));
    tool("mount.lustre").arg(source.trim_end_matches('/')).arg(&*point).succeeds();
    point
}

/// One of Lustre's programs.
pub fn tool(name: &str) -> Command {
    let mut tool = command(format!("{}/lustre/utils/{name}", tree()), &[]);
    // There `mount.lustre` finds its plug-ins.
    tool.env("LUSTRE", format!("{}/lustre", tree()));
    tool
}

fn tree() -> String {
    env::var("IOLENS_LUSTRE").expect("IOLENS_LUSTRE, the path of a build of Lustre")
}

fn serve() {
    // The guest's own modules are read-only, so both sets are listed in another folder.
    let script = format!(
        "modprobe dummy
        ip link add lnet type dummy
        ip address add {ADDRESS}/24 dev lnet
        ip link set lnet up
        modprobe --all sunrpc crc32_generic
        modules=/run/lustre/lib/modules/$(uname -r)
        mkdir -p $modules
        find \"$0/lnet\" \"$0/lustre\" \"$0/lustre_compat\" -name '*.ko' -exec ln -s -t $modules {{}} +
        depmod -b /run/lustre
        modprobe -d /run/lustre lnet networks='tcp(lnet)'
        modprobe -d /run/lustre --all ksocklnd ptlrpc osc lov mdc lmv mgc lquota osd_wbcfs \
            mgs mdd mdt lod ofd osp lustre"
    );
    command("sh", &["-ec", &script, &tree()]).succeeds();
    for target in ["MDT", "OST"] {
        let point = format!("/run/lustre/{target}");
        fs::create_dir(&point).unwrap();
        tool("mount.lustre")
            .envs([("OSD_WBC_TGT_TYPE", target), ("OSD_WBC_FSNAME", NAME)])
            .envs([("OSD_WBC_INDEX", "0"), ("OSD_WBC_PRIMARY_MDT", "1")])
            .env("OSD_WBC_MGS_NID", format!("{ADDRESS}@tcp"))
            .args(["lustre-wbcfs", &point])
            .succeeds();
    }
    tool("lctl").args(["set_param", "debug=0", "mdt.*.identity_upcall=NONE"]).succeeds();
}
