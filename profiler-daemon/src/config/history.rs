//! The `[history]` table.

use std::{env, fs, path::PathBuf, time::Duration};

use serde::Deserialize;

use super::values;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [history]")]
pub struct History {
    pub enabled: bool,
    #[serde(deserialize_with = "values::keep_key")]
    pub max_age: Duration,
    #[serde(deserialize_with = "values::size_key")]
    pub max_size: u64,
    /// Empty for Slurm's.
    pub cluster: String,
    pub file_names: bool,
}

impl Default for History {
    fn default() -> Self {
        Self {
            enabled: true,
            max_age: Duration::from_secs(90 * 86_400),
            max_size: 64 << 20,
            cluster: String::new(),
            file_names: true,
        }
    }
}

/// Where slurmd looks, and where it keeps the copy that a controller has sent it.
pub fn slurms_cluster() -> Option<String> {
    let usual =
        ["/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf"];
    let mut files =
        env::var_os("SLURM_CONF").map(PathBuf::from).into_iter().chain(usual.map(PathBuf::from));
    files.find_map(|file| cluster_name(&String::from_utf8_lossy(&fs::read(file).ok()?)))
}

/// Slurm takes keys in any case, and shows the name in lower case.
fn cluster_name(conf: &str) -> Option<String> {
    let mut lines = conf.lines().filter_map(|line| line.split('#').next()?.split_once('='));
    let (_, rest) = lines.rfind(|(key, _)| key.trim().eq_ignore_ascii_case("ClusterName"))?;
    Some(rest.split_whitespace().next()?.trim_matches('"').to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clusters_name_is_found_as_sites_write_it() {
        for conf in ["ClusterName=alps", "#ClusterName=x\r\n clustername = \"Alps\" # ours\r\nA=b"]
        {
            assert_eq!(cluster_name(conf).as_deref(), Some("alps"), "{conf}");
        }
        assert_eq!(cluster_name("# ClusterName=x\nSlurmctldHost=a"), None);
    }
}
