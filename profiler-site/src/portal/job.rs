//! A job's report, and the comparison of several.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    rc::Rc,
};

use axum::{
    Extension,
    extract::{Path, Query, State},
    http::StatusCode,
    response::Response,
};
use minijinja::context;
use profiler_net::client::escaped;
use profiler_records::{
    analysis::{
        Report,
        compare::{self, Comparison, Run},
        describe,
    },
    profile::{self, Profile},
    record::{Filter, Header},
    text::time::local_time,
};
use serde::Deserialize;

use super::frame::Page;
use crate::{
    access::Viewer,
    failure::Failure,
    protocol::page_of,
    state::{Effort, Shared},
    store::Reader,
};

/// Of one report.
const MOST_RECORDS: usize = 50_000;
const MOST_COMPARED: usize = 16;

/// What tells a job from others with its name.
#[derive(Default, Deserialize)]
pub struct Anchor {
    pub record: Option<String>,
}

/// Another user's job is like one that does not exist.
pub fn find(
    reader: &Rc<Reader>,
    uid: Option<u32>,
    name: &str,
    anchor: &Anchor,
) -> Result<Profile, Failure> {
    let source = |filter: &Filter| {
        let (all, next) =
            reader.records(&Filter { reader: uid, ..filter.clone() }, None, MOST_RECORDS)?;
        anyhow::ensure!(
            next.is_none(),
            "{name} has over {MOST_RECORDS} records; use `iolens report`"
        );
        Ok(reader.profile(all, uid))
    };
    let found = profile::find(&source, name, anchor.record.as_deref()).map_err(explained)?;
    let text = format!("no job that you may see is called {name}; it may have expired");
    Some(found.profile).filter(|it| !it.is_empty()).ok_or(Failure(StatusCode::NOT_FOUND, text))
}

/// An error that is about what the viewer asked for, unless it is the database's.
pub fn explained(error: anyhow::Error) -> Failure {
    if error.is::<rusqlite::Error>() {
        error.into()
    } else {
        Failure::invalid(format!("{error:#}"))
    }
}

/// It changes whenever the report does.
fn stamp_of(profile: &Profile) -> String {
    let mut hasher = DefaultHasher::new();
    for Header { id, end_us, running, .. } in profile.summaries().map(|it| &it.header) {
        (id, end_us, running).hash(&mut hasher);
    }
    format!("{:016x}", hasher.finish())
}

pub async fn page(
    State(site): Shared,
    Extension(viewer): Extension<Viewer>,
    Path(name): Path<String>,
    Query(anchor): Query<Anchor>,
) -> Result<Response, Failure> {
    let own = viewer.clone();
    let make = move |reader| {
        let mut profile = find(&reader, own.reader(), &name, &anchor)?;
        let report = profile.report().map_err(explained)?;
        let first = profile.summaries().next().map(|it| &it.header);
        let family = report.submission.family().filter(|_| report.family.is_none());
        let content = context! {
            // These lead to this very job, also if it was asked for by a name that others have.
            folder => escaped(&name),
            query => first.map(|it| format!("?record={}", escaped(&it.id))),
            family => family.zip(first).map(|(id, first)| (id, page_of(id, first))),
            tasks => tasks(&report, &profile),
            stamp => stamp_of(&profile),
            as_of => report.running.then(|| local_time(report.end_us).replace('T', " ")),
        };
        Ok(Page::of(&describe(&report), 1, &own, content)?)
    };
    site.read(&viewer, Effort::Report, make).await?.send(&site)
}

/// The id and the page of each part of a family.
fn tasks(report: &Report, profile: &Profile) -> String {
    let parts = report.family.iter().flat_map(|_| profile.jobs());
    let pages =
        parts.map(|it| (it.header.job_id(), page_of(&it.header.job_id(), &it.header).into()));
    serde_json::Value::Object(pages.collect()).to_string()
}

pub async fn stamp(
    State(site): Shared,
    Extension(viewer): Extension<Viewer>,
    Path(name): Path<String>,
    Query(anchor): Query<Anchor>,
) -> Result<Response, Failure> {
    let uid = viewer.reader();
    site.json(&viewer, Effort::List, move |reader| {
        Ok(stamp_of(&find(&reader, uid, &name, &anchor)?))
    })
    .await
}

pub async fn comparison(
    State(site): Shared,
    Extension(viewer): Extension<Viewer>,
    Query(pairs): Query<Vec<(String, String)>>,
) -> Result<Response, Failure> {
    let names = Vec::from_iter(pairs.into_iter().filter(|it| it.0 == "job").map(|it| it.1));
    if !(2..=MOST_COMPARED).contains(&names.len()) {
        return Err(Failure::invalid(format!("choose from 2 to {MOST_COMPARED} jobs in the list")));
    }
    let own = viewer.clone();
    let make = move |reader| {
        let report = |name: &String| {
            find(&reader, own.reader(), name, &Anchor::default())?.report().map_err(explained)
        };
        let mut reports = names.iter().map(report).collect::<Result<Vec<_>, _>>()?;
        reports.sort_by_key(|it| it.start_us);
        let runs = reports.into_iter().map(|it| Run::new(it.job_id.clone(), it));
        let document = compare::describe(&Comparison::of(runs.collect()));
        Ok(Page::of(&document, 0, &own, context! {})?)
    };
    site.read(&viewer, Effort::Report, make).await?.send(&site)
}
