//! Adds up jobs' costs by user, account, image or program.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

use serde::{Deserialize, Serialize};

use super::costs::{Costs, Figures};
use crate::record::{Filter, Header, Kind, Micros};

pub const NONE: &str = "(none)";
const MOST_ROWS: usize = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum By {
    #[default]
    User,
    Account,
    Image,
    Program,
}

impl By {
    pub fn name(self) -> &'static str {
        ["user", "account", "image", "program"][self as usize]
    }
}

/// What `iolens stats` is asked.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Query {
    pub by: By,
    pub since_us: Option<Micros>,
    pub until_us: Option<Micros>,
    /// Whether sessions, services and plain cgroups count too.
    pub all: bool,
}

impl Query {
    /// As the parameters of a route.
    pub fn pairs(&self) -> Vec<(&'static str, String)> {
        let times = [("since_us", self.since_us), ("until_us", self.until_us)];
        let times = times.into_iter().filter_map(|(key, time)| Some((key, time?.to_string())));
        [("by", self.by.name().into()), ("all", self.all.to_string())]
            .into_iter()
            .chain(times)
            .collect()
    }

    pub fn filter(&self) -> Filter {
        let kinds = if self.all { Kind::ALL.into() } else { Vec::new() };
        Filter { kinds, since_us: self.since_us, until_us: self.until_us, ..Filter::default() }
    }

    fn time(&self) -> Range<Micros> {
        self.since_us.unwrap_or(Micros::MIN)..self.until_us.unwrap_or(Micros::MAX)
    }
}

/// What `iolens stats --json` prints. Fields may be added, never changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stats {
    pub by: By,
    pub since_us: Option<Micros>,
    pub until_us: Option<Micros>,
    /// Those that did any I/O in that time.
    pub jobs: u64,
    /// With the most time in I/O first.
    pub rows: Vec<Rank>,
    /// How many had no room.
    pub rows_left_out: usize,
    /// What the answer may lack.
    pub lacks: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rank {
    pub name: String,
    pub jobs: u64,
    #[serde(flatten)]
    pub figures: Figures,
    /// On the clock.
    pub lost_seconds: f64,
    /// By the kind of finding.
    pub findings: BTreeMap<String, f64>,
    pub filesystems: BTreeMap<String, OnFilesystem>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OnFilesystem {
    pub mount: String,
    #[serde(flatten)]
    pub figures: Figures,
}

pub struct Ranking {
    query: Query,
    jobs: u64,
    /// Each with the number of the last job that it was in.
    rows: HashMap<String, (u64, Rank)>,
}

impl Ranking {
    pub fn new(query: Query) -> Self {
        Self { query, jobs: 0, rows: HashMap::new() }
    }

    /// As the data set has them too.
    pub fn user_and_account(header: &Header) -> [String; 2] {
        [header.owner(), header.submission.account.clone()]
    }

    pub fn add(&mut self, [user, account]: [&str; 2], costs: &Costs) {
        let (time, job) = (self.query.time(), self.jobs + 1);
        for (cost, share) in
            costs.rows.iter().map(|it| (it, it.share_in(&time))).filter(|it| it.1 > 0.0)
        {
            let name = [user, account, &costs.image, &cost.program][self.query.by as usize];
            let name = if name.is_empty() { NONE } else { name };
            let (last, row) = self.rows.entry(name.into()).or_default();
            row.jobs += u64::from(std::mem::replace(last, job) != job);
            self.jobs = job;
            if cost.finding.is_empty() {
                let new = || OnFilesystem { mount: cost.mount.clone(), ..OnFilesystem::default() };
                let own = row.filesystems.entry(cost.filesystem.clone()).or_insert_with(new);
                [&mut row.figures, &mut own.figures]
                    .into_iter()
                    .for_each(|it| it.add(cost.figures, [share; _]));
            } else {
                row.lost_seconds += share * cost.lost_seconds;
                *row.findings.entry(cost.finding.clone()).or_default() += share * cost.lost_seconds;
            }
        }
    }

    pub fn finish(self) -> Stats {
        let mut rows =
            Vec::from_iter(self.rows.into_iter().map(|(name, (_, row))| Rank { name, ..row }));
        rows.sort_by(|a, b| {
            b.figures.io_seconds.total_cmp(&a.figures.io_seconds).then(a.name.cmp(&b.name))
        });
        let rows_left_out = rows.len().saturating_sub(MOST_ROWS);
        rows.truncate(MOST_ROWS);
        let Query { by, since_us, until_us, .. } = self.query;
        Stats { by, since_us, until_us, jobs: self.jobs, rows, rows_left_out, lacks: Vec::new() }
    }
}
