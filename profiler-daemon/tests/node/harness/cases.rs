//! Many cases behind one daemon, which is slow to start in a guest. Each case has a cgroup of its
//! own and a list of the counts that it expects, and all that differ are reported together.

use std::path::Path;

use super::{Cgroup, Daemon, DaemonOptions, Metrics, wait_for};

/// A series is due two samples after its first call. The rest allows for a busy machine.
const SAMPLES_OF_PATIENCE: u64 = 30;

pub struct Cases {
    pub daemon: Daemon,
    cases: Vec<Case>,
    parent: Cgroup,
}

pub struct Case {
    pub cgroup: Cgroup,
    name: String,
    expected: Vec<Expected>,
}

struct Expected {
    metric: String,
    labels: Vec<(&'static str, String)>,
    count: u64,
}

impl Cases {
    /// Starts a daemon with this text as its configuration.
    pub fn start(config: &str) -> Self {
        Self::start_by(|options| options.config(config).start())
    }

    pub fn start_by(start: impl FnOnce(DaemonOptions) -> Daemon) -> Self {
        let parent = Cgroup::new();
        Self { daemon: start(DaemonOptions::watching(&parent)), cases: Vec::new(), parent }
    }

    pub fn add(&mut self, name: impl Into<String>) -> &mut Case {
        let cgroup = self.parent.child(&format!("case{}", self.cases.len()));
        self.cases.push(Case { cgroup, name: name.into(), expected: Vec::new() });
        self.cases.last_mut().unwrap()
    }

    pub fn all(&mut self) -> &mut [Case] {
        &mut self.cases
    }

    /// Once the work is done: waits for every count, and checks it again a whole sample later.
    #[track_caller]
    pub fn check(&self) -> Metrics {
        let sequence = || self.daemon.json("/api/v1/mounts")["sequence"].as_u64().unwrap();
        let differences = |metrics: &Metrics| -> Vec<_> {
            self.cases.iter().flat_map(|case| case.differences(metrics)).collect()
        };
        let last = sequence() + SAMPLES_OF_PATIENCE;
        loop {
            let right = differences(&self.daemon.metrics()).is_empty();
            // The next sample may have begun already.
            let fresh = sequence() + 2;
            wait_for("a further sample", || {
                if sequence() >= fresh { Ok(()) } else { Err("none came".into()) }
            });
            if right || fresh > last {
                break;
            }
        }
        let metrics = self.daemon.metrics();
        let differences = differences(&metrics);
        assert!(differences.is_empty(), "counts differ:\n{}", differences.join("\n"));
        assert_eq!(metrics.count("iolens_lost_total"), 0);
        metrics
    }
}

impl Case {
    /// The samples of `iolens_<metric>` that have this case's cgroup and `labels` must add up to `count`.
    pub fn expect(&mut self, metric: &str, labels: &[(&'static str, &str)], count: u64) {
        let labels = labels.iter().map(|(label, value)| (*label, (*value).into())).collect();
        self.expected.push(Expected { metric: format!("iolens_{metric}"), labels, count });
    }

    pub fn expect_calls(&mut self, mount: &Path, op: &str, calls: u64) {
        self.expect("ops_total", &[on(mount), ("op", op)], calls);
    }

    /// Reads or writes that all succeeded.
    pub fn expect_moved(&mut self, mount: &Path, op: &str, (calls, bytes): (u64, u64)) {
        let labels = [on(mount), ("op", op)];
        self.expect("ops_total", &labels, calls);
        self.expect("bytes_total", &labels, bytes);
        self.expect("errors_total", &labels, 0);
    }

    /// All the bytes that were read and written on `mount` went through `interface`.
    pub fn expect_interface(&mut self, mount: &Path, interface: &str, bytes: u64) {
        self.expect("interface_bytes_total", &[on(mount), ("interface", interface)], bytes);
        self.expect("interface_bytes_total", &[on(mount)], bytes);
    }

    fn differences(&self, metrics: &Metrics) -> Vec<String> {
        let own = metrics.of(&self.cgroup);
        let difference = |Expected { metric, labels, count }: &Expected| {
            let narrowed = labels.iter().fold(own.clone(), |it, label| it.with(label.0, &label.1));
            let seen = narrowed.count(metric);
            (seen != *count)
                .then(|| format!("{}: {metric} is {seen}, not {count}, for {labels:?}", self.name))
        };
        self.expected.iter().filter_map(difference).collect()
    }
}

/// The label of a mount.
pub fn on(mount: &Path) -> (&'static str, &str) {
    ("mount", mount.to_str().unwrap())
}
