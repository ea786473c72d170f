//! Decides who a request is from, and whether it is let in.

use std::sync::Arc;

use axum::http::{HeaderValue, request::Parts};
use profiler_net::{
    credentials::{Audience, Credentials, Purpose, Refusal, TlsAcceptor, presented},
    listen::{Admission, Door, HEALTHY, Party, Peer, READY},
    munge::Munge,
};
use tokio::sync::watch;

use super::{
    caller::{Access, Caller},
    web,
};
use crate::history::Process;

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

    async fn access(
        &self,
        peer: &Peer,
        authorization: Option<&HeaderValue>,
    ) -> Result<Access, Refusal> {
        let (port, chain) = match *peer {
            Peer::Local { pid, uid } => {
                let (caller, process) = (Caller::with_uid(uid), Some(Process { pid, uid }));
                return Ok(Access { caller, open: true, process });
            }
            Peer::Tcp { port, ref chain, .. } => (Some(port), chain.as_ref()),
        };
        let credentials = Arc::clone(&self.credentials.borrow());
        let Credentials { operators, certificate, .. } = &*credentials;
        let open = !operators.has_any();
        let caller = if let Some(credential) = presented(authorization, "Munge") {
            chain.ok_or(Refusal::MungeInTheClear)?;
            let audience = Audience { port, certificate: certificate.as_ref(), public: None };
            Caller::with_uid(audience.user(&self.munge, credential, Purpose::AskNode).await?)
        } else if let Some(is_right) =
            presented(authorization, "Bearer").and_then(|it| operators.has_token(it))
        {
            is_right.then_some(Caller::Operator).ok_or(Refusal::Token)?
        } else if chain.is_some_and(|chain| operators.vouches_for(chain)) {
            Caller::Operator
        } else {
            open.then_some(Caller::Anonymous).ok_or(Refusal::Missing)?
        };
        Ok(Access { caller, open, process: None })
    }
}

impl Door for Gate {
    fn tls(&self) -> Option<TlsAcceptor> {
        self.credentials.borrow().tls.clone()
    }

    fn admit<'a>(
        &'a self,
        peer: &'a Peer,
        authorization: Option<&'a HeaderValue>,
        request: &'a mut Parts,
    ) -> Admission<'a> {
        Box::pin(async move {
            // These tell nothing of the node's workloads. Every other route is closed, whoever adds one.
            let path = request.uri.path();
            if [HEALTHY, READY].contains(&path) || web::has(path) {
                return Ok(None);
            }
            let access = self.access(peer, authorization).await?;
            request.extensions.insert(access);
            Ok(match access.caller {
                Caller::Operator => Some(Party::Operator),
                Caller::User(uid) => Some(Party::User(uid)),
                Caller::Anonymous => None,
            })
        })
    }
}
