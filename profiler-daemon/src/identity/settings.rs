//! What a site tells `identity`.

use super::rules::Rule;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// The accounts besides root whose cgroups may name a job.
    pub scheduler_uids: Vec<u32>,
    pub rules: Vec<Rule>,
    pub folders: Folders,
}

/// Where runtimes keep their records. `~/` and `{uid}` stand for the user who runs the container.
#[derive(Clone, Debug, PartialEq)]
pub struct Folders {
    pub docker: Vec<String>,
    pub podman: Vec<String>,
    pub containerd: Vec<String>,
    pub crio: Vec<String>,
}

impl Default for Folders {
    fn default() -> Self {
        let list = |folders: &[&str]| folders.iter().map(|&folder| folder.into()).collect();
        Self {
            docker: list(&["/var/lib/docker", "~/.local/share/docker"]),
            podman: list(&[
                "/var/lib/containers/storage",
                "/tmp/{uid}_hpc/storage",
                "~/.local/share/containers/storage",
            ]),
            containerd: list(&["/run/containerd/io.containerd.runtime.v2.task"]),
            crio: list(&["/run/containers/storage"]),
        }
    }
}
