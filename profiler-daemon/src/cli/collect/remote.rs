//! Asks another node's daemon, with a credential.

use std::{
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, anyhow, ensure};
use profiler_records::record::{Micros, micros};
use serde::de::DeserializeOwned;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::TcpStream,
};
use tokio_rustls::{
    TlsConnector,
    rustls::{self, pki_types::ServerName},
};

use crate::{
    cli::client::{MAX_RESPONSE_BYTES, parse},
    http::access::{self, MUNGE_PAYLOAD},
    munge::Munge,
};

const DEFAULT_CA: &str = "/etc/iolens/ca.crt";
/// How a TLS server's answer to plain HTTP begins.
const TLS_ALERT: u8 = 21;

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

/// An answer, and our clock's readings as the request left and as the answer began to arrive.
pub struct Timed<T> {
    pub answer: T,
    pub asked_us: Micros,
    pub answered_us: Micros,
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

    /// `host` may end in a port.
    pub async fn get<T: DeserializeOwned>(&self, host: &str, route: &str) -> Result<Timed<T>> {
        let own_port =
            host.rsplit_once(':').and_then(|(name, port)| Some((name, port.parse().ok()?)));
        let (name, port) = own_port.unwrap_or((host, self.port));
        let name = name.trim_matches(['[', ']']);
        let stream = TcpStream::connect((name, port)).await.context("cannot connect")?;
        stream.set_nodelay(true)?;
        let authorization = match &self.credential {
            Credential::Certificate => String::new(),
            Credential::Token(token) => format!("Authorization: Bearer {token}\r\n"),
            Credential::Munge(munge) => {
                let credential = munge.encode(MUNGE_PAYLOAD.as_bytes()).await?;
                format!("Authorization: Munge {}\r\n", credential.trim())
            }
        };
        let request = format!("GET {route} HTTP/1.0\r\n{authorization}\r\n");
        let Some(tls) = &self.tls else {
            let is_here = stream.peer_addr()?.ip().is_loopback();
            ensure!(is_here, "the token would cross the network in the clear; give --ca");
            return exchange(stream, &request).await;
        };
        let stream = tls.connect(ServerName::try_from(name.to_owned())?, stream).await;
        let stream = stream.map_err(|error| match error.get_ref().and_then(|it| it.downcast_ref()) {
            Some(rustls::Error::InvalidMessage(_)) => {
                anyhow!("it does not speak TLS; give that daemon `cert_file` and `key_file` under [web]")
            }
            _ => anyhow!(error).context("the TLS handshake failed"),
        });
        exchange(stream?, &request).await
    }
}

async fn exchange<T: DeserializeOwned>(
    mut stream: impl AsyncRead + AsyncWrite + Unpin,
    request: &str,
) -> Result<Timed<T>> {
    let asked_us = micros(SystemTime::now());
    stream.write_all(request.as_bytes()).await?;
    stream.flush().await?;
    let mut response = vec![stream.read_u8().await.context("it gave no answer")?];
    let answered_us = micros(SystemTime::now());
    ensure!(response != [TLS_ALERT], "it speaks TLS; name the CA of its certificate with --ca");
    stream
        .take(MAX_RESPONSE_BYTES)
        .read_to_end(&mut response)
        .await
        .context("its answer broke off")?;
    Ok(Timed { answer: parse(&response)?, asked_us, answered_us })
}
