//! Signing in by a link, and out.

use std::time::Instant;

use axum::{
    extract::{Query, State},
    http::StatusCode,
    response::Redirect,
};
use serde::Deserialize;
use tower_sessions::Session;

use crate::{access::SESSION_KEY, failure::Failure, state::Shared};

#[derive(Deserialize)]
pub struct Link {
    #[serde(default)]
    code: String,
}

pub async fn login(
    State(site): Shared,
    session: Session,
    Query(Link { code }): Query<Link>,
) -> Result<Redirect, Failure> {
    let text = "this link has been used or is too old; run `iolens login` for another";
    let identity = site.logins.redeem(code.trim(), Instant::now());
    let identity = identity.ok_or(Failure(StatusCode::UNAUTHORIZED, text.into()))?;
    // An id that someone else has planted in the browser must not become the user's.
    session.cycle_id().await.map_err(anyhow::Error::from)?;
    session.insert(SESSION_KEY, identity).await.map_err(anyhow::Error::from)?;
    Ok(Redirect::to("./"))
}

pub async fn logout(session: Session) -> Result<Redirect, Failure> {
    session.flush().await.map_err(anyhow::Error::from)?;
    Ok(Redirect::to("./"))
}
