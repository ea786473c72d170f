//! Who gets in on the TCP port, with TLS, a token and client certificates.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Command, Stdio},
};

use iolens::http::{api, gate::Gate};
use profiler_net::{
    credentials::{Credentials, Files, RoleFiles, TlsFiles},
    listen::Limits,
};
use profiler_records::counts::Op;

use crate::{
    pki::{Pki, TOKEN},
    support::{Server, calls, no_munge, snapshot},
};

const CLOSED: [&str; 7] =
    ["/metrics", api::SERIES, api::RECENT, api::MOUNTS, api::PROBES, api::HOOKS, "/assets/other"];

/// TLS, the token, and the client certificates of `ca`.
pub fn credentials(pki: &Pki, ca: &str) -> Credentials {
    let (certificate, key) = (pki.path("server.crt"), pki.path("server.key"));
    let operators = RoleFiles { token: Some(pki.path("token")), client_ca: Some(pki.path(ca)) };
    Credentials::load(&Files {
        tls: Some(TlsFiles { certificate, key }),
        operators,
        ..Files::default()
    })
    .unwrap()
}

fn server(credentials: Credentials) -> Server {
    let node = snapshot([("/job", "/data", calls(Op::Read, 1, 1, 1))]);
    Server::guarded(Gate::new(credentials, no_munge()), Limits::default(), node)
}

#[test]
fn the_token_or_a_client_certificate_shows_everything() {
    let pki = Pki::new();
    let server = server(credentials(&pki, "ca.crt"));
    let certificate = ["--cert", "client.crt", "--key", "client.key", "--tls-max", "1.2"];
    for args in [&["--oauth2-bearer", TOKEN][..], &certificate[..4], &certificate] {
        for route in ["/metrics", api::SERIES] {
            let (status, body) = pki.curl(server.address, route, args);
            assert!(status == 200 && body.contains("\"/job\""), "{args:?}: {status} {body}");
        }
    }
}

#[test]
fn a_wrong_credential_or_none_gets_only_the_health_checks_and_the_empty_page() {
    let pki = Pki::new();
    let server = server(credentials(&pki, "ca.crt"));
    let longer = format!("{TOKEN}x");
    for (args, expected) in [
        (&[][..], 401),
        (&["--oauth2-bearer", &TOKEN[1..]], 401),
        (&["--oauth2-bearer", &longer], 401),
        (&["-H", "Authorization: Bearer "], 401),
        (&["-H", "Authorization: Munge MUNGE:forged:"], 401),
        (&["--cert", "other-client.crt", "--key", "other-client.key"], 0),
        // The right CA, but issued to a server.
        (&["--cert", "server.crt", "--key", "server.key"], 0),
    ] {
        for route in CLOSED {
            let (status, body) = pki.curl(server.address, route, args);
            assert!(status == expected && !body.contains("/job"), "{args:?}: {status} {body}");
        }
    }
    for route in ["/-/ready", "/-/healthy", "/", "/assets/main.js"] {
        assert_eq!(pki.curl(server.address, route, &[]).0, 200);
    }
    assert!(server.text("/metrics").contains("\"/job\""), "the socket stays open");
}

#[test]
fn without_tls_the_token_works_and_munge_does_not() {
    let pki = Pki::new();
    let operators = RoleFiles { token: Some(pki.path("token")), client_ca: None };
    let files = Files { operators, ..Files::default() };
    let server = server(Credentials::load(&files).unwrap());
    for (authorization, expected) in
        [(&*format!("bearer {TOKEN}"), "\"/job\""), ("Munge x", "over TLS only"), ("x", " 401 ")]
    {
        let mut stream = TcpStream::connect(server.address).unwrap();
        write!(stream, "GET /metrics HTTP/1.0\r\nAuthorization: {authorization}\r\n\r\n").unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        assert!(response.contains(expected), "{response}");
    }
}

#[test]
fn an_open_connection_loses_its_rights_with_its_ca() {
    let pki = Pki::new();
    let server = server(credentials(&pki, "ca.crt"));
    let mut client = Command::new("openssl")
        .args(["s_client", "-quiet", "-cert", "client.crt", "-key", "client.key", "-connect"])
        .arg(server.address.to_string())
        .current_dir(pki.path(""))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(client.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut status = || {
        client.stdin.as_mut().unwrap().write_all(b"GET /metrics HTTP/1.1\r\n\r\n").unwrap();
        lines.find(|line| line.starts_with("HTTP/")).unwrap()
    };
    assert_eq!(status(), "HTTP/1.1 200 OK");
    server.gate.replace(credentials(&pki, "ca.crt"));
    assert_eq!(status(), "HTTP/1.1 200 OK");
    server.gate.replace(credentials(&pki, "other-ca.crt"));
    assert_eq!(status(), "HTTP/1.1 401 Unauthorized");
    client.wait().unwrap();
}
