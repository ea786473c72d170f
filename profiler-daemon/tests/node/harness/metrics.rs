//! A scrape of `/metrics`, parsed without the daemon's help, and narrowed by label.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Cgroup;

#[derive(Clone)]
pub struct Metrics(Vec<Sample>);

#[derive(Clone)]
struct Sample {
    name: String,
    labels: BTreeMap<String, String>,
    value: f64,
}

impl Metrics {
    pub fn parse(text: &str) -> Self {
        let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        Self(
            lines
                .map(|line| sample(line).unwrap_or_else(|| panic!("not a sample: {line}")))
                .collect(),
        )
    }

    /// Only the samples that have this label.
    pub fn with(&self, label: &str, value: &str) -> Self {
        Self(
            self.0
                .iter()
                .filter(|sample| sample.labels.get(label).is_some_and(|own| own == value))
                .cloned()
                .collect(),
        )
    }

    pub fn of(&self, cgroup: &Cgroup) -> Self {
        self.with("cgroup", &cgroup.path)
    }

    pub fn on(&self, mount: &Path) -> Self {
        self.with("mount", mount.to_str().unwrap())
    }

    pub fn reads(&self) -> Self {
        self.with("op", "read")
    }

    pub fn writes(&self) -> Self {
        self.with("op", "write")
    }

    /// The sum of the samples called `name`; 0 if there are none.
    pub fn sum(&self, name: &str) -> f64 {
        self.0
            .iter()
            .filter(|sample| sample.name == name)
            .fold(0.0, |sum, sample| sum + sample.value)
    }

    pub fn count(&self, name: &str) -> u64 {
        self.sum(name) as u64
    }

    pub fn calls_and_bytes(&self) -> (u64, u64) {
        (self.count("iolens_ops_total"), self.count("iolens_bytes_total"))
    }

    /// The values that `label` takes.
    pub fn values(&self, label: &str) -> BTreeSet<String> {
        self.0.iter().filter_map(|sample| sample.labels.get(label).cloned()).collect()
    }

    /// The cumulative count of `histogram` at the boundary `le`.
    pub fn at_most(&self, histogram: &str, le: f64) -> u64 {
        let spelling = self.values("le").into_iter().find(|text| text.parse() == Ok(le));
        spelling
            .map_or(0, |spelling| self.with("le", &spelling).count(&format!("{histogram}_bucket")))
    }
}

fn sample(line: &str) -> Option<Sample> {
    let (series, value) = line.rsplit_once(' ')?;
    let (name, mut rest) = series.split_once('{').unwrap_or((series, "}"));
    let mut labels = BTreeMap::new();
    while rest != "}" {
        let (label, quoted) = rest.split_once("=\"")?;
        let (mut text, mut chars) = (String::new(), quoted.chars());
        loop {
            text.push(match chars.next()? {
                '"' => break,
                '\\' => chars.next().map(|escaped| if escaped == 'n' { '\n' } else { escaped })?,
                plain => plain,
            });
        }
        labels.insert(label.into(), text);
        rest = chars.as_str().trim_start_matches(',');
    }
    Some(Sample { name: name.into(), labels, value: value.parse().ok()? })
}
