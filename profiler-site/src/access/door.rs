//! Judges the credential of each request. A node's reads nothing, and nobody else's sends.

use axum::http::{HeaderValue, request::Parts};
use nix::unistd::geteuid;
use profiler_net::{
    credentials::{Audience, Credentials, Purpose, Refusal, TlsAcceptor, presented},
    listen::{Admission, Door, MAX_BODY_BYTES, Party, Peer},
};

use super::{accounts, viewer::Identity};
use crate::{
    protocol::{INTAKE, MOST_PACKED_BYTES},
    settings::Settings,
};

const READS_NOTHING: &str = "a node's credential reads nothing";

pub struct Entrance {
    pub settings: Settings,
    pub credentials: Credentials,
}

/// What a request's own credential shows.
enum Proof {
    Node,
    Operator,
    User(u32),
    Nothing,
}

impl Entrance {
    async fn proof(
        &self,
        peer: &Peer,
        authorization: Option<&HeaderValue>,
        purpose: Purpose,
    ) -> Result<Proof, Refusal> {
        let Credentials { operators, nodes, certificate, .. } = &self.credentials;
        let (port, is_private, chain) = match peer {
            Peer::Local { .. } => (None, true, &[][..]),
            Peer::Tcp { port, is_loopback, chain } => {
                (Some(*port), *is_loopback || chain.is_some(), chain.as_deref().unwrap_or_default())
            }
        };
        if let Some(credential) = presented(authorization, "Munge") {
            is_private.then_some(()).ok_or(Refusal::MungeInTheClear)?;
            let public = self.settings.public_url.as_ref().map(|it| (&*it.host, it.port));
            let audience = Audience { port, certificate: certificate.as_ref(), public };
            return audience.user(&self.settings.munge, credential, purpose).await.map(Proof::User);
        }
        if let Some(token) = presented(authorization, "Bearer") {
            return match [nodes, operators].map(|it| it.has_token(token) == Some(true)) {
                [true, _] => Ok(Proof::Node),
                [_, true] => Ok(Proof::Operator),
                _ => Err(Refusal::Token),
            };
        }
        // Where one CA is given for both, its certificates are nodes'.
        Ok(match [nodes, operators].map(|it| it.vouches_for(chain)) {
            [true, _] => Proof::Node,
            [_, true] => Proof::Operator,
            _ => Proof::Nothing,
        })
    }

    /// Whoever runs a server for this host alone can read and write its files anyway.
    fn is_own(&self, uid: u32) -> bool {
        self.settings.is_local && self.settings.public_url.is_none() && uid == geteuid().as_raw()
    }

    async fn sender(
        &self,
        peer: &Peer,
        authorization: Option<&HeaderValue>,
    ) -> Result<(), Refusal> {
        let text = match self.proof(peer, authorization, Purpose::SendToSite).await? {
            Proof::Node => return Ok(()),
            Proof::User(uid) if self.settings.senders.contains(&uid) || self.is_own(uid) => {
                return Ok(());
            }
            Proof::Nothing => return Err(Refusal::Missing),
            Proof::User(uid) => {
                format!("only nodes send records, and uid {uid} is not in nodes.munge_accounts")
            }
            Proof::Operator => {
                "only nodes send records, and this credential is an operator's".into()
            }
        };
        Err(Refusal::Forbidden(text))
    }

    /// None if only a session can tell.
    async fn reader(
        &self,
        peer: &Peer,
        authorization: Option<&HeaderValue>,
        request: &Parts,
    ) -> Result<Option<Identity>, Refusal> {
        if let (Peer::Local { .. }, Some(proxy)) = (peer, &self.settings.proxy) {
            let names =
                request.headers.get_all(&proxy.header).into_iter().filter(|it| !it.is_empty());
            match Vec::from_iter(names.map(|it| String::from_utf8_lossy(it.as_bytes())))[..] {
                [] => {}
                [ref name] => {
                    let unknown = "the proxy has signed you in under a name that this server's host does not know";
                    let uid = accounts::uid_of(name.to_string()).await;
                    return Ok(Some(Identity(Some(
                        uid.ok_or(Refusal::Forbidden(unknown.into()))?,
                    ))));
                }
                _ => return Err(Refusal::Forbidden("the proxy has named two users".into())),
            }
        }
        match self.proof(peer, authorization, Purpose::AskSite).await? {
            Proof::Node => Err(Refusal::Forbidden(READS_NOTHING.into())),
            Proof::User(uid) if self.is_own(uid) => Ok(Some(Identity(None))),
            Proof::User(uid) => Ok(Some(Identity(Some(uid)))),
            Proof::Operator => Ok(Some(Identity(None))),
            Proof::Nothing => Ok(None),
        }
    }
}

impl Door for Entrance {
    fn tls(&self) -> Option<TlsAcceptor> {
        self.credentials.tls.clone()
    }

    fn most_body_bytes(&self, path: &str) -> u64 {
        if path == INTAKE { MOST_PACKED_BYTES as u64 } else { MAX_BODY_BYTES }
    }

    fn admit<'a>(
        &'a self,
        peer: &'a Peer,
        authorization: Option<&'a HeaderValue>,
        request: &'a mut Parts,
    ) -> Admission<'a> {
        Box::pin(async move {
            if let Peer::Local { uid, .. } = *peer
                && self.settings.proxy.as_ref().is_none_or(|proxy| proxy.uid != uid)
            {
                let text =
                    format!("this socket is for the proxy, and uid {uid} is not web.proxy_account");
                return Err(Refusal::Forbidden(text));
            }
            if request.uri.path() == INTAKE {
                return self.sender(peer, authorization).await.map(|()| None);
            }
            let Some(identity) = self.reader(peer, authorization, request).await? else {
                return Ok(None);
            };
            request.extensions.insert(identity);
            Ok(Some(identity.0.map_or(Party::Operator, Party::User)))
        })
    }
}
