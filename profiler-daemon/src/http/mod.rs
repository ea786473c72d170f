//! The HTTP output: `/metrics`, the health checks, the JSON API and the web page. It reads
//! snapshots only.

pub mod api;
mod bodies;
mod caller;
pub mod gate;
mod metrics;
mod negotiate;
mod own;
pub mod records;
mod refusal;
pub mod reload;
mod web;

use std::{io, sync::Arc};

use axum::{
    Extension, Json, Router,
    extract::{Query, State},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use flate2::{Compression, write::GzEncoder};
use profiler_net::listen::{HEALTHY, READY};
use serde::Deserialize;

use self::{
    bodies::Bodies,
    caller::{Access, Caller},
    metrics::{Detail, Format},
    refusal::{NO_SUCH_PAGE, Refusal},
};
use crate::{
    sender::{self, Statuses},
    snapshot::{Snapshot, Snapshots},
};

pub const DEFAULT_SOCKET: &str = "/run/iolens/iolens.sock";
pub const SENDING: &str = "/api/v1/sending";

/// Rendered responses that clients are still reading may take this much memory, or one response
/// if that is more. 2,000 series of reads and writes take about 35 MiB uncompressed.
const BODY_BUDGET_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Show every histogram boundary on `/metrics`, not only the powers of four.
    pub all_buckets: bool,
    /// On a node that sends its records to a site server.
    pub sending: Option<Statuses>,
}

/// Every route. Clones share their rendered responses, so one router serves all listeners.
pub fn router(settings: Settings, snapshots: Snapshots) -> Router {
    let bodies = Bodies::new(snapshots.clone(), BODY_BUDGET_BYTES);
    let document = |page| get(move |server, access, headers| json(server, access, headers, page));
    Router::new()
        .route("/metrics", get(scrape))
        .route(HEALTHY, get(async || "healthy\n"))
        .route(READY, get(ready))
        .route(api::SERIES, document(Page::Series))
        .route(api::MOUNTS, document(Page::Mounts))
        .route(api::PROBES, document(Page::Probes))
        .route(api::HOOKS, document(Page::Hooks))
        .route(SENDING, get(sending))
        .merge(web::routes())
        .fallback(async || NO_SUCH_PAGE)
        .with_state(Arc::new(Server { settings, snapshots, bodies }))
}

struct Server {
    settings: Settings,
    snapshots: Snapshots,
    bodies: Bodies<Variant>,
}

impl Server {
    fn require_a_sample(&self) -> Result<(), Refusal> {
        match self.snapshots.borrow().sequence {
            0 => Err((StatusCode::SERVICE_UNAVAILABLE, "the daemon is starting; try again\n")),
            _ => Ok(()),
        }
    }

    async fn respond(&self, page: Page, only: Option<Caller>, request: &HeaderMap) -> Response {
        let variant = Variant { page, only, gzip: negotiate::accepts_gzip(request) };
        let body = match self.bodies.get(variant, Variant::render).await {
            Ok(body) => body,
            Err(error) => {
                tracing::error!("cannot render {page:?}: {error}");
                return StatusCode::INTERNAL_SERVER_ERROR.into_response();
            }
        };
        let headers = [
            (header::CONTENT_TYPE, page.content_type()),
            (header::VARY, "accept, accept-encoding, authorization"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        let mut response = (headers, body).into_response();
        if variant.gzip {
            let gzip = HeaderValue::from_static("gzip");
            response.headers_mut().insert(header::CONTENT_ENCODING, gzip);
        }
        response
    }
}

async fn ready(State(server): State<Arc<Server>>) -> Result<&'static str, Refusal> {
    server.require_a_sample().map(|()| "ready\n")
}

async fn sending(State(server): State<Arc<Server>>) -> Result<Json<sender::Status>, Refusal> {
    let status = server.settings.sending.as_ref().map(|it| Json(it.borrow().clone()));
    status.ok_or((
        StatusCode::NOT_FOUND,
        "this node sends no records: `url` is not set under [site]\n",
    ))
}

#[derive(Deserialize)]
struct ScrapeQuery {
    #[serde(default)]
    detail: Detail,
}

async fn scrape(
    State(server): State<Arc<Server>>,
    Extension(access): Extension<Access>,
    Query(query): Query<ScrapeQuery>,
    request: HeaderMap,
) -> Result<Response, Refusal> {
    if access.confined_to().is_some() {
        return Err((StatusCode::FORBIDDEN, "/metrics is for operators; try /api/v1/series\n"));
    }
    let openmetrics = negotiate::prefers_openmetrics(&request);
    let options = metrics::Options {
        format: if openmetrics { Format::OpenMetrics } else { Format::Text },
        detail: query.detail,
        all_buckets: server.settings.all_buckets,
        sending: server.settings.sending.as_ref().map(|it| it.borrow().counts),
    };
    Ok(server.respond(Page::Metrics(options), None, &request).await)
}

async fn json(
    State(server): State<Arc<Server>>,
    Extension(access): Extension<Access>,
    request: HeaderMap,
    page: Page,
) -> Result<Response, Refusal> {
    server.require_a_sample()?;
    Ok(server.respond(page, access.confined_to(), &request).await)
}

/// A view of a snapshot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Page {
    Metrics(metrics::Options),
    Series,
    Mounts,
    Probes,
    Hooks,
}

impl Page {
    fn content_type(self) -> &'static str {
        match self {
            Self::Metrics(options) => options.format.content_type(),
            Self::Series | Self::Mounts | Self::Probes | Self::Hooks => "application/json",
        }
    }

    fn write(self, snapshot: Arc<Snapshot>, out: &mut dyn io::Write) -> io::Result<()> {
        // The encoders write a few bytes at a time, which gzip handles badly.
        let mut out = io::BufWriter::with_capacity(32 << 10, out);
        match self {
            Self::Metrics(options) => metrics::write(&snapshot, options, &mut out)?,
            Self::Series => api::write_series(&snapshot, &mut out)?,
            Self::Mounts => api::write_mounts(&snapshot, &mut out)?,
            Self::Probes => api::write_probes(&snapshot, &mut out)?,
            Self::Hooks => api::write_hooks(&snapshot, &mut out)?,
        }
        out.into_inner()?;
        Ok(())
    }
}

/// Everything but the snapshot that decides a response's bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Variant {
    page: Page,
    /// Show the workloads of this caller alone.
    only: Option<Caller>,
    gzip: bool,
}

impl Variant {
    fn render(self, snapshot: Arc<Snapshot>, out: &mut dyn io::Write) -> io::Result<()> {
        let own = self.only.map(|caller| Arc::new(own::part(&snapshot, caller)));
        let snapshot = own.unwrap_or(snapshot);
        if !self.gzip {
            return self.page.write(snapshot, out);
        }
        let mut gzip = GzEncoder::new(out, Compression::fast());
        self.page.write(snapshot, &mut gzip)?;
        gzip.try_finish()
    }
}
