//! Who wrote to a mount. A test has each workload write a different amount, which then identifies it.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Daemon, DaemonOptions, Metrics};

/// A line of shell that writes `bytes` bytes to a file in `folder`.
pub fn write(bytes: u64, folder: impl AsRef<Path>) -> String {
    format!("head -c {bytes} /dev/zero >{}/{bytes}.$$", folder.as_ref().display())
}

/// The labels of `iolens_workload_info`, by the bytes that each workload wrote.
#[derive(Debug)]
pub struct Writers(BTreeMap<u64, BTreeMap<&'static str, String>>);

const LABELS: [&str; 11] = [
    "cgroup",
    "container",
    "job_id",
    "scheduler",
    "step",
    "uid",
    "user",
    "runtime",
    "container_id",
    "image",
    "unit",
];

impl DaemonOptions {
    /// A name that takes more than an interval to find is given up, and test machines are busy.
    pub fn patient(self) -> Self {
        self.flag("--interval", if super::in_guest() { "2s" } else { "1s" })
    }
}

impl Daemon {
    /// Waits for all the writes to `mount`, which must come from exactly one workload for each of `amounts`.
    #[track_caller]
    pub fn writers(&self, mount: &Path, amounts: &[u64]) -> Writers {
        let bytes = |metrics: &Metrics| metrics.on(mount).writes().count("iolens_bytes_total");
        let metrics = self.settles_at(amounts.iter().sum(), bytes);
        let mut found = Vec::new();
        for cgroup in metrics.values("cgroup") {
            let metrics = metrics.with("cgroup", &cgroup);
            for container in metrics.values("container") {
                let own = metrics.with("container", &container);
                if bytes(&own) > 0 {
                    assert_eq!(own.count("iolens_workload_info"), 1, "{cgroup} {container}");
                    found.push((bytes(&own), LABELS.map(|it| (it, only(&own, it))).into()));
                }
            }
        }
        found.sort();
        let mut amounts = amounts.to_vec();
        amounts.sort();
        assert_eq!(found.iter().map(|it| it.0).collect::<Vec<_>>(), amounts, "{found:#?}");
        Writers(found.into_iter().collect())
    }
}

/// The value of `label`, on which all the samples that have it must agree.
#[track_caller]
fn only(metrics: &Metrics, label: &str) -> String {
    let mut values = metrics.values(label);
    assert!(values.len() <= 1, "one workload has several values of {label}: {values:?}");
    values.pop_first().unwrap_or_default()
}

impl Writers {
    pub fn label(&self, bytes: u64, label: &str) -> &str {
        &self.0[&bytes][label]
    }

    /// Asserts that the workload which wrote `bytes` has these labels.
    #[track_caller]
    pub fn assert(&self, bytes: u64, expected: &[(&str, &str)]) {
        let seen: Vec<_> = expected.iter().map(|it| (it.0, self.label(bytes, it.0))).collect();
        assert_eq!(seen, expected, "the writer of {bytes} bytes, among {self:#?}");
    }
}
