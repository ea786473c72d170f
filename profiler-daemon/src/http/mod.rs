//! The HTTP output: `/metrics`, the health checks, the JSON API and the web page. It reads
//! snapshots and records only.

pub mod api;
mod bodies;
mod caller;
pub mod gate;
mod metrics;
mod negotiate;
mod own;
mod recent;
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
    recent::Readings,
    refusal::{NO_SUCH_PAGE, Refusal},
};
use crate::{
    history::History,
    sender::{self, Statuses},
    snapshot::{Snapshot, Snapshots},
};

pub const DEFAULT_SOCKET: &str = "/run/iolens/iolens.sock";
pub const SENDING: &str = "/api/v1/sending";

/// Rendered responses that clients are still reading may take this much memory, or one response
/// if that is more. 2,000 series of reads and writes take about 35 MiB uncompressed.
const BODY_BUDGET_BYTES: usize = 64 << 20;

#[derive(Clone, Default)]
pub struct Settings {
    /// Show every histogram boundary on `/metrics`, not only the powers of four.
    pub all_buckets: bool,
    /// On a node that sends its records to a site server.
    pub sending: Option<Statuses>,
    /// What the web page begins with.
    pub history: Option<History>,
}

/// Every route. Clones share their rendered responses, so one router serves all listeners.
pub fn router(settings: Settings, snapshots: Snapshots) -> Router {
    let bodies = Bodies::new(snapshots.clone(), BODY_BUDGET_BYTES);
    let readings = Readings::new(settings.history.clone(), snapshots.clone());
    let document = |page| get(move |server, access, headers| json(server, access, headers, page));
    Router::new()
        .route("/metrics", get(scrape))
        .route(HEALTHY, get(async || "healthy\n"))
        .route(READY, get(ready))
        .route(api::SERIES, document(Page::Series))
        .route(api::RECENT, get(recent))
        .route(api::MOUNTS, document(Page::Mounts))
        .route(api::PROBES, document(Page::Probes))
        .route(api::HOOKS, document(Page::Hooks))
        .route(SENDING, get(sending))
        .merge(web::routes())
        .fallback(async || NO_SUCH_PAGE)
        .with_state(Arc::new(Server { settings, snapshots, bodies, readings }))
}

struct Server {
    settings: Settings,
    snapshots: Snapshots,
    bodies: Bodies<Variant>,
    readings: Readings,
}

impl Server {
    fn require_a_sample(&self) -> Result<(), Refusal> {
        match self.snapshots.borrow().sequence {
            0 => Err((StatusCode::SERVICE_UNAVAILABLE, "the daemon is starting; try again\n")),
            _ => Ok(()),
        }
    }

    async fn respond(&self, page: Page, only: Option<Caller>, request: &HeaderMap) -> Response {
        let write = move |snapshot: &Snapshot, out: &mut Buffered| {
            let own = only.map(|caller| own::part(snapshot, caller));
            page.write(own.as_ref().unwrap_or(snapshot), out)
        };
        self.send(Source::Newest(page), only, request, write).await
    }

    async fn send(
        &self,
        source: Source,
        only: Option<Caller>,
        request: &HeaderMap,
        write: impl FnOnce(&Snapshot, &mut Buffered) -> io::Result<()> + Send + 'static,
    ) -> Response {
        let variant = Variant { source, only, gzip: negotiate::accepts_gzip(request) };
        let body = self.bodies.get(variant, |variant, snapshot, out| {
            encode(variant.gzip, out, |out| write(&snapshot, out))
        });
        let body = match body.await {
            Ok(body) => body,
            Err(error) => {
                tracing::error!("cannot render {source:?}: {error}");
                return StatusCode::INTERNAL_SERVER_ERROR.into_response();
            }
        };
        let headers = [
            (header::CONTENT_TYPE, source.content_type()),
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

async fn recent(
    State(server): State<Arc<Server>>,
    Extension(access): Extension<Access>,
    request: HeaderMap,
) -> Result<Response, Refusal> {
    server.require_a_sample()?;
    let reading = server.readings.get().await;
    let reading = reading.ok_or((StatusCode::SERVICE_UNAVAILABLE, "the daemon is stopping\n"))?;
    let (source, only) = (Source::Recent(reading.snapshot.sequence), access.confined_to());
    Ok(server.send(source, only, &request, move |_, out| reading.write(only, out)).await)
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
    fn write(self, snapshot: &Snapshot, out: &mut Buffered) -> io::Result<()> {
        match self {
            Self::Metrics(options) => metrics::write(snapshot, options, out),
            Self::Series => api::write_series(snapshot, out),
            Self::Mounts => api::write_mounts(snapshot, out),
            Self::Probes => api::write_probes(snapshot, out),
            Self::Hooks => api::write_hooks(snapshot, out),
        }
    }
}

/// What a response is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Source {
    Newest(Page),
    /// The reading of the last minutes that ends with the sample of this number.
    Recent(u64),
}

impl Source {
    fn content_type(self) -> &'static str {
        match self {
            Self::Newest(Page::Metrics(options)) => options.format.content_type(),
            _ => "application/json",
        }
    }
}

/// Everything but the snapshot that decides a response's bytes.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Variant {
    source: Source,
    /// Show the workloads of this caller alone.
    only: Option<Caller>,
    gzip: bool,
}

/// The encoders write a few bytes at a time, which gzip handles badly.
type Buffered<'a> = io::BufWriter<&'a mut dyn io::Write>;

fn encode(
    gzip: bool,
    out: &mut dyn io::Write,
    write: impl FnOnce(&mut Buffered) -> io::Result<()>,
) -> io::Result<()> {
    if gzip {
        let mut gzip = GzEncoder::new(out, Compression::fast());
        encode_plain(&mut gzip, write)?;
        gzip.try_finish()
    } else {
        encode_plain(out, write)
    }
}

fn encode_plain(
    out: &mut dyn io::Write,
    write: impl FnOnce(&mut Buffered) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = io::BufWriter::with_capacity(32 << 10, out);
    write(&mut out)?;
    out.into_inner()?;
    Ok(())
}
