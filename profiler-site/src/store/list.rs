//! Finding jobs. Each question goes through the index of what it knows best.

use anyhow::Result;
use profiler_records::{
    profile::listing::{Job, Question},
    record::{Kind, Micros},
};
use rusqlite::{params_from_iter, types::Value};
use serde::{Deserialize, Serialize};
use serde_json::{from_str, json};

use super::file::Reader;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    /// What runs, and then by the end.
    #[default]
    End,
    Job,
    Name,
    User,
    Elapsed,
    Share,
    Read,
    Written,
    Metadata,
    Stake,
}

impl Order {
    fn columns(self) -> &'static [&'static str] {
        match self {
            Self::End => &["last_us"],
            Self::Job => &["CAST(name AS INTEGER)", "length(name)", "name"],
            Self::Name => &["job_name"],
            Self::User => &["user"],
            Self::Elapsed => &["elapsed_us"],
            Self::Share => &["io_share"],
            Self::Read => &["read_bytes"],
            Self::Written => &["write_bytes"],
            Self::Metadata => &["metadata_calls"],
            Self::Stake => &["at_stake_seconds"],
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Search {
    pub question: Question,
    /// Each must be part of its id, name, user, account or partition, or be one of its images.
    pub words: Vec<String>,
    pub order: Order,
    pub is_rising: bool,
    /// In the usual order, only those after this place.
    pub after: Option<(Micros, i64)>,
    pub skip: usize,
    pub most: usize,
}

/// The conditions of a query and their values.
#[derive(Default)]
struct Clauses {
    all: Vec<String>,
    values: Vec<Value>,
    /// That of the first clause which has one.
    index: Option<&'static str>,
}

impl Clauses {
    /// Each `?` stands for the value.
    fn add(&mut self, clause: &str, value: impl Into<Value>) {
        self.values.push(value.into());
        self.all.push(format!("({})", clause.replace('?', &format!("?{}", self.values.len()))));
    }

    /// `LIST` stands for the texts. One alone lets an index give the order too.
    fn among(&mut self, clause: &str, texts: &[String], index: &'static str) {
        match texts {
            [] => return,
            [only] => self.add(&clause.replace("IN LIST", "= ?"), only.clone()),
            all => {
                let clause = clause.replace("LIST", "(SELECT value FROM json_each(?))");
                self.add(&clause, json!(all).to_string());
            }
        }
        self.index.get_or_insert(index);
    }
}

impl Search {
    pub(super) fn sql(&self) -> (String, Vec<Value>) {
        let Question { filter, accounts, partitions, clusters, images, findings, running } =
            &self.question;
        let mut it = Clauses::default();
        it.among("job IN (SELECT job FROM records WHERE id IN LIST)", &filter.ids, "NOT INDEXED");
        let named = "job IN (SELECT job FROM names WHERE name IN LIST AND role <> 'image')";
        it.among(named, &filter.names, "NOT INDEXED");
        if let Some(uid) = filter.reader {
            it.add("owner = ?", uid);
            it.index.get_or_insert("INDEXED BY by_owner");
        }
        it.among("job_name IN LIST", &filter.job_names, "INDEXED BY by_job_name");
        if filter.users.iter().any(|user| user.parse::<u32>().is_ok()) {
            let owned = "job IN (SELECT job FROM jobs WHERE user IN (SELECT value FROM json_each(?))
                UNION SELECT job FROM json_each(?) CROSS JOIN jobs ON owner = CAST(value AS INTEGER) AND value NOT GLOB '*[^0-9]*'
                UNION SELECT job FROM json_each(?) CROSS JOIN jobs ON owner IS NULL AND value = '0' AND kind = 'job')";
            it.add(owned, json!(filter.users).to_string());
            it.index.get_or_insert("NOT INDEXED");
        } else {
            it.among("user IN LIST", &filter.users, "INDEXED BY by_user");
        }
        it.among("account IN LIST", accounts, "INDEXED BY by_account");
        let images = Vec::from_iter(images.iter().map(|it| it.to_ascii_lowercase()));
        let has_image = "job IN (SELECT job FROM names WHERE name IN LIST AND role = 'image')";
        it.among(has_image, &images, "NOT INDEXED");
        it.among("finding IN LIST", findings, "INDEXED BY by_finding");
        it.among("partition IN LIST", partitions, "INDEXED BY by_partition");
        it.among("cluster IN LIST", clusters, "INDEXED BY by_cluster");

        let hidden = Vec::from_iter(Kind::ALL.into_iter().filter(|&it| !filter.admits_kind(it)));
        it.add("kind NOT IN (SELECT value FROM json_each(?))", json!(hidden).to_string());
        let shows = |background| {
            Kind::ALL.iter().any(|it| it.is_background() == background && !hidden.contains(it))
        };
        it.all.push(match [false, true].map(shows) {
            [true, false] => "background = 0".into(),
            [false, true] => "background = 1".into(),
            _ => "background IN (0, 1)".into(),
        });
        filter.since_us.into_iter().for_each(|us| it.add("last_us >= ?", us));
        filter.until_us.into_iter().for_each(|us| it.add("start_us <= ?", us));
        running
            .iter()
            .for_each(|&yes| it.add(if yes { "last_us = ?" } else { "last_us < ?" }, Micros::MAX));
        for word in &self.words {
            let clause = "instr(lower(name || ' ' || job_name || ' ' || user || ' ' || account || ' ' || partition), ?)
                OR EXISTS (SELECT 1 FROM names WHERE name = ? AND names.job = jobs.job)";
            it.add(clause, word.to_ascii_lowercase());
        }
        if let Some((last_us, job)) = self.after {
            it.add(&format!("last_us <= ? AND (last_us < ? OR job < {job})"), last_us);
        }
        let way = if self.is_rising { "" } else { " DESC" };
        let order = self.order.columns().iter().chain(&["job"]).map(|it| format!("{it}{way}"));
        let query = format!(
            "SELECT job, last_us FROM jobs {} WHERE {} ORDER BY {} LIMIT {} OFFSET {}",
            it.index.unwrap_or("INDEXED BY by_time"),
            it.all.join(" AND "),
            Vec::from_iter(order).join(", "),
            self.most,
            self.skip.min(i64::MAX as usize)
        );
        (query, it.values)
    }
}

impl Reader {
    /// The place of each in the usual order, whose second part is its number.
    pub fn search(&self, search: &Search) -> Result<Vec<(Micros, i64)>> {
        let (query, values) = search.sql();
        let mut statement = self.db().prepare_cached(&query)?;
        let all =
            statement.query_map(params_from_iter(values), |row| Ok((row.get(1)?, row.get(0)?)))?;
        Ok(all.collect::<Result<_, _>>()?)
    }

    /// Its sums are always those of its records. Its gist may be a little behind.
    pub fn job(&self, job: i64) -> Result<Job> {
        let query = "SELECT iif(stale_us IS NULL, summary, NULL), gist FROM jobs WHERE job = ?";
        let (summary, gist): (Option<String>, Option<String>) =
            self.db().prepare_cached(query)?.query_row([job], |row| row.try_into())?;
        let summary = summary.map_or_else(|| self.summary_of(job), |it| Ok(from_str(&it)?))?;
        Ok(Job::new(summary, gist.map(|it| from_str(&it)).transpose()?))
    }
}
