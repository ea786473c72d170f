//! Stands before every closed route: it finds the viewer, and limits how often each asks.

use std::{num::NonZeroU32, sync::Arc};

use axum::{
    extract::{Request, State},
    http::StatusCode,
    middleware::Next,
    response::Response,
};
use governor::{DefaultKeyedRateLimiter, Quota};
use tower_sessions::Session;

use super::{accounts::Accounts, viewer::Identity};
use crate::failure::Failure;

pub const SESSION_KEY: &str = "identity";
const PER_SECOND: NonZeroU32 = NonZeroU32::new(100).unwrap();
const BURST: NonZeroU32 = NonZeroU32::new(500).unwrap();

pub struct Guard {
    accounts: Accounts,
    rates: DefaultKeyedRateLimiter<Identity>,
}

impl Guard {
    pub fn new(accounts: Accounts) -> Arc<Self> {
        let rates =
            DefaultKeyedRateLimiter::keyed(Quota::per_second(PER_SECOND).allow_burst(BURST));
        Arc::new(Self { accounts, rates })
    }

    pub async fn check(
        State(own): State<Arc<Self>>,
        session: Session,
        mut request: Request,
        next: Next,
    ) -> Result<Response, Failure> {
        let identity = match request.extensions().get() {
            Some(&identity) => Some(identity),
            None => session.get(SESSION_KEY).await.map_err(anyhow::Error::from)?,
        };
        let text = "you are not signed in: run `iolens login` on the cluster and open its link, \
            or give a munge credential or an operator's token";
        let identity = identity.ok_or_else(|| Failure(StatusCode::UNAUTHORIZED, text.into()))?;
        if own.rates.check_key(&identity).is_err() {
            let text = format!(
                "a user can ask {BURST} times at once, and {PER_SECOND} a second after that"
            );
            return Err(Failure(StatusCode::TOO_MANY_REQUESTS, text));
        }
        request.extensions_mut().insert(own.accounts.viewer(identity).await);
        Ok(next.run(request).await)
    }
}
