//! Asks the site server.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
    rc::Rc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use bytes::Bytes;
use hyper::StatusCode;
use profiler_net::{
    client::{Error, with_query},
    remote::Remote,
};
use profiler_records::{
    profile::{
        Profile,
        listing::{Job, Question},
    },
    record::Filter,
};
use profiler_site::protocol::{
    About, Fetched, JOBS, JobPage, LIST, MOST_IDS, RECORDS, RecordPage, SITE,
};
use serde::de::DeserializeOwned;
use tokio::runtime::{self, Runtime};

use crate::cli::remark::say;

const PATIENCE: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(300);
/// Of a list that is asked for without a time or an id.
const MOST_UNASKED: usize = 10_000;

pub struct Site {
    remote: RefCell<Remote>,
    runtime: Runtime,
}

impl Site {
    pub fn new(remote: Remote) -> Result<Rc<Self>> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        Ok(Rc::new(Self { remote: remote.into(), runtime }))
    }

    pub fn ask<T: DeserializeOwned>(&self, method: &str, route: &str) -> Result<T> {
        self.ask_within(method, route, PATIENCE)
    }

    /// It waits for a server that is busy.
    pub fn ask_within<T: DeserializeOwned>(
        &self,
        method: &str,
        route: &str,
        patience: Duration,
    ) -> Result<T> {
        let (mut remote, start) = (self.remote.borrow_mut(), Instant::now());
        loop {
            let answer = self.runtime.block_on(remote.ask(method, route, Bytes::new(), patience));
            match answer.as_ref().err().and_then(|error| error.downcast_ref()) {
                Some(Error::Refused {
                    status: StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE,
                    ..
                }) if start.elapsed() < PATIENCE => thread::sleep(PAUSE),
                _ => {
                    let answer = answer.with_context(|| format!("cannot ask {}", remote.url));
                    return answer.map(|it| it.answer);
                }
            }
        }
    }

    /// Where browsers reach it, and who we are to it.
    pub fn portal(&self) -> Result<(String, String)> {
        let About { user, public_url, .. } = self.ask("GET", SITE)?;
        Ok((public_url.unwrap_or_else(|| self.remote.borrow().url.to_string()), user))
    }

    /// `take` gets each page, and gives the place of the next that is wanted.
    fn pages<T: DeserializeOwned>(
        &self,
        route: &str,
        pairs: &[(&str, String)],
        mut take: impl FnMut(T) -> Option<String>,
    ) -> Result<()> {
        let mut route_of_page = with_query(route, pairs);
        while let Some(next) = take(self.ask("GET", &route_of_page)?) {
            route_of_page = with_query(route, &[pairs, &[("after", next)]].concat());
        }
        Ok(())
    }

    /// In the order of their starts.
    pub fn jobs(&self, question: &Question) -> Result<Vec<Job>> {
        let is_open = question.filter.since_us.is_none() && question.filter.names.is_empty();
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        self.pages(LIST, &question.pairs(), |JobPage { jobs, next }| {
            // One that ends meanwhile comes again.
            all.extend(jobs.into_iter().filter(|it| seen.insert(it.summary.header.id.clone())));
            let is_enough = next.is_some() && is_open && all.len() >= MOST_UNASKED;
            is_enough.then(|| {
                say(format_args!("these are the latest {}; for others, give -S", all.len()))
            });
            next.filter(|_| !is_enough)
        })?;
        all.sort_by(|a, b| a.summary.header.order(&b.summary.header));
        Ok(all)
    }

    pub fn list(self: &Rc<Self>, filter: &Filter) -> Result<Profile> {
        let mut all = Vec::new();
        self.pages(JOBS, &filter.pairs(), |RecordPage { listing, next, .. }| {
            all.extend(listing.jobs);
            next
        })?;
        // Records are loaded in this order, so each question also asks for those that follow.
        all.sort_by(|a, b| a.header.order(&b.header));
        let ids = Vec::from_iter(all.iter().map(|it| it.header.id.clone()));
        let places = HashMap::<_, _>::from_iter(ids.iter().cloned().zip(0..));
        let (own, ahead) = (Rc::clone(self), RefCell::new(HashMap::new()));
        let fetch = move |id: &str| {
            let mut ahead = ahead.borrow_mut();
            if !ahead.contains_key(id) {
                let next = ids[places[id]..].iter().take(MOST_IDS);
                let pairs = Vec::from_iter(next.clone().map(|id| ("id", id.clone())));
                let found: Vec<Fetched> = own.ask("GET", &with_query(RECORDS, &pairs))?;
                *ahead = next.cloned().zip(found).collect();
            }
            Ok(match ahead.remove(id).context("the server gave no record")? {
                Fetched::Record(record) => Ok(*record),
                Fetched::Error(cause) => Err(cause),
            })
        };
        Ok(Profile::fetched(all, Rc::new(fetch)))
    }
}
