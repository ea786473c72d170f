//! The report on the records of one job, or of all parts of one array or heterogeneous job.

use std::collections::HashMap;

use anyhow::{Result, bail};

use super::{gathered::Profile, groups};
use crate::{
    analysis::{Analysis, Report, Tasks},
    record::{Header, Kind, Record, Summary},
    stats::{Costs, Tally},
    text::terminal::inert,
};

impl Profile {
    /// One of them, if it has several parts of one array or heterogeneous job and nothing else.
    pub fn family(&self) -> Option<&Header> {
        let headers = || self.summaries().map(|it| &it.header);
        let part = headers().find(|it| it.submission.family().is_some())?;
        let jobs = groups::by_job(self.summaries());
        let id = part.submission.family()?;
        let is_whole = jobs.iter().all(|job| job.iter().any(|it| it.header.answers_to(id)));
        (is_whole && headers().any(|it| it.number() != part.number()) && jobs.len() > 1)
            .then_some(part)
    }

    /// Two of them, if its records are of more than one job. The tasks of one may run different programs.
    pub fn two_jobs(&self) -> Option<[String; 2]> {
        let family = self.family().and_then(|it| it.submission.family());
        let numbered = self.summaries().map(|it| &it.header).filter(|it| it.number() != it.name);
        let numbers = HashMap::<_, _>::from_iter(numbered.map(|it| (&it.name, it.number())));
        let name = |Summary { header, .. }: &Summary| match header.kind {
            Kind::Run => "a run".into(),
            kind => {
                let own = family.or(numbers.get(&header.name).copied()).unwrap_or(&header.name);
                format!("{} {}", kind.name(), inert(own))
            }
        };
        let with_owner = |it: &Summary| {
            let uid = it.header.settled_owner().filter(|_| it.header.kind == Kind::Job)?;
            Some(format!("{} of user {uid}", name(it)))
        };
        let with_cluster = |it: &Summary| {
            let cluster = Some(&it.header.node.cluster).filter(|cluster| !cluster.is_empty())?;
            (it.header.kind == Kind::Job).then(|| format!("{} on {}", name(it), inert(cluster)))
        };
        two_of(self.summaries().map(name))
            .or_else(|| two_of(self.summaries().filter_map(with_cluster)))
            .or_else(|| two_of(self.summaries().filter_map(with_owner)))
    }

    pub fn report(&mut self) -> Result<Report> {
        if let Some([one, other]) = self.two_jobs() {
            bail!("it holds both {one} and {other}; take one out with `iolens collect`");
        }
        let family = self.family().map(|it| it.submission.of_family());
        let mut report = self.merged()?;
        if let Some(submission) = family {
            report.name = submission.family().unwrap_or_default().into();
            report.job_id =
                [&*report.name, &submission.step].join(".").trim_end_matches('.').into();
            report.submission = submission;
            let mut tasks = Tasks::default();
            // The report on all has named those that cannot be read.
            self.split().iter_mut().flat_map(Self::merged).for_each(|it| tasks.add(it));
            tasks.finish(&mut report);
        }
        Ok(report)
    }

    /// For one job: its report, and what it cost.
    pub fn costs(&mut self) -> Result<(Report, Costs)> {
        let mut tally = Tally::default();
        let report = self.merged_with(|record| tally.add(record))?;
        let costs = tally.finish(&report);
        Ok((report, costs))
    }

    fn merged(&mut self) -> Result<Report> {
        self.merged_with(|_| {})
    }

    fn merged_with(&mut self, mut visit: impl FnMut(&Record)) -> Result<Report> {
        let mut headers = Vec::from_iter(self.summaries().map(|summary| summary.header.clone()));
        let mut records = self.records().inspect(|it| it.iter().for_each(&mut visit));
        let Some(first) = records.next().transpose()? else {
            drop(records);
            bail!(self.damaged.pop().map_or("it holds no record".into(), |it| inert(it.cause)));
        };
        // A running job has gone on since it was listed.
        headers.retain(|header| header.id != first.header.id);
        let mut analysis = Analysis::new(&first.header, &Vec::from_iter(&headers));
        analysis.add(&first);
        records.try_for_each(|record| record.map(|it| analysis.add(&it)))?;
        drop(records);
        Ok(analysis.finish(self.missing()))
    }
}

fn two_of(mut all: impl Iterator<Item = String>) -> Option<[String; 2]> {
    let first = all.next()?;
    Some([all.find(|other| *other != first)?, first])
}
