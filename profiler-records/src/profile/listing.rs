//! Jobs as a list has them, and the questions that choose among them.

use serde::{Deserialize, Serialize};

use super::gathered::Damage;
use crate::{
    analysis::Report,
    record::{Filter, Micros, Outage, Summary},
};

/// The records that a daemon or a site server has.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub jobs: Vec<Summary>,
    /// Why the list may be incomplete.
    pub trouble: Option<String>,
    /// In the range of time that was asked for. A daemon of format 1 has neither these nor the next.
    #[serde(default)]
    pub outages: Vec<Outage>,
    #[serde(default)]
    pub damaged: Vec<Damage>,
}

/// One job over all its nodes, or one container, run, session or service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    /// As its scheduler shows it, such as `4711_2`.
    pub job_id: String,
    #[serde(flatten)]
    pub summary: Summary,
    /// None if its records have not been read.
    #[serde(flatten)]
    pub gist: Option<Gist>,
}

/// What a list shows of a job's report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gist {
    pub images: Vec<String>,
    pub verdict: String,
    /// The kind and the title of the first finding.
    pub finding: Option<String>,
    pub finding_title: Option<String>,
    /// Of the time on the clock, from 0 to 1.
    pub io_share: f64,
    pub at_stake_seconds: f64,
}

impl Job {
    pub fn new(summary: Summary, gist: Option<Gist>) -> Self {
        Self { job_id: summary.header.job_id(), summary, gist }
    }
}

impl Gist {
    pub fn of(report: &Report) -> Self {
        let first = report.findings.iter().find(|it| it.urgent).or(report.findings.first());
        Self {
            images: report.images.iter().cloned().collect(),
            verdict: report.verdict.text.clone(),
            finding: first.map(|it| it.kind.name()),
            finding_title: first.map(|it| it.title.clone()),
            io_share: (report.verdict.io_seconds / report.total.seconds.max(1e-6)).min(1.0),
            at_stake_seconds: report.verdict.at_stake_seconds,
        }
    }
}

/// Which jobs to list. A job must fit one text of each list that has any, in any case.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Question {
    pub filter: Filter,
    pub accounts: Vec<String>,
    pub partitions: Vec<String>,
    pub clusters: Vec<String>,
    pub images: Vec<String>,
    pub findings: Vec<String>,
    pub running: Option<bool>,
}

impl Question {
    pub fn needs_gists(&self) -> bool {
        !self.images.is_empty() || !self.findings.is_empty()
    }

    pub fn admits(&self, job: &Job) -> bool {
        let Gist { images, finding, .. } = job.gist.clone().unwrap_or_default();
        self.may_admit(&job.summary)
            && fits(&self.images, images.iter().flat_map(|it| image_names(it)))
            && fits(&self.findings, finding.as_deref())
    }

    /// As far as can be told without its gist.
    pub fn may_admit(&self, Summary { header, .. }: &Summary) -> bool {
        self.filter.admits(header)
            && self.running.is_none_or(|it| it == header.running)
            && fits(&self.accounts, [&*header.submission.account])
            && fits(&self.partitions, [&*header.submission.partition])
            && fits(&self.clusters, [&*header.node.cluster])
    }

    /// As the parameters of a route.
    pub fn pairs(&self) -> Vec<(&'static str, String)> {
        let mut own = self.clone();
        let lists = own.lists().into_iter();
        let pairs = lists.flat_map(|(key, all)| all.drain(..).map(move |it| (key, it)));
        let running = self.running.map(|it| ("running", it.to_string()));
        self.filter.pairs().into_iter().chain(pairs).chain(running).collect()
    }

    pub fn from_pairs(mut pairs: Vec<(String, String)>) -> Result<Self, String> {
        let mut own = Self::default();
        for (name, all) in own.lists() {
            all.extend(pairs.extract_if(.., |(key, _)| key == name).map(|it| it.1));
        }
        for (_, value) in pairs.extract_if(.., |(key, _)| key == "running") {
            own.running = Some(value.parse().map_err(|_| "running is true or false")?);
        }
        Ok(Self { filter: Filter::from_pairs(pairs)?, ..own })
    }

    fn lists(&mut self) -> [(&'static str, &mut Vec<String>); 5] {
        [
            ("account", &mut self.accounts),
            ("partition", &mut self.partitions),
            ("cluster", &mut self.clusters),
            ("image", &mut self.images),
            ("finding", &mut self.findings),
        ]
    }
}

fn fits<'a>(wanted: &[String], has: impl IntoIterator<Item = &'a str>) -> bool {
    wanted.is_empty()
        || has.into_iter().any(|it| wanted.iter().any(|own| own.eq_ignore_ascii_case(it)))
}

/// An image goes by its whole name, by the last part of that, and by that without its tag or ending.
pub fn image_names(image: &str) -> [&str; 3] {
    let last = image.trim_end_matches('/').rsplit('/').next().unwrap_or(image);
    let bare = last.split_once([':', '@']).or(last.rsplit_once('.')).map_or(last, |it| it.0);
    [image, last, bare]
}

/// When it last ran. What still runs comes after all that has ended.
pub fn last_us(Summary { header, .. }: &Summary) -> Micros {
    if header.running { Micros::MAX } else { header.end_us }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Kind;

    #[test]
    fn a_question_is_the_same_after_it_has_been_sent() {
        let list = |name: &str| vec![format!("{name} 1"), format!("{name}&2")];
        let filter = Filter {
            ids: list("id"),
            names: list("name"),
            job_names: list("job"),
            users: list("user"),
            kinds: vec![Kind::Service],
            since_us: Some(1),
            until_us: Some(2),
            few: true,
            reader: None,
        };
        let [accounts, partitions, clusters, images, findings] =
            ["a", "p", "c", "i", "f"].map(list);
        let running = Some(false);
        let own = Question { filter, accounts, partitions, clusters, images, findings, running };
        let pairs = own.pairs().into_iter().map(|(key, value)| (key.into(), value));
        assert_eq!(Question::from_pairs(pairs.collect()), Ok(own));
    }

    #[test]
    fn an_image_goes_by_its_short_names_too() {
        assert_eq!(image_names("/sw/climate.sif")[1..], ["climate.sif", "climate"]);
        assert_eq!(image_names("localhost:5000/solver:1.2")[1..], ["solver:1.2", "solver"]);
    }
}
