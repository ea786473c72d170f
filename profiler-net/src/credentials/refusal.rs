//! Why a request is not let in.

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("this needs a bearer token, a client certificate or a munge credential")]
    Missing,
    #[error("the bearer token is wrong")]
    Token,
    #[error("a munge credential is accepted over TLS only")]
    MungeInTheClear,
    #[error("{0}")]
    Munge(String),
    #[error(
        "the munge credential is for another server or use; make one with `munge -s '{0} HOST:PORT'`, \
         for the name and the port by which this one is reached"
    )]
    MungePayload(&'static str),
    /// The client is known.
    #[error("{0}")]
    Forbidden(String),
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let text = match self {
            Self::Forbidden(text) => return (StatusCode::FORBIDDEN, text + "\n").into_response(),
            // The cause may name this host's files, so it is for the log alone.
            Self::Munge(_) => {
                "munge did not accept the credential; each is good for one request\n".into()
            }
            refusal => format!("{refusal}\n"),
        };
        let challenge = [(header::WWW_AUTHENTICATE, r#"Bearer realm="iolens""#)];
        (StatusCode::UNAUTHORIZED, challenge, text).into_response()
    }
}
