//! Serves one connection: its handshake, and each request's admission.

use std::{convert::Infallible, io, sync::Arc};

use axum::{
    http::{Request, StatusCode, header},
    response::{IntoResponse, Response},
};
use http_body::Body;
use hyper::{
    body::Incoming,
    server::conn::http1,
    service::{Service as _, service_fn},
};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::timeout,
};

use super::{
    activity::{Phase, Watched},
    door::Peer,
    limits::{MAX_HEAD_BYTES, TLS_BUFFER_BYTES},
    seats::Seat,
    service::Service,
};
use crate::credentials::Refusal;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for S {}

/// Why a connection was closed early. None of these quotes what the client sent.
#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("the TLS handshake failed: {0}")]
    Handshake(io::Error),
    #[error("the TLS handshake took too long")]
    SlowHandshake,
    #[error("{0}")]
    Garbled(hyper::Error),
    #[error("the request took too long to arrive")]
    SlowRequest,
    #[error("the client stopped reading")]
    Unread,
    #[error("every connection is taken, and this client had the most")]
    Evicted,
}

#[derive(Clone)]
pub struct Connection {
    pub service: Arc<Service>,
    pub seat: Arc<Seat>,
}

impl Connection {
    pub async fn serve(&self, stream: impl Stream, peer: Peer) {
        let activity = &self.seat.activity;
        let stream = Watched { stream, activity: Arc::clone(activity) };
        let result = tokio::select! {
            result = self.negotiate(stream, peer) => result,
            phase = activity.overdue() => match phase {
                Phase::Request => Err(Fault::SlowRequest),
                Phase::Unread => Err(Fault::Unread),
                Phase::Evicted => Err(Fault::Evicted),
                Phase::Idle => Ok(()),
            },
        };
        if let Err(fault) = result {
            let party = *self.seat.party();
            self.service.warn(format_args!("closed a connection from {party}: {fault}"));
        }
    }

    async fn negotiate(&self, stream: impl Stream, peer: Peer) -> Result<(), Fault> {
        let (&Peer::Tcp { port, is_loopback, .. }, Some(tls)) = (&peer, self.service.door.tls())
        else {
            return self.converse(stream, peer).await;
        };
        let handshake = tls.accept_with(stream, |it| it.set_buffer_limit(Some(TLS_BUFFER_BYTES)));
        let handshake = timeout(self.service.limits.handshake, handshake).await;
        let stream = handshake.map_err(|_| Fault::SlowHandshake)?.map_err(Fault::Handshake)?;
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec();
        self.converse(stream, Peer::Tcp { port, is_loopback, chain: Some(chain) }).await
    }

    async fn converse(&self, stream: impl Stream, peer: Peer) -> Result<(), Fault> {
        self.seat.activity.enter(Phase::Request);
        let (connection, peer) = (self.clone(), Arc::new(peer));
        let answer =
            service_fn(move |request| connection.clone().answer(Arc::clone(&peer), request));
        let ended = http1::Builder::new()
            .max_buf_size(MAX_HEAD_BYTES)
            // hyper's clock cannot tell an idle connection from a slow request.
            .header_read_timeout(None)
            .serve_connection(TokioIo::new(stream), answer);
        match ended.await {
            Err(error) if error.is_parse() => Err(Fault::Garbled(error)),
            // Clients hang up all the time.
            _ => Ok(()),
        }
    }

    async fn answer(
        self,
        peer: Arc<Peer>,
        request: Request<Incoming>,
    ) -> Result<Response, Infallible> {
        self.seat.activity.enter(Phase::Idle);
        let party = *self.seat.party();
        let (mut head, body) = request.into_parts();
        let most = self.service.door.most_body_bytes(head.uri.path());
        if body.size_hint().upper().is_none_or(|bytes| bytes > most) {
            let text = format!("a body needs a Content-Length of at most {most} bytes");
            self.service.warn(format_args!("refused a request from {party}: {text}"));
            let close = [(header::CONNECTION, "close")];
            return Ok((StatusCode::PAYLOAD_TOO_LARGE, close, text + "\n").into_response());
        }
        // Taken out, so that no handler can log it.
        let authorization = head.headers.remove(header::AUTHORIZATION);
        match self.service.door.admit(&peer, authorization.as_ref(), &mut head).await {
            Ok(known) => *self.seat.party() = known.unwrap_or(party),
            Err(refusal) => return Ok(self.refuse(refusal)),
        }
        self.service.routes.call(Request::from_parts(head, body)).await
    }

    fn refuse(&self, refusal: Refusal) -> Response {
        let party = *self.seat.party();
        self.service.warn(format_args!("refused a request from {party}: {refusal}"));
        ([(header::CONNECTION, "close")], refusal).into_response()
    }
}
