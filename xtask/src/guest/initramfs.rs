//! Packs a guest's initramfs: busybox, init.sh and the modules that it takes to reach the host's files.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;

use crate::host::{self, Run};
use crate::setup::KernelFiles;

pub const FILE: &str = "initramfs";

/// Loaded at boot. Others load on demand, except those behind a device node, since guests have no udev.
const MODULES: &[&str] =
    &["virtio_pci", "virtio_blk", "9pnet_virtio", "9p", "overlay", "ext4", "xfs", "loop", "fuse"];

const CRC32C: &str = "crc32c_generic";

/// Writes [`FILE`] into `job`.
pub fn build(kernel: &KernelFiles, job: &Path) -> Result<()> {
    let tree = job.join("tree");
    fs::create_dir_all(tree.join("bin"))?;
    fs::create_dir_all(tree.join("modules"))?;
    fs::copy("/bin/busybox", tree.join("bin/busybox"))?;
    fs::write(tree.join("init"), include_str!("init.sh"))?;
    fs::set_permissions(tree.join("init"), fs::Permissions::from_mode(0o755))?;
    fs::write(job.join("job.sh"), include_str!("job.sh"))?;

    // ext4 and XFS ask for it only as they mount. Later kernels have no such module.
    let crc32c = kernel.root.join(format!("lib/modules/{}/modules.dep", kernel.release));
    let crc32c = fs::read_to_string(crc32c)?.contains(CRC32C).then_some(CRC32C);
    let plan = host::command("modprobe")
        .args([
            "--config",
            "/dev/null",
            "--show-depends",
            "--all",
            "--set-version",
            &kernel.release,
            "--dirname",
        ])
        .arg(&kernel.root)
        .args(crc32c)
        .args(MODULES)
        .read()?;
    let mut packed = Vec::new();
    for module in plan.lines().filter_map(|line| line.strip_prefix("insmod ")).map(str::trim_end) {
        if !packed.contains(&module) {
            // Numbered, because init.sh loads them in the order of their names.
            let copy = File::create(tree.join(format!("modules/{:02}.ko", packed.len())))?;
            host::command("xz")
                .args(["--decompress", "--stdout", "--force", module])
                .stdout(copy)
                .run()?;
            packed.push(module);
        }
    }
    let archive = File::create(job.join(FILE))?;
    host::command("sh")
        .args(["-c", "find . | cpio --quiet -o -H newc"])
        .current_dir(tree)
        .stdout(archive)
        .run()
}
