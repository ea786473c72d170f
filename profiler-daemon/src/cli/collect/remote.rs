//! Asks another node's daemon, with a credential.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use axum::{body::Body, http::header::AUTHORIZATION};
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

pub use crate::http::client::Timed;
use crate::{
    http::{
        access::{self, MUNGE_PAYLOAD},
        client,
    },
    munge::Munge,
};

const DEFAULT_CA: &str = "/etc/iolens/ca.crt";

#[derive(clap::Args)]
pub struct Flags {
    /// The daemons' port, for the hosts that give none
    #[arg(long, default_value_t = 9478)]
    port: u16,

    /// The CA of the daemons' certificates [default: /etc/iolens/ca.crt if it exists]
    #[arg(long, env = "IOLENS_CA", value_name = "FILE")]
    ca: Option<PathBuf>,

    /// An operator's client certificate, in place of munge
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,

    /// Its private key
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,

    /// A file with the operators' token, in place of munge
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,

    /// Where munged listens [default: munge's own]
    #[arg(long, value_name = "PATH")]
    munge_socket: Option<PathBuf>,
}

enum Credential {
    Certificate,
    Token(String),
    Munge(Munge),
}

pub struct Remote {
    port: u16,
    tls: Option<TlsConnector>,
    credential: Credential,
}

impl Remote {
    pub fn new(flags: Flags) -> Result<Self> {
        let Flags { port, ca, cert, key, token_file, munge_socket } = flags;
        let ca = ca.or_else(|| Path::new(DEFAULT_CA).exists().then(|| DEFAULT_CA.into()));
        ensure!(
            ca.is_some() || token_file.is_some() && cert.is_none(),
            "the daemons are asked over TLS, and there is no {DEFAULT_CA}; name the CA of their \
             certificates with --ca or IOLENS_CA"
        );
        let identity = cert.as_deref().zip(key.as_deref());
        let tls = ca.map(|ca| access::connector(&ca, identity)).transpose()?;
        let credential = match token_file {
            Some(path) => Credential::Token(access::read_token(&path)?),
            None if cert.is_some() => Credential::Certificate,
            None => Credential::Munge(Munge::new(munge_socket)),
        };
        Ok(Self { port, tls, credential })
    }

    /// `host` may end in a port. The caller limits the time.
    pub async fn get<T: DeserializeOwned>(&self, host: &str, route: &str) -> Result<Timed<T>> {
        let own_port =
            host.rsplit_once(':').and_then(|(name, port)| Some((name, port.parse().ok()?)));
        let (name, port) = own_port.unwrap_or((host, self.port));
        let name = name.trim_matches(['[', ']']);
        let stream = TcpStream::connect((name, port)).await.context("cannot connect")?;
        stream.set_nodelay(true)?;
        let request = client::request("GET", host, route);
        let request = match &self.credential {
            Credential::Certificate => request,
            Credential::Token(token) => request.header(AUTHORIZATION, format!("Bearer {token}")),
            Credential::Munge(munge) => {
                let credential = munge.encode(MUNGE_PAYLOAD.as_bytes()).await?;
                request.header(AUTHORIZATION, format!("Munge {}", credential.trim()))
            }
        };
        let request = request.body(Body::empty())?;
        let answer = if let Some(tls) = &self.tls {
            client::ask(client::secure(tls, name, stream).await?, request, Duration::MAX).await
        } else {
            let is_here = stream.peer_addr()?.ip().is_loopback();
            ensure!(is_here, "the token would cross the network in the clear; give --ca");
            client::ask(stream, request, Duration::MAX).await
        };
        answer.map_err(|error| match error {
            client::Error::SpeaksTls => {
                anyhow!("{error}; name the CA of its certificate with --ca")
            }
            error => error.into(),
        })
    }
}
