//! Asks another node's daemon, with a credential.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use axum::body::Body;
pub use profiler_net::client::Timed;
use profiler_net::{
    client,
    credentials::{Purpose, TlsConnector},
    remote::Credential,
};
use serde::de::DeserializeOwned;
use tokio::net::TcpStream;

use crate::{cli::credentials::Credentials, config::default_ca};

pub struct Remote {
    port: u16,
    tls: Option<TlsConnector>,
    credential: Credential,
}

impl Remote {
    pub fn new(port: u16, flags: &Credentials) -> Result<Self> {
        let ca = flags.ca.clone().or_else(default_ca);
        ensure!(
            ca.is_some() || flags.token_file.is_some() && flags.cert.is_none(),
            "the daemons are asked over TLS, and there is no /etc/iolens/ca.crt; name the CA of their \
             certificates with --ca or IOLENS_CA"
        );
        let tls = ca.map(|ca| flags.connector(Some(&ca))).transpose()?;
        Ok(Self { port, tls, credential: flags.credential(Purpose::AskNode)? })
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
        let request = self.credential.add_to(request, name, port).await?.body(Body::empty())?;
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
