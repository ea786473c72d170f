//! What `iolens daemon` refuses before it touches the kernel.

use std::{fs, net::TcpListener, os::unix::fs::PermissionsExt, path::Path, process::Output};

use crate::{
    pki::Pki,
    support::{Server, assert_fails, iolens, snapshot, text},
};

/// The cgroup does not exist, so a daemon that wrongly gets past the fault fails on that.
const CONFIG: &str = r#"http = "127.0.0.1:0"
ldms = "127.0.0.1:0"
socket = "iolens.sock"
cgroup = ["/iolens-test-no-such-cgroup"]
"#;

fn daemon(folder: &Path, more_config: &str, flags: &[&str]) -> Output {
    fs::write(folder.join("site.toml"), format!("{CONFIG}{more_config}")).unwrap();
    iolens(&["daemon", "--config", "site.toml"]).args(flags).current_dir(folder).output().unwrap()
}

#[test]
fn a_bad_configuration_is_named_by_file_and_line() {
    let folder = tempfile::tempdir().unwrap();
    for (line, advice) in [
        ("intervall = \"1s\"", "`interval`"),
        ("interval = 5", "such as \"1s\""),
        ("interval = \"fast\"", "such as \"1s\""),
    ] {
        assert_fails(&daemon(folder.path(), line, &[]), &["site.toml, line 5", line, advice]);
    }
}

#[test]
fn a_missing_configuration_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let output = iolens(&["daemon", "--config", "none.toml"]).current_dir(&folder).output();
    assert_fails(&output.unwrap(), &["cannot read none.toml", "--config"]);
}

#[test]
fn a_port_in_use_is_named_with_its_flag_and_no_socket_stays() {
    let folder = tempfile::tempdir().unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    assert_fails(
        &daemon(folder.path(), "", &["--http", &address]),
        &[&address, "in use", "--http"],
    );
    assert!(!folder.path().join("iolens.sock").exists());
}

#[test]
fn a_second_daemon_on_one_socket_is_refused_and_the_first_serves_on() {
    let folder = tempfile::tempdir().unwrap();
    let first = Server::start(snapshot([]));
    let socket = first.socket.to_str().unwrap();
    let output = daemon(folder.path(), "", &["--socket", socket]);
    assert_fails(&output, &[socket, "another iolens daemon", "--socket"]);
    assert_eq!(first.get("/-/ready", "").status, 200);
}

#[test]
fn a_bad_flag_has_status_2() {
    let folder = tempfile::tempdir().unwrap();
    for flag in [["--interval", "0s"], ["--http", "9478"], ["--attach", "x"], ["--cgroup", "a"]] {
        assert_eq!(daemon(folder.path(), "", &flag).status.code(), Some(2), "{flag:?}");
    }
}

#[test]
fn a_bad_credential_file_is_named_with_its_remedy_and_never_quoted() {
    let pki = Pki::new();
    let refused = |table: &str, parts: &[&str]| {
        let output = daemon(&pki.path(""), &format!("[web]\n{table}"), &[]);
        assert_fails(&output, parts);
        assert!(!text(&output.stderr).contains("s3cret"));
    };
    let tls = |key| format!("cert_file = 'server.crt'\nkey_file = '{key}'\n");
    pki.secret("short", "s3cret");
    pki.secret("garbled", "-----BEGIN s3cret\n");
    refused("token_file = 'none'", &["none as web.token_file", "No such file"]);
    refused("token_file = 'short'", &["openssl rand"]);
    refused(&tls("garbled"), &["garbled as web.key_file", "PEM"]);
    refused(&tls("client.key"), &["client.key", "server.crt", "issued for"]);
    refused(&(tls("server.key") + "client_ca_file = 'garbled'"), &["web.client_ca_file", "PEM"]);
    for (file, mode) in [("token", 0o640), ("server.key", 0o644)] {
        fs::set_permissions(pki.path(file), fs::Permissions::from_mode(mode)).unwrap();
    }
    refused("token_file = 'token'", &["mode 640", "chmod 600"]);
    refused(&tls("server.key"), &["mode 644", "chmod 600"]);
}

#[test]
fn check_judges_the_http_port() {
    let pki = Pki::new();
    let munge = "[producer]\nauth = 'munge'\n";
    let closed = format!("{munge}[web]\ntoken_file = 'token'");
    for (config, address, status, detail) in [
        ("", "127.0.0.1:0", "ok", "open to the users"),
        (munge, "127.0.0.1:0", "warn", "/metrics shows anyone"),
        (&closed, "127.0.0.1:0", "ok", "need the token"),
        ("[web]\ntoken_file = 'none'", "127.0.0.1:0", "fail", "web.token_file"),
        // `check` listens nowhere.
        ("", "0.0.0.0:0", "fail", "allow_unauthenticated"),
        ("[web]\nallow_unauthenticated = true", "0.0.0.0:0", "warn", "whoever reaches"),
    ] {
        // Without hooks there is little to attach, where the test has the privileges to.
        let hooks = "[hooks]\ndisabled = ['vectored', 'splice', 'aio', 'io_uring', 'fault', 'metadata', 'cache']";
        fs::write(pki.path("site.toml"), format!("{CONFIG}{config}\n{hooks}")).unwrap();
        let mut check = iolens(&["check", "--json", "--config", "site.toml", "--http", address]);
        let output = check.current_dir(pki.path("")).output().unwrap();
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let line = report["checks"].as_array().unwrap().iter().find(|it| it["name"] == "http");
        let line = line.unwrap();
        assert_eq!(line["status"], status, "{report}");
        assert!(line["detail"].as_str().unwrap().contains(detail), "{line}");
    }
}
