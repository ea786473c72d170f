//! Decides who a request is from, and whether it is let in.

mod caller;
mod credentials;
mod files;
mod token;

use std::sync::Arc;

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
pub use caller::{Access, Caller};
pub use credentials::{Credentials, Files, TlsFiles, connector};
pub use token::read_token;
use tokio::sync::watch;
use tokio_rustls::{TlsAcceptor, rustls::pki_types::CertificateDer};

use crate::{history::Process, munge::Munge};

/// What a munge credential must carry. Without it, any service that a user or root has sent a
/// credential to could pass that on to us.
pub const MUNGE_PAYLOAD: &str = "iolens-http";

/// What a connection itself tells of its client.
pub(super) enum Peer {
    Local(Process),
    Plain,
    Tls { chain: Vec<CertificateDer<'static>> },
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("this needs a bearer token, a client certificate or a munge credential")]
    Missing,
    #[error("the bearer token is wrong")]
    Token,
    #[error("a munge credential is accepted over TLS only")]
    MungeInTheClear,
    #[error("{0}")]
    Munge(String),
    #[error("the munge credential is for another use; make one with `munge -s {MUNGE_PAYLOAD}`")]
    MungePayload,
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let text = match self {
            // The cause may name this node's files, so it is for the log alone.
            Self::Munge(_) => {
                "munge did not accept the credential; each is good for one request\n".into()
            }
            refusal => format!("{refusal}\n"),
        };
        let challenge = [(header::WWW_AUTHENTICATE, r#"Bearer realm="iolens""#)];
        (StatusCode::UNAUTHORIZED, challenge, text).into_response()
    }
}

pub struct Gate {
    credentials: watch::Sender<Arc<Credentials>>,
    munge: Munge,
}

impl Gate {
    pub fn new(credentials: Credentials, munge: Munge) -> Self {
        let credentials = watch::Sender::new(Arc::new(credentials));
        Self { credentials, munge }
    }

    /// These judge every later request, also on connections that are already open.
    pub fn replace(&self, credentials: Credentials) {
        self.credentials.send_replace(Arc::new(credentials));
    }

    pub(super) fn tls(&self) -> Option<TlsAcceptor> {
        self.credentials.borrow().tls.clone()
    }

    pub(super) async fn admit(
        &self,
        peer: &Peer,
        authorization: Option<&HeaderValue>,
    ) -> Result<Access, Refusal> {
        let chain = match peer {
            &Peer::Local(process) => {
                let caller = Caller::with_uid(process.uid);
                return Ok(Access { caller, open: true, process: Some(process) });
            }
            Peer::Plain => None,
            Peer::Tls { chain } => Some(chain),
        };
        let credentials = Arc::clone(&self.credentials.borrow());
        let presented = |wanted: &str| {
            let (scheme, value) = authorization?.to_str().ok()?.split_once(' ')?;
            scheme.eq_ignore_ascii_case(wanted).then(|| value.trim())
        };
        let open = !credentials.are_required();
        let caller = if let Some(credential) = presented("Munge") {
            chain.ok_or(Refusal::MungeInTheClear)?;
            self.munge_user(credential).await?
        } else if let Some((token, presented)) = credentials.token.as_ref().zip(presented("Bearer"))
        {
            token.is(presented).then_some(Caller::Operator).ok_or(Refusal::Token)?
        } else if chain.is_some_and(|chain| credentials.vouch_for(chain)) {
            Caller::Operator
        } else {
            open.then_some(Caller::Anonymous).ok_or(Refusal::Missing)?
        };
        Ok(Access { caller, open, process: None })
    }

    async fn munge_user(&self, credential: &str) -> Result<Caller, Refusal> {
        let decoded = self.munge.decode(credential).await;
        let decoded = decoded.map_err(|error| Refusal::Munge(format!("{error:#}")))?;
        if decoded.payload != MUNGE_PAYLOAD.as_bytes() {
            return Err(Refusal::MungePayload);
        }
        Ok(Caller::with_uid(decoded.uid))
    }
}
