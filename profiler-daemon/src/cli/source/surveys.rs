//! The questions that are of many jobs at once. A server or a daemon answers them itself where it can.

use std::time::{Duration, SystemTime};

use anyhow::{Result, anyhow};
use hyper::StatusCode;
use profiler_net::client::{Error, with_query};
use profiler_records::{
    blame::{Blame, Gathered, Inquiry, hours_around},
    profile::{Damage, Profile},
    record::{Filter, Summary, load::HOUR_US, micros},
    stats::{Query, Ranking, Stats},
    text::terminal::inert,
};
use profiler_site::protocol;

use super::History;
use crate::http::records;

const PATIENCE: Duration = Duration::from_secs(300);
const LATEST: usize = 32;

impl History {
    pub fn blame(&self, inquiry: &Inquiry) -> Result<Blame> {
        self.ask_blame(inquiry).map_err(|error| match error.downcast_ref() {
            // These are answers, and no trouble of the connection.
            Some(Error::Refused {
                status: StatusCode::BAD_REQUEST | StatusCode::FORBIDDEN,
                text,
                ..
            }) => {
                anyhow!(inert(text.trim()))
            }
            _ => error,
        })
    }

    fn ask_blame(&self, inquiry: &Inquiry) -> Result<Blame> {
        if let Some(site) = self.site()? {
            return site.ask_within(
                "GET",
                &with_query(protocol::BLAME, &inquiry.pairs()),
                PATIENCE,
            );
        }
        if self.from.is_none() {
            return self.client.request(
                "GET",
                &with_query(records::BLAME, &inquiry.pairs()),
                PATIENCE,
            );
        }
        let now_us = micros(SystemTime::now());
        let (hours, mut ledger) = (hours_around(&inquiry.time(now_us)?), Gathered::default());
        let mut profile = self.records(&Filter::every_kind())?;
        // The latest few tell which mounts there are, also if nothing ran at that time.
        let starts = Vec::from_iter(profile.summaries().map(|it| it.header.start_us));
        let latest_us = starts.get(starts.len().saturating_sub(LATEST)).copied().unwrap_or(0);
        profile.retain(|Summary { header, .. }| {
            header.start_us >= latest_us
                || hours
                    .iter()
                    .any(|&hour| hour <= header.end_us && hour + HOUR_US >= header.start_us)
        });
        profile.stored().try_for_each(|record| record.map(|it| ledger.add(&it)))?;
        let mut lacks = damage(&profile);
        lacks.extend((profile.private > 0).then(|| {
            format!(
                "{} files or folders are other users', so their jobs are left out.",
                profile.private
            )
        }));
        Ok(Blame { lacks, ..inquiry.answer(&ledger, now_us)? })
    }

    pub fn stats(&self, query: &Query) -> Result<Stats> {
        if let Some(site) = self.site()? {
            return site.ask_within("GET", &with_query(protocol::STATS, &query.pairs()), PATIENCE);
        }
        // Times are those of whole jobs.
        let (filter, mut ranking) = (query.filter(), Ranking::new(query.clone()));
        let mut profile =
            self.records(&Filter { kinds: filter.kinds.clone(), ..Filter::default() })?;
        let known = profile.damaged.len();
        for mut part in profile.split() {
            let Some(job) = part.jobs().pop().filter(|it| filter.admits(&it.header)) else {
                continue;
            };
            match part.costs() {
                Ok((_, costs)) => {
                    let [user, account] = Ranking::user_and_account(&job.header);
                    ranking.add([&user, &account], &costs);
                }
                Err(error) => part.damaged.push(Damage {
                    job: job.header.name,
                    node: job.header.node.name,
                    cause: format!("{error:#}"),
                }),
            }
            profile.damaged.extend(part.damaged.into_iter().skip(known));
        }
        profile.outages.retain(|it| filter.admits_times(it.start_us, it.end_us));
        super::name_outages(&profile.outages);
        Ok(Stats { lacks: damage(&profile), ..ranking.finish() })
    }
}

fn damage(profile: &Profile) -> Vec<String> {
    let first = profile.damaged.first();
    Vec::from_iter(first.map(|it| {
        format!(
            "{} records or files could not be read, such as {}.",
            profile.damaged.len(),
            it.cause
        )
    }))
}
