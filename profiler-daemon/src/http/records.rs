//! The routes of the history: jobs, files, marks and runs. All that they show is private to its owner.

use std::{sync::Arc, time::SystemTime};

use axum::{
    Extension, Router,
    extract::{Path, Query, State},
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use profiler_net::budget::Budget;
use profiler_records::{
    blame::{FOR_OPERATORS, Inquiry},
    names::Workload,
    profile::listing::Listing,
    record::{Filter, Micros, micros},
};
use serde::{Deserialize, Serialize};
use tokio::task;

use super::caller::{Access, Caller};
use crate::history::{self, History, Process};

pub const JOBS: &str = "/api/v1/jobs";
pub const BLAME: &str = "/api/v1/blame";
pub const FILES: &str = "/api/v1/files";
pub const HERE: &str = "/api/v1/here";
pub const MARKS: &str = "/api/v1/marks";
pub const RUNS: &str = "/api/v1/runs";

/// For answers that clients are still reading.
const BUDGET_MIB: u32 = 48;

/// The document at [`JOBS`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Jobs {
    /// The node's clock, as it answered.
    pub time_us: Micros,
    #[serde(flatten)]
    pub listing: Listing,
}

/// The answer at [`MARKS`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Marked {
    /// Such as `job 42`. Empty if the caller is in nothing that has a record yet.
    pub marked: Vec<String>,
}

/// The answer at [`RUNS`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Begun {
    pub id: String,
}

struct Server {
    history: History,
    budget: Budget,
}

pub fn routes(history: History) -> Router {
    let budget = Budget::new(BUDGET_MIB);
    let run = |end| move |server, access, id| run(server, access, id, end);
    Router::new()
        .route(JOBS, get(list))
        .route(&format!("{JOBS}/{{id}}"), get(load))
        .route(BLAME, get(blame))
        .route(FILES, get(files))
        .route(HERE, get(here))
        .route(MARKS, post(mark))
        .route(RUNS, post(begin_run))
        .route(&format!("{RUNS}/{{id}}"), get(run(false)).delete(run(true)))
        .with_state(Arc::new(Server { history, budget }))
}

struct Refusal(StatusCode, String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1 + "\n").into_response()
    }
}

impl From<history::Error> for Refusal {
    fn from(error: history::Error) -> Self {
        let status = match error {
            history::Error::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            history::Error::NotFound | history::Error::NotRecorded(_) => StatusCode::NOT_FOUND,
            history::Error::Private => StatusCode::FORBIDDEN,
            history::Error::Damaged(_) => StatusCode::INTERNAL_SERVER_ERROR,
            history::Error::Invalid(_) | history::Error::Unanswerable(_) => StatusCode::BAD_REQUEST,
            history::Error::Limit(_) => StatusCode::TOO_MANY_REQUESTS,
            history::Error::Follow(_) => StatusCode::CONFLICT,
        };
        Self(status, error.to_string())
    }
}

impl Server {
    fn json(&self, document: &impl Serialize) -> Result<Response, Refusal> {
        self.json_within(Some(&self.budget), document)
    }

    fn json_within(
        &self,
        budget: Option<&Budget>,
        document: &impl Serialize,
    ) -> Result<Response, Refusal> {
        let bytes = task::block_in_place(|| serde_json::to_vec(document))
            .map_err(|error| Refusal(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?;
        let body = match budget {
            Some(budget) => budget
                .hold(bytes)
                .map_err(|it| Refusal(StatusCode::SERVICE_UNAVAILABLE, it.to_string()))?,
            None => bytes.into(),
        };
        let headers = [
            (header::CONTENT_TYPE, "application/json"),
            (header::CACHE_CONTROL, "no-store"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        Ok((headers, body).into_response())
    }
}

/// The user whose records alone the caller may see, or none for an operator.
fn reader(access: Access) -> Result<Option<u32>, Refusal> {
    let text = "the history is private: use the Unix socket, munge or an operator's credential";
    match access.caller {
        Caller::Operator => Ok(None),
        Caller::User(uid) => Ok(Some(uid)),
        Caller::Anonymous => Err(Refusal(StatusCode::FORBIDDEN, text.into())),
    }
}

fn local(access: Access) -> Result<Process, Refusal> {
    let text = "this concerns the calling process, so it needs the Unix socket";
    access.process.ok_or_else(|| Refusal(StatusCode::FORBIDDEN, text.into()))
}

type Shared = State<Arc<Server>>;

async fn list(
    State(server): Shared,
    Extension(access): Extension<Access>,
    Query(query): Query<Vec<(String, String)>>,
) -> Result<Response, Refusal> {
    let reader = reader(access)?;
    let filter =
        Filter::from_pairs(query).map_err(|text| Refusal(StatusCode::BAD_REQUEST, text))?;
    let filter = Filter { reader, ..filter };
    let listing = server.history.list(filter).await?;
    server.json(&Jobs { time_us: micros(SystemTime::now()), listing })
}

async fn load(
    State(server): Shared,
    Extension(access): Extension<Access>,
    Path(id): Path<String>,
) -> Result<Response, Refusal> {
    let mut record = server.history.load(id, reader(access)?).await?;
    server.history.add_setbacks(&mut record).await;
    server.json(&record.shown())
}

async fn blame(
    State(server): Shared,
    Extension(access): Extension<Access>,
    Query(inquiry): Query<Inquiry>,
) -> Result<Response, Refusal> {
    if access.caller != Caller::Operator {
        return Err(Refusal(StatusCode::FORBIDDEN, FOR_OPERATORS.into()));
    }
    server.json(&server.history.blame(inquiry).await?)
}

/// The labels that tell which record a workload counts in.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct FilesQuery {
    scheduler: String,
    job_id: String,
    cgroup: String,
    container: String,
}

async fn files(
    State(server): Shared,
    Extension(access): Extension<Access>,
    Query(FilesQuery { scheduler, job_id, cgroup, container }): Query<FilesQuery>,
) -> Result<Response, Refusal> {
    let workload = Workload { scheduler, job_id, container, ..Workload::plain(cgroup) };
    server.json(&server.history.files(workload, reader(access)?).await?)
}

async fn here(
    State(server): Shared,
    Extension(access): Extension<Access>,
) -> Result<Response, Refusal> {
    server.json(&server.history.here(local(access)?).await?)
}

#[derive(Deserialize)]
struct MarkQuery {
    name: String,
}

async fn mark(
    State(server): Shared,
    Extension(access): Extension<Access>,
    Query(query): Query<MarkQuery>,
) -> Result<Response, Refusal> {
    server.json(&Marked { marked: server.history.mark(local(access)?, &query.name).await? })
}

async fn begin_run(
    State(server): Shared,
    Extension(access): Extension<Access>,
) -> Result<Response, Refusal> {
    server.json(&Begun { id: server.history.begin_run(local(access)?).await? })
}

async fn run(
    State(server): Shared,
    Extension(access): Extension<Access>,
    Path(id): Path<String>,
    end: bool,
) -> Result<Response, Refusal> {
    let record = server.history.run(local(access)?, id, end).await?;
    // A run's last answer cannot be asked for again.
    server.json_within((!end).then_some(&server.budget), &record)
}
