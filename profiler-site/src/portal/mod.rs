//! The pages for browsers. Their links are relative, so that a proxy can put them below any path.

mod downloads;
mod filesystems;
mod frame;
mod job;
mod list;
mod period;
mod rankings;
mod signing;

use std::sync::Arc;

use axum::{
    Router,
    routing::{get, post},
};

pub use self::frame::show_failure;
use crate::state::Site;

/// Those that need a viewer.
pub fn closed() -> Router<Arc<Site>> {
    Router::new()
        .route("/", get(list::page))
        .route("/compare", get(job::comparison))
        .route("/rankings", get(rankings::page))
        .route("/filesystems", get(filesystems::all))
        .route("/filesystem", get(filesystems::one))
        .route("/spell", get(filesystems::spell))
        .route("/jobs/{name}", get(job::page))
        .route("/jobs/{name}/stamp", get(job::stamp))
        .route("/jobs/{name}/{file}", get(downloads::file))
}

pub fn open() -> Router<Arc<Site>> {
    Router::new().route("/login", get(signing::login)).route("/logout", post(signing::logout))
}
