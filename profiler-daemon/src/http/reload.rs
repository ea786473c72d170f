//! The route that reloads the configuration, and answers only once that has succeeded or failed.

use std::fmt;

use axum::{Extension, Json, Router, extract::State, http::StatusCode, routing::post};
use nix::unistd::geteuid;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use super::caller::Access;

pub const RELOAD: &str = "/api/v1/reload";
/// The status of a reload that failed. The body is the cause.
pub const FAILED: StatusCode = StatusCode::UNPROCESSABLE_ENTITY;

/// The answer at [`RELOAD`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Reloaded {
    /// The changed keys that the running daemon cannot apply.
    pub needs_restart: Vec<String>,
}

impl fmt::Display for Reloaded {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("reloaded the configuration")?;
        match self.needs_restart.as_slice() {
            [] => Ok(()),
            keys => write!(out, "; restart to apply {}", keys.join(", ")),
        }
    }
}

/// A wish for a reload: where to send its outcome.
pub type Request = oneshot::Sender<Result<Reloaded, String>>;

pub fn routes(reloader: mpsc::Sender<Request>) -> Router {
    Router::new().route(RELOAD, post(reload)).with_state(reloader)
}

async fn reload(
    State(reloader): State<mpsc::Sender<Request>>,
    Extension(access): Extension<Access>,
) -> Result<Json<Reloaded>, (StatusCode, String)> {
    // Those who could send SIGHUP. An operator's credential is for reading.
    if !access.process.is_some_and(|it| it.uid == 0 || it.uid == geteuid().as_raw()) {
        let text = "only root and the daemon's own account may reload it, through its socket\n";
        return Err((StatusCode::FORBIDDEN, text.into()));
    }
    let (request, outcome) = oneshot::channel();
    // If this fails, the request is dropped, and so no outcome comes.
    let _ = reloader.send(request).await;
    match outcome.await {
        Ok(outcome) => outcome.map(Json).map_err(|cause| (FAILED, cause + "\n")),
        Err(_) => Err((StatusCode::SERVICE_UNAVAILABLE, "the daemon is stopping\n".into())),
    }
}
