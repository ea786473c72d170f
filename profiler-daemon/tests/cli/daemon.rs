//! What `iolens daemon` refuses before it touches the kernel.

use std::{fs, net::TcpListener, path::Path, process::Output};

use crate::support::{Server, assert_fails, iolens, snapshot};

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
    for flag in ["--http", "--ldms"] {
        assert_fails(&daemon(folder.path(), "", &[flag, &address]), &[&address, "in use", flag]);
        assert!(!folder.path().join("iolens.sock").exists());
    }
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
