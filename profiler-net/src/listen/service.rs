//! What every connection is served with.

use std::{fmt, sync::Arc};

use axum::Router;
use hyper_util::service::TowerToHyperService;

use super::{door::Door, limits::Limits};
use crate::log_limit::LogLimit;

/// What the listeners share. Each has its own table of connections.
pub struct Service {
    pub(super) routes: TowerToHyperService<Router>,
    pub(super) door: Arc<dyn Door>,
    pub(super) limits: Limits,
    log: LogLimit,
}

impl Service {
    pub fn new(router: Router, door: Arc<dyn Door>, limits: Limits) -> Arc<Self> {
        let routes = TowerToHyperService::new(router);
        Arc::new(Self { routes, door, limits, log: LogLimit::default() })
    }

    pub(super) fn warn(&self, message: fmt::Arguments) {
        self.log.warn(format_args!("http: {message}"));
    }
}
