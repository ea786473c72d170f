//! What every connection is served with.

use std::{fmt, sync::Arc};

use axum::Router;
use hyper_util::service::TowerToHyperService;

use super::limits::Limits;
use crate::{http::access::Gate, log_limit::LogLimit};

/// What the listeners share. Each has its own table of connections.
pub struct Service {
    pub(super) routes: TowerToHyperService<Router>,
    pub(super) gate: Arc<Gate>,
    pub(super) limits: Limits,
    log: LogLimit,
}

impl Service {
    pub fn new(router: Router, gate: Arc<Gate>, limits: Limits) -> Arc<Self> {
        let routes = TowerToHyperService::new(router);
        Arc::new(Self { routes, gate, limits, log: LogLimit::default() })
    }

    pub(super) fn warn(&self, message: fmt::Arguments) {
        self.log.warn(format_args!("http: {message}"));
    }
}
