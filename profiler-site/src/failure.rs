//! The answer to a request that is not served.

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use profiler_net::{budget::Spent, log_limit::LogLimit};
use profiler_records::blame::{FOR_OPERATORS, Unanswerable};

static LOG: LogLimit = LogLimit::new();

#[derive(Clone, Debug)]
pub struct Failure(pub StatusCode, pub String);

impl Failure {
    pub fn invalid(text: impl Into<String>) -> Self {
        Self(StatusCode::BAD_REQUEST, text.into())
    }

    pub fn for_operators() -> Self {
        Self(StatusCode::FORBIDDEN, FOR_OPERATORS.into())
    }

    pub fn busy(text: impl Into<String>) -> Self {
        Self(StatusCode::SERVICE_UNAVAILABLE, text.into())
    }
}

/// The cause may name files or other users' jobs, so it is for the log alone.
impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        if let Some(question) = error.downcast_ref::<Unanswerable>() {
            return Self::invalid(question.to_string());
        }
        LOG.warn(format_args!("cannot answer a request: {error:#}"));
        Self(StatusCode::INTERNAL_SERVER_ERROR, "the server has failed; its log says why".into())
    }
}

impl From<Spent> for Failure {
    fn from(spent: Spent) -> Self {
        Self::busy(spent.to_string())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let mut response = (self.0, format!("{}\n", self.1)).into_response();
        match self.0 {
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => {
                response.headers_mut().insert(header::RETRY_AFTER, 1.into());
            }
            StatusCode::UNAUTHORIZED => {
                let challenge = header::HeaderValue::from_static(r#"Bearer realm="iolens""#);
                response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
            }
            _ => {}
        }
        // The portal shows it as a page.
        response.extensions_mut().insert(self);
        response
    }
}
