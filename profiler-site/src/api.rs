//! The routes that clients ask. Each shows a user only their own jobs.

use std::{sync::Arc, time::Instant};

use axum::{
    Extension, Json, Router,
    extract::{Path, Query, State},
    http::StatusCode,
    response::Response,
    routing::{get, post},
};
use profiler_records::{
    blame::Inquiry,
    profile::listing::{Listing, Question},
    record::{Filter, Micros},
    stats,
};

use crate::{
    access::{Identity, LOGIN_LIFE, Viewer},
    failure::Failure,
    protocol::{
        About, BLAME, Fetched, JOBS, JobPage, LIST, LOGINS, Login, MOST_IDS, RECORDS, RecordPage,
        SITE, STATS,
    },
    state::{Effort, Shared, Site, now_us},
    store::Search,
};

/// In one answer. A job is never divided, so it can have more records.
const MOST_JOBS: usize = 2000;
const MOST_RECORDS: usize = 5000;
/// An answer has no further record once it has this many rows.
const MOST_ROWS: usize = 50_000;

type Pairs = Vec<(String, String)>;

pub fn routes() -> Router<Arc<Site>> {
    Router::new()
        .route(SITE, get(about))
        .route(LOGINS, post(login))
        .route(LIST, get(list))
        .route(JOBS, get(records))
        .route(&format!("{JOBS}/{{id}}"), get(load))
        .route(RECORDS, get(load_many))
        .route(BLAME, get(blame))
        .route(STATS, get(stats))
}

async fn blame(
    State(site): Shared,
    Extension(viewer): Extension<Viewer>,
    Query(inquiry): Query<Inquiry>,
) -> Result<Response, Failure> {
    if !viewer.is_operator {
        return Err(Failure::for_operators());
    }
    site.json(&viewer, Effort::Survey, move |reader| {
        Ok(reader.at_once(|| inquiry.answer(&*reader, now_us()))?)
    })
    .await
}

async fn stats(
    State(site): Shared,
    Extension(viewer): Extension<Viewer>,
    Query(query): Query<stats::Query>,
) -> Result<Response, Failure> {
    let uid = viewer.reader();
    site.json(&viewer, Effort::Survey, move |reader| Ok(reader.stats(&query, uid)?)).await
}

async fn about(State(site): Shared, Extension(viewer): Extension<Viewer>) -> Json<About> {
    let public_url = site.settings.public_url.as_ref().map(ToString::to_string);
    Json(About { user: viewer.name, operator: viewer.is_operator, public_url })
}

/// A session gives no link, or a stolen cookie could be renewed for ever.
async fn login(
    State(site): Shared,
    proven: Option<Extension<Identity>>,
) -> Result<Json<Login>, Failure> {
    let text = "a link needs a credential: run `iolens login`";
    let Extension(identity) = proven.ok_or(Failure(StatusCode::FORBIDDEN, text.into()))?;
    let code = site.logins.issue(identity, Instant::now())?;
    Ok(Json(Login { route: format!("/login?code={code}"), seconds: LOGIN_LIFE.as_secs() }))
}

/// Takes the parameter `after` out.
fn place(pairs: &mut Pairs) -> Result<Option<(Micros, i64)>, Failure> {
    let Some((_, text)) = pairs.extract_if(.., |it| it.0 == "after").last() else {
        return Ok(None);
    };
    let place = text.split_once('_').and_then(|it| it.0.parse().ok().zip(it.1.parse().ok()));
    place.map(Some).ok_or_else(|| Failure::invalid("after is the `next` of an earlier answer"))
}

fn shown((last_us, job): (Micros, i64)) -> String {
    format!("{last_us}_{job}")
}

async fn list(
    State(site): Shared,
    Extension(viewer): Extension<Viewer>,
    Query(mut pairs): Query<Pairs>,
) -> Result<Response, Failure> {
    let after = place(&mut pairs)?;
    let mut question = Question::from_pairs(pairs).map_err(Failure::invalid)?;
    question.filter.reader = viewer.reader();
    site.json(&viewer, Effort::List, move |reader| {
        let (jobs, next) =
            reader.jobs(&Search { question, after, most: MOST_JOBS, ..Search::default() })?;
        Ok(JobPage { jobs, next: next.map(shown) })
    })
    .await
}

async fn records(
    State(site): Shared,
    Extension(viewer): Extension<Viewer>,
    Query(mut pairs): Query<Pairs>,
) -> Result<Response, Failure> {
    let after = place(&mut pairs)?;
    let filter =
        Filter { reader: viewer.reader(), ..Filter::from_pairs(pairs).map_err(Failure::invalid)? };
    site.json(&viewer, Effort::List, move |reader| {
        let (jobs, next) = reader.records(&filter, after, MOST_RECORDS)?;
        let listing = Listing { jobs, ..Listing::default() };
        Ok(RecordPage { time_us: now_us(), listing, next: next.map(shown) })
    })
    .await
}

async fn load(
    State(site): Shared,
    Extension(viewer): Extension<Viewer>,
    Path(id): Path<String>,
) -> Result<Response, Failure> {
    let uid = viewer.reader();
    site.json(&viewer, Effort::Report, move |reader| {
        Ok(reader.record(&id, uid)?.map_err(|text| Failure(StatusCode::NOT_FOUND, text))?.shown())
    })
    .await
}

async fn load_many(
    State(site): Shared,
    Extension(viewer): Extension<Viewer>,
    Query(pairs): Query<Pairs>,
) -> Result<Response, Failure> {
    if pairs.len() > MOST_IDS || pairs.iter().any(|it| it.0 != "id") {
        return Err(Failure::invalid(format!("the parameter is id, up to {MOST_IDS} times")));
    }
    let uid = viewer.reader();
    site.json(&viewer, Effort::Report, move |reader| {
        let (mut all, mut rows) = (Vec::new(), 0);
        for (_, id) in pairs.iter() {
            let found = reader.record(id, uid)?;
            if let Ok(it) = &found {
                let flows: usize = it.points.iter().map(|point| point.rows()).sum();
                rows += flows + it.load_bytes() / 100 + 8 * (it.totals.len() + it.rows.count());
            }
            all.push(found.map_or_else(Fetched::Error, |it| Fetched::Record(it.into())));
            if rows >= MOST_ROWS {
                break;
            }
        }
        Ok(all)
    })
    .await
}
