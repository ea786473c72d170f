//! Asks a server at a URL, with a credential, over a connection that is kept for the next question.

use std::{fmt, str::FromStr, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use axum::body::Body;
use bytes::Bytes;
use hyper::{
    Request, Uri,
    client::conn::http1::{self, SendRequest},
    header,
    http::request,
};
use hyper_util::rt::TokioIo;
use serde::de::DeserializeOwned;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::TlsConnector;

use crate::{
    client::{self, Timed},
    credentials::{Purpose, is_loopback},
    munge::Munge,
};

const CONNECTING: Duration = Duration::from_secs(20);

/// An `https://` URL, or an `http://` one of loopback.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Url {
    pub is_tls: bool,
    /// Without brackets.
    pub host: String,
    pub port: u16,
    authority: String,
    /// Without a final slash.
    path: String,
}

impl FromStr for Url {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = || r#"expected a URL such as "https://iolens.example.org:9479""#.to_owned();
        let uri: Uri = text.trim().parse().map_err(|_| expected())?;
        let is_tls = match uri.scheme_str().map(str::to_ascii_lowercase).as_deref() {
            Some("https") => true,
            Some("http") => false,
            _ => return Err(expected()),
        };
        let (host, authority) = uri.host().zip(uri.authority()).ok_or_else(expected)?;
        let whole = uri.port().map_or(host.into(), |port| format!("{host}:{port}"));
        if host.is_empty() || whole != authority.as_str() || uri.query().is_some() {
            return Err(expected());
        }
        let host = host.trim_matches(['[', ']']).to_ascii_lowercase();
        if !is_tls && !is_loopback(&host) {
            return Err("expected https://, since plain http:// is only for loopback".into());
        }
        Ok(Self {
            is_tls,
            host,
            port: uri.port_u16().unwrap_or(if is_tls { 443 } else { 80 }),
            authority: whole.to_ascii_lowercase(),
            path: uri.path().trim_end_matches('/').into(),
        })
    }
}

impl fmt::Display for Url {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let scheme = if self.is_tls { "https" } else { "http" };
        write!(out, "{scheme}://{}{}", self.authority, self.path)
    }
}

#[derive(Clone)]
pub enum Credential {
    /// The connector has it.
    Certificate,
    Token(String),
    Munge(Munge, Purpose),
}

impl Credential {
    /// Adds it to a request for this host and port.
    pub async fn add_to(
        &self,
        request: request::Builder,
        host: &str,
        port: u16,
    ) -> Result<request::Builder> {
        let value = match self {
            Self::Certificate => return Ok(request),
            Self::Token(token) => format!("Bearer {token}"),
            Self::Munge(munge, purpose) => {
                let credential = munge.encode(purpose.payload(host, port).as_bytes()).await?;
                format!("Munge {}", credential.trim())
            }
        };
        Ok(request.header(header::AUTHORIZATION, value))
    }
}

pub struct Remote {
    pub url: Url,
    tls: Option<TlsConnector>,
    credential: Credential,
    open: Option<SendRequest<Body>>,
}

impl Remote {
    /// `tls` is asked for only if the URL needs it.
    pub fn new(
        url: Url,
        tls: impl FnOnce() -> Result<TlsConnector>,
        credential: Credential,
    ) -> Result<Self> {
        Ok(Self { tls: url.is_tls.then(tls).transpose()?, url, credential, open: None })
    }

    /// The question may be sent twice, so it must do no harm then. `patience` is for each silence.
    pub async fn ask<T: DeserializeOwned>(
        &mut self,
        method: &str,
        route: &str,
        body: Bytes,
        patience: Duration,
    ) -> Result<Timed<T>> {
        let Url { host, port, authority, path, .. } = &self.url;
        loop {
            let kept = self.open.take();
            let was_kept = kept.is_some();
            let mut sender = match kept {
                Some(sender) => sender,
                None => timeout(CONNECTING, self.connect()).await.context("cannot connect")??,
            };
            let request = Request::builder().method(method).uri(format!("{path}{route}"));
            let request = request.header(header::HOST, authority);
            let request = self.credential.add_to(request, host, *port).await?;
            match client::exchange(&mut sender, request.body(body.clone().into())?, patience).await
            {
                // The server has closed it meanwhile.
                Err(client::Error::NoAnswer(_)) if was_kept => {}
                Err(client::Error::NoAnswer(cause)) if cause.is_parse() && self.tls.is_none() => {
                    return Err(anyhow!("it does not speak plain HTTP; try https://"));
                }
                outcome => {
                    self.open = outcome.is_ok().then_some(sender);
                    return Ok(outcome?);
                }
            }
        }
    }

    async fn connect(&self) -> Result<SendRequest<Body>> {
        let Url { host, port, .. } = &self.url;
        let stream = TcpStream::connect((&**host, *port)).await.context("cannot connect")?;
        stream.set_nodelay(true)?;
        if let Some(tls) = &self.tls {
            return converse(client::secure(tls, host, stream).await?).await;
        }
        let is_here = stream.peer_addr()?.ip().to_canonical().is_loopback();
        ensure!(is_here, "{host} is not loopback here, so it needs https://");
        converse(stream).await
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<SendRequest<Body>> {
    let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    // It ends with the sender, and its failure reaches the request too.
    tokio::spawn(connection);
    Ok(sender)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_read_as_people_type_it() {
        for (text, shown, port) in [
            (" HTTPS://Site.example:9479/ ", "https://site.example:9479", 9479),
            ("https://site.example/iolens/", "https://site.example/iolens", 443),
            ("http://[::1]:1", "http://[::1]:1", 1),
            ("http://localhost", "http://localhost", 80),
        ] {
            let url: Url = text.parse().unwrap();
            assert_eq!((&*url.to_string(), url.port), (shown, port));
        }
        for text in ["", "site:9479", "ftp://a", "https://u@a", "https://a:x", "https://a/?b"] {
            assert!(text.parse::<Url>().unwrap_err().contains("a URL such as"), "{text}");
        }
        assert!("http://site:1".parse::<Url>().unwrap_err().contains("only for loopback"));
    }
}
