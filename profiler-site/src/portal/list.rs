//! The list of jobs, with its search and its order.

use std::rc::Rc;

use axum::{
    Extension,
    extract::{Query, State},
    response::Response,
};
use minijinja::{Value, context};
use profiler_net::client::with_query;
use profiler_records::{
    analysis::FindingKind,
    profile::listing::{Job, Question},
    record::{Filter, Kind, Summary},
    text::{
        format::{bytes, count, duration, percent},
        time::{local_time, seconds},
    },
};
use serde::Deserialize;
use serde_json::json;

use super::frame::Page;
use crate::{
    access::Viewer,
    failure::Failure,
    protocol::page_of,
    state::{Effort, Shared, now_us},
    store::{Order, Reader, Search},
};

const ON_A_PAGE: usize = 100;
const MOST_WORDS: usize = 8;
/// An operator's list is of this many days, unless they choose.
const USUAL_DAYS: u32 = 7;

const COLUMNS: [(&str, Order, bool); 10] = [
    ("Job", Order::Job, true),
    ("Name", Order::Name, true),
    ("User", Order::User, true),
    ("Ended", Order::End, true),
    ("Elapsed", Order::Elapsed, false),
    ("In I/O", Order::Share, false),
    ("Read", Order::Read, false),
    ("Written", Order::Written, false),
    ("Metadata", Order::Metadata, false),
    ("Verdict", Order::Stake, true),
];

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Choice {
    q: String,
    /// 0 for all.
    days: Option<u32>,
    /// `running`, `finished` or a kind of finding.
    show: String,
    sort: Order,
    rising: bool,
    page: u32,
}

impl Choice {
    fn link(&self) -> String {
        let sort = json!(self.sort).as_str().unwrap_or_default().into();
        let pairs =
            [("q", self.q.clone()), ("show", self.show.clone()), ("sort", sort)].into_iter();
        let pairs = (pairs.filter(|it| !it.1.is_empty()))
            .chain(self.days.map(|it| ("days", it.to_string())))
            .chain(self.rising.then(|| ("rising", "true".into())))
            .chain((self.page > 0).then(|| ("page", self.page.to_string())));
        with_query("./", &Vec::from_iter(pairs))
    }

    fn jobs(&self, reader: &Reader, uid: Option<u32>, days: u32) -> anyhow::Result<Vec<Job>> {
        let running =
            ["finished", "running"].iter().position(|it| *it == self.show).map(|at| at == 1);
        let finding = Some(self.show.clone()).filter(|it| !it.is_empty() && running.is_none());
        let search = |filter: Filter, words| Search {
            question: Question {
                filter: Filter { reader: uid, ..filter },
                findings: Vec::from_iter(finding.clone()),
                running,
                ..Question::default()
            },
            words,
            order: self.sort,
            is_rising: self.rising,
            after: None,
            skip: self.page as usize * ON_A_PAGE,
            most: ON_A_PAGE + 1,
        };
        let words = self.q.split([' ', ',', '\t']).filter(|it| !it.is_empty());
        let words = Vec::from_iter(words.take(MOST_WORDS).map(String::from));
        // Ids are found however old they are.
        if !words.is_empty()
            && words.iter().all(|it| it.starts_with(|it: char| it.is_ascii_digit()))
        {
            let (jobs, _) = reader
                .jobs(&search(Filter { names: words.clone(), ..Filter::default() }, Vec::new()))?;
            if !jobs.is_empty() {
                return Ok(jobs);
            }
        }
        let since_us = (days > 0).then(|| now_us() - i64::from(days.min(36_500)) * 86_400_000_000);
        Ok(reader.jobs(&search(Filter { since_us, ..Filter::default() }, words))?.0)
    }
}

pub async fn page(
    State(site): Shared,
    Extension(viewer): Extension<Viewer>,
    Query(choice): Query<Choice>,
) -> Result<Response, Failure> {
    let own = viewer.clone();
    let make = move |reader: Rc<Reader>| {
        let days = choice.days.unwrap_or(if own.is_operator { USUAL_DAYS } else { 0 });
        let jobs = choice.jobs(&reader, own.reader(), days)?;
        let shown = COLUMNS.into_iter().filter(|it| own.is_operator || it.1 != Order::User);
        let column = |(title, sort, is_text): (&str, Order, bool)| {
            let is_chosen = choice.sort == sort;
            let rising =
                if is_chosen { !choice.rising } else { [Order::Name, Order::User].contains(&sort) };
            let way = is_chosen.then_some(if choice.rising { "ascending" } else { "descending" });
            context! { title, is_text, way, link => Choice { sort, rising, page: 0, ..choice.clone() }.link() }
        };
        let at = |page| Choice { page, ..choice.clone() }.link();
        let content = context! {
            title => "Jobs",
            q => choice.q,
            show => choice.show,
            sort => choice.sort,
            rising => choice.rising,
            days,
            findings => Vec::from_iter(FindingKind::all().map(|it| (it.name(), it.title()))),
            columns => Vec::from_iter(shown.map(column)),
            jobs => Vec::from_iter(jobs.iter().take(ON_A_PAGE).map(row)),
            previous => choice.page.checked_sub(1).map(at),
            next => (jobs.len() > ON_A_PAGE).then(|| at(choice.page.saturating_add(1))),
        };
        Ok(Page::new("list.html", 0, Some(&own), content)?)
    };
    site.read(&viewer, Effort::List, make).await?.send(&site)
}

fn row(Job { job_id, summary, gist }: &Job) -> Value {
    let Summary { header, totals, complete, .. } = summary;
    let own = &header.submission;
    context! {
        id => job_id,
        record => header.id,
        link => page_of(job_id, header),
        name => if header.kind == Kind::Job { &own.job_name } else { header.kind.name() },
        attempt => own.attempt.filter(|&it| it > 1),
        user => header.owner(),
        ended => (!header.running).then(|| local_time(header.end_us).replace('T', " ")),
        elapsed => duration(seconds(header.end_us - header.start_us)),
        share => gist.as_ref().map(|it| (percent(it.io_share), it.io_share)),
        read => bytes(totals.read_bytes as f64),
        written => bytes(totals.write_bytes as f64),
        metadata => count(totals.metadata_calls as f64),
        finding => gist.as_ref().and_then(|it| it.finding_title.as_ref()),
        verdict => gist.as_ref().map(|it| &it.verdict),
        complete,
    }
}
