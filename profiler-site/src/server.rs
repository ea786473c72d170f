//! Joins the routes to the listeners.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::{Context, Result};
use axum::{
    Extension, Router,
    extract::State,
    http::{HeaderValue, StatusCode, header},
    middleware,
    response::Response,
    routing::get,
};
use profiler_net::{
    credentials::Credentials,
    listen::{HEALTHY, Limits, READY, Service},
    socket_file::{self, SocketFile},
};
use tokio::{
    net::{TcpListener, UnixListener},
    task,
};

use crate::{
    access::{self, Accounts, Entrance, Guard, Viewer},
    api, chores, dataset,
    failure::Failure,
    intake::Intake,
    metrics, portal,
    settings::{Dataset, Settings},
    state::{Shared, Site},
    store::Store,
};

/// It serves until its runtime ends.
pub struct Server {
    _proxy_socket: Option<SocketFile>,
}

impl Server {
    pub fn start(settings: Settings, store: Store, port: TcpListener) -> Result<Self> {
        let credentials = Credentials::load(&settings.credentials)?;
        let intake = Intake::start(store.clone(), store.reader()?.server()?)?;
        if let Some(Dataset { folder, .. }) = &settings.dataset {
            dataset::make_folder(folder)
                .with_context(|| format!("cannot make {}", folder.display()))?;
        }
        chores::start(&store, settings.clone())?;
        let site = Arc::new(Site::new(settings.clone(), store, settings.url(port.local_addr()?)));
        let limits = Limits {
            connections: 1024,
            request: Duration::from_secs(60),
            idle: Duration::from_secs(120),
            grace: Duration::from_secs(5),
            ..Limits::default()
        };
        let proxy = settings.proxy.as_ref().map(|it| {
            socket_file::bind(&it.socket)
                .with_context(|| format!("cannot listen on {}", it.socket.display()))
        });
        let (socket, _proxy_socket) = proxy.transpose()?.unzip();
        let service = Service::new(
            routes(site, intake),
            Arc::new(Entrance { settings, credentials }),
            limits,
        );
        if let Some(socket) = socket {
            tokio::spawn(Arc::clone(&service).serve_unix(UnixListener::from_std(socket)?));
        }
        tokio::spawn(service.serve_tcp(port));
        Ok(Self { _proxy_socket })
    }
}

fn routes(site: Arc<Site>, intake: Arc<Intake>) -> Router {
    let Settings { credentials, public_url, operators, is_local, .. } = &site.settings;
    let guard = Guard::new(Accounts::new(operators.clone()));
    let guard = middleware::from_fn_with_state(guard, Guard::check);
    let mut own = Router::new().route("/metrics", get(scrape));
    // As on a node, they are open to this host until operators have a credential.
    if credentials.operators.has_any() || !is_local || site.settings.proxy.is_some() {
        own = own.route_layer(guard.clone());
    }
    let is_secure = credentials.tls.is_some() || public_url.as_ref().is_some_and(|it| it.is_tls);
    let pages = portal::closed().route_layer(guard.clone()).merge(portal::open());
    (api::routes().route_layer(guard))
        .merge(pages.layer(middleware::from_fn(portal::show_failure)))
        .merge(own.route(READY, get(ready)).route(HEALTHY, get(async || "healthy\n")))
        .layer(access::sessions(is_secure))
        .layer(Extension(Arc::clone(&intake)))
        .with_state(Arc::clone(&site))
        .merge(intake.routes())
        .fallback(async || (StatusCode::NOT_FOUND, "no such page; try /\n"))
        .layer(middleware::map_response_with_state(site, finish))
}

async fn finish(State(site): Shared, mut response: Response) -> Response {
    if response.headers().contains_key(header::RETRY_AFTER) {
        site.refused.fetch_add(1, Ordering::Relaxed);
    }
    for (name, value) in [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn ready(Extension(intake): Extension<Arc<Intake>>) -> (StatusCode, &'static str) {
    match intake.tally().trouble {
        None => (StatusCode::OK, "ready\n"),
        Some(_) => (StatusCode::SERVICE_UNAVAILABLE, "it cannot store records; see its log\n"),
    }
}

async fn scrape(
    State(site): Shared,
    Extension(intake): Extension<Arc<Intake>>,
    viewer: Option<Extension<Viewer>>,
) -> Result<Response, Failure> {
    if viewer.is_some_and(|it| !it.is_operator) {
        return Err(Failure(StatusCode::FORBIDDEN, "/metrics is for operators".into()));
    }
    let text = task::block_in_place(|| metrics::render(&site, &intake))?;
    site.answer("text/plain; version=0.0.4; charset=utf-8", text.into())
}
