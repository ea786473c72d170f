//! Asks a server one question over a connection that the caller made. It starts no task or thread.

use std::{
    convert::Infallible,
    future::{self, poll_fn},
    pin::Pin,
    time::{Duration, SystemTime},
};

use anyhow::anyhow;
use axum::body::Body;
use bytes::Bytes;
use http_body::Body as _;
use hyper::{
    Request, StatusCode,
    client::conn::http1::{self, SendRequest},
    header,
    http::request,
};
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use profiler_records::{
    record::{Micros, micros},
    text::terminal::inert,
};
use serde::de::DeserializeOwned;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::timeout,
};
use tokio_rustls::{
    TlsConnector,
    client::TlsStream,
    rustls::{self, pki_types::ServerName},
};

const MAX_ANSWER_BYTES: usize = 256 << 20;
/// How a TLS server's answer to plain HTTP begins.
const TLS_ALERT: u8 = 21;
const REMEDY: &str = "check that it is an iolens daemon of this version";

/// The caller says who "it" is.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("silent for {} seconds", .0.as_secs())]
    Silent(Duration),
    #[error("it gave no answer")]
    NoAnswer(#[source] hyper::Error),
    #[error("it speaks TLS")]
    SpeaksTls,
    #[error("it does not speak HTTP; {REMEDY}")]
    NotHttp,
    #[error("its answer broke off")]
    BrokeOff(#[source] hyper::Error),
    #[error("its answer is over {} MiB", MAX_ANSWER_BYTES >> 20)]
    TooLarge,
    #[error("status {}: {}", status.as_u16(), brief(text))]
    Refused { status: StatusCode, text: String, retry_after: Option<Duration> },
    #[error("{}; {REMEDY}", brief(&.0.to_string()))]
    Unreadable(serde_json::Error),
}

fn brief(text: &str) -> String {
    inert(text.trim().chars().take(300).collect::<String>())
}

/// An answer, and our clock's readings as the request left and as the answer began to arrive.
pub struct Timed<T> {
    pub answer: T,
    pub asked_us: Micros,
    pub answered_us: Micros,
}

/// The start of a request for [`ask`].
pub fn request(method: &str, host: &str, route: &str) -> request::Builder {
    let request = Request::builder().method(method).uri(route);
    request.header(header::HOST, host).header(header::CONNECTION, "close")
}

/// The text as a part of a route or its query.
pub fn escaped(text: &str) -> String {
    const PLAIN: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    utf8_percent_encode(text, PLAIN).to_string()
}

/// A route with these parameters.
pub fn with_query(route: &str, pairs: &[(&str, String)]) -> String {
    let pairs = pairs.iter().map(|(key, value)| format!("{key}={}", escaped(value)));
    format!("{route}?{}", Vec::from_iter(pairs).join("&"))
}

/// Begins TLS with a server that must prove to be `name`.
pub async fn secure(
    tls: &TlsConnector,
    name: &str,
    stream: TcpStream,
) -> anyhow::Result<TlsStream<TcpStream>> {
    let stream = tls.connect(ServerName::try_from(name.to_owned())?, stream).await;
    stream.map_err(|error| match error.get_ref().and_then(|it| it.downcast_ref()) {
        Some(rustls::Error::InvalidMessage(_)) => {
            anyhow!("it does not speak TLS; give it `cert_file` and `key_file` under [web]")
        }
        _ => anyhow!(error).context("the TLS handshake failed"),
    })
}

/// The JSON document of an answer with status 200. `patience` is for each silence, not for the whole.
pub async fn ask<T: DeserializeOwned>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Body>,
    patience: Duration,
) -> Result<Timed<T>, Error> {
    let (mut sender, mut connection) =
        http1::handshake(TokioIo::new(stream)).await.map_err(Error::NoAnswer)?;
    let mut unparsed = Bytes::new();
    let drive = async {
        // Its failure reaches the request too.
        let _ = poll_fn(|context| connection.poll_without_shutdown(context)).await;
        unparsed = connection.into_parts().read_buf;
        future::pending::<Infallible>().await
    };
    let outcome = tokio::select! {
        // So that a process that was suspended reads what came meanwhile, before it gives up.
        biased;
        never = drive => match never {},
        outcome = exchange(&mut sender, request, patience) => outcome,
    };
    outcome.map_err(|error| match error {
        Error::NoAnswer(_) if unparsed.first() == Some(&TLS_ALERT) => Error::SpeaksTls,
        Error::NoAnswer(cause) if cause.is_parse() || !unparsed.is_empty() => Error::NotHttp,
        error => error,
    })
}

pub(crate) async fn exchange<T: DeserializeOwned>(
    sender: &mut SendRequest<Body>,
    request: Request<Body>,
    patience: Duration,
) -> Result<Timed<T>, Error> {
    let silent = |_| Error::Silent(patience);
    timeout(patience, sender.ready()).await.map_err(silent)?.map_err(Error::NoAnswer)?;
    let asked_us = micros(SystemTime::now());
    let response = timeout(patience, sender.send_request(request)).await.map_err(silent)?;
    let answered_us = micros(SystemTime::now());
    let (head, mut body) = response.map_err(Error::NoAnswer)?.into_parts();
    let mut bytes = Vec::new();
    loop {
        if body.size_hint().lower().saturating_add(bytes.len() as u64) > MAX_ANSWER_BYTES as u64 {
            return Err(Error::TooLarge);
        }
        let frame = poll_fn(|context| Pin::new(&mut body).poll_frame(context));
        let Some(frame) = timeout(patience, frame).await.map_err(silent)? else { break };
        bytes.extend_from_slice(&frame.map_err(Error::BrokeOff)?.into_data().unwrap_or_default());
    }
    if head.status != StatusCode::OK {
        let text = String::from_utf8_lossy(&bytes).into();
        let named = head.headers.get(header::RETRY_AFTER);
        let retry_after =
            named.and_then(|it| it.to_str().ok()?.parse().ok()).map(Duration::from_secs);
        return Err(Error::Refused { status: head.status, text, retry_after });
    }
    let answer = serde_json::from_slice(&bytes).map_err(Error::Unreadable)?;
    Ok(Timed { answer, asked_us, answered_us })
}

#[cfg(test)]
mod tests {
    use tokio::io::{self, AsyncReadExt, AsyncWriteExt};

    use super::*;

    const NEVER: Duration = Duration::from_secs(3600);
    const OK: &str = "HTTP/1.1 200 OK\r\n";

    /// Asks a server that sends `reply`, and then hangs up unless our patience is limited.
    async fn outcome(reply: &str, patience: Duration) -> Result<u32, String> {
        let (ours, mut theirs) = io::duplex(4096);
        let server = async {
            theirs.read_u8().await.unwrap();
            theirs.write_all(reply.as_bytes()).await.unwrap();
            (patience != NEVER).then_some(theirs)
        };
        let request = request("GET", "node", "/").body(Body::empty()).unwrap();
        let (timed, _open) = tokio::join!(ask(ours, request, patience), server);
        timed.map(|it| it.answer).map_err(|error| error.to_string())
    }

    #[tokio::test]
    async fn a_body_may_end_by_its_length_its_chunks_or_the_connection() {
        for rest in [
            "content-length: 2\r\n\r\n42",
            "transfer-encoding: chunked\r\n\r\n1\r\n4\r\n1\r\n2\r\n0\r\n\r\n",
            "\r\n42",
        ] {
            assert_eq!(outcome(&format!("{OK}{rest}"), NEVER).await, Ok(42), "{rest}");
        }
    }

    #[tokio::test]
    async fn each_unusable_answer_is_named() {
        for (reply, message) in [
            ("", "it gave no answer"),
            ("\x15\x03\x03\x00\x02\x02\x32", "it speaks TLS"),
            ("220 hello\r\n", "it does not speak HTTP"),
            (&format!("{OK}content-length: 3\r\n\r\n42"), "its answer broke off"),
            (&format!("{OK}content-length: 268435457\r\n\r\n"), "its answer is over 256 MiB"),
            (&format!("{OK}\r\n<html>"), "expected value at line 1 column 1; check that"),
            ("HTTP/1.1 503 Busy\r\n\r\ntry \x1b[2Jagain\n", "status 503: try "),
        ] {
            let error = outcome(reply, NEVER).await.unwrap_err();
            assert!(error.starts_with(message) && !error.contains('\x1b'), "{reply:?}: {error}");
        }
    }

    #[tokio::test]
    async fn silence_before_or_within_an_answer_ends_the_wait() {
        for reply in ["", &format!("{OK}content-length: 2\r\n\r\n4")] {
            let error = outcome(reply, Duration::from_millis(20)).await.unwrap_err();
            assert!(error.starts_with("silent for"), "{reply:?}: {error}");
        }
    }
}
