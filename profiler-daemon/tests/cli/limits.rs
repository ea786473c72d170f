//! Clients that are too large, too slow or too many cost only their own connections. A test of a
//! time limit shortens that one and puts the others out of reach.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
    os::unix::net::UnixStream,
    thread,
    time::Duration,
};

use iolens::http::gate::Gate;
use profiler_net::{
    credentials::{Credentials, Files, RoleFiles},
    listen::Limits,
};

use crate::{
    access::credentials,
    pki::{Pki, TOKEN},
    support::{Server, full_node, no_munge},
};

const SHORT: Duration = Duration::from_millis(300);
const NEVER: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(60);
const LAX: Limits = Limits {
    grace: Duration::ZERO,
    connections: 256,
    local_connections: 320,
    handshake: NEVER,
    request: NEVER,
    unread: NEVER,
    idle: NEVER,
};
const HEALTHY: &str = "GET /-/healthy HTTP/1.1\r\n\r\n";

trait Stream: Read + Write {}
impl<S: Read + Write> Stream for S {}
type Client = Box<dyn Stream>;

fn server(limits: Limits) -> Server {
    Server::guarded(Gate::new(Credentials::default(), no_munge()), limits, full_node())
}

fn tcp(server: &Server) -> Client {
    let stream = TcpStream::connect(server.address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    Box::new(stream)
}

fn both(server: &Server) -> [Client; 2] {
    let stream = UnixStream::connect(&server.socket).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    [tcp(server), Box::new(stream)]
}

/// The status of a request whose answer is one line.
fn status(client: &mut Client, request: &str) -> u16 {
    // The server may answer and close before it has read everything.
    let _ = client.write_all(request.as_bytes());
    let mut lines = BufReader::new(client).lines().map(Result::unwrap);
    let head: Vec<_> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
    if !head.contains(&"content-length: 0".into()) {
        lines.next();
    }
    head[0][9..12].parse().unwrap()
}

#[track_caller]
fn assert_closes(client: &mut Client) {
    if let Err(error) = io::copy(client, &mut io::sink()) {
        assert_eq!(error.kind(), io::ErrorKind::ConnectionReset);
    }
}

/// Sends a byte now and then, and never reads, until the server has closed.
fn trickle_until_closed(client: &mut Client) {
    let pause = Duration::from_millis(20);
    let mut attempts = 0..PATIENCE.div_duration_f32(pause) as u32;
    assert!(attempts.any(|_| {
        thread::sleep(pause);
        client.write_all(b"x").is_err()
    }));
}

#[test]
fn an_oversized_or_garbled_request_is_refused_and_closed() {
    let server = server(LAX);
    let with = |header: &str| format!("GET /-/healthy HTTP/1.1\r\n{header}\r\n\r\n");
    for (request, expected) in [
        (with(&format!("X: {}", "x".repeat(100_000))), 431),
        (with("Content-Length: 65537"), 413),
        (with("Transfer-Encoding: chunked"), 413),
        ("\0\u{1}\u{ff} garbage\r\n\r\n".into(), 400),
    ] {
        for mut client in both(&server) {
            assert_eq!(status(&mut client, &request), expected);
            assert_closes(&mut client);
        }
    }
    for mut client in both(&server) {
        assert_eq!(status(&mut client, &with(&format!("X: {}", "x".repeat(32_000)))), 200);
    }
}

#[test]
fn a_silent_client_and_a_trickling_one_are_closed() {
    let server = server(Limits { request: SHORT, ..LAX });
    both(&server).iter_mut().for_each(assert_closes);
    for mut client in both(&server) {
        let _ = client.write_all(format!("{HEALTHY}GET /").as_bytes());
        trickle_until_closed(&mut client);
    }
}

#[test]
fn an_idle_connection_is_closed() {
    let server = server(Limits { idle: SHORT, ..LAX });
    for mut client in both(&server) {
        assert_eq!(status(&mut client, HEALTHY), 200);
        assert_closes(&mut client);
    }
}

#[test]
fn a_client_that_never_reads_is_closed() {
    let server = server(Limits { unread: SHORT, ..LAX });
    for mut client in both(&server) {
        // More than the kernel's buffers hold.
        client.write_all("GET /metrics HTTP/1.1\r\n\r\n".repeat(10).as_bytes()).unwrap();
        trickle_until_closed(&mut client);
    }
}

#[test]
fn a_handshake_that_stalls_or_is_not_tls_is_closed() {
    let pki = Pki::new();
    let gate = Gate::new(credentials(&pki, "ca.crt"), no_munge());
    let server = Server::guarded(gate, Limits { handshake: SHORT, ..LAX }, full_node());
    for start in [&b""[..], b"\x16\x03\x01\x02\x00\x01", HEALTHY.as_bytes()] {
        let mut client = tcp(&server);
        client.write_all(start).unwrap();
        assert_closes(&mut client);
    }
}

#[test]
fn idle_strangers_make_room_for_newcomers_and_an_operator_stays() {
    let pki = Pki::new();
    let operators = RoleFiles { token: Some(pki.path("token")), client_ca: None };
    let token = Credentials::load(&Files { operators, ..Files::default() }).unwrap();
    let limits = Limits { connections: 8, ..LAX };
    let server = Server::guarded(Gate::new(token, no_munge()), limits, full_node());
    let request = format!("GET /none HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n\r\n");
    let mut operator = tcp(&server);
    assert_eq!(status(&mut operator, &request), 404);
    let mut strangers: Vec<_> = (0..50).map(|_| tcp(&server)).collect();
    assert_eq!(status(&mut tcp(&server), &request), 404);
    assert_eq!(status(&mut operator, &request), 404);
    let (evicted, kept) = strangers.split_at_mut(50 - 6);
    evicted.iter_mut().for_each(assert_closes);
    kept.iter_mut().for_each(|client| assert_eq!(status(client, HEALTHY), 200));
}

#[test]
fn two_hundred_scrapers_at_once_are_all_served() {
    let server = server(Limits { request: NEVER, unread: NEVER, ..Limits::default() });
    let mut clients: Vec<_> = (0..200).flat_map(|_| both(&server)).collect();
    for client in &mut clients {
        client.write_all(b"GET /metrics?detail=counters HTTP/1.0\r\n\r\n").unwrap();
    }
    let expected = server.text("/metrics?detail=counters");
    for mut client in clients {
        let mut response = Vec::new();
        client.read_to_end(&mut response).unwrap();
        assert!(response.ends_with(expected.as_bytes()));
    }
}
