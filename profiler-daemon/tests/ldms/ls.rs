//! The `iolens ls` binary, against what a real `ldmsd` sent and the real `ldms_ls` printed.

use std::{
    ffi::OsStr,
    process::{Command, Output},
};

use serde_json::Value;

use crate::replay::{self, conversation, file, serve, substitute};

pub fn run(port: u16, args: &[impl AsRef<OsStr>]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_iolens"));
    command.args(["ls", "-x", "sock", "-h", "127.0.0.1", "-p", &port.to_string()]);
    command.args(args).env("TZ", "UTC").output().unwrap()
}

pub fn printed(port: u16, args: &[impl AsRef<OsStr>]) -> String {
    let output = run(port, args);
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Without the ages of samples, which depend on the clock.
pub fn ageless(text: &str) -> String {
    let ages = r#""age_seconds":[-\d.]+,"age_intervals":-?\d+|\t-?\d+\.\d{3}\t-?\d+\t"#;
    regex_lite::Regex::new(ages).unwrap().replace_all(text, "AGE").into_owned()
}

fn complaint(port: u16, args: &[&str]) -> String {
    let output = run(port, args);
    let message = String::from_utf8(output.stderr).unwrap();
    assert_eq!((output.status.code(), message.lines().count()), (Some(1), 1), "{message}");
    message
}

#[test]
fn prints_exactly_what_ldms_ls_printed() {
    for (name, args) in [
        ("ls-plain", &[][..]),
        ("ls-v", &["-v"]),
        ("ls-l", &["-l", "node01/meminfo"]),
        ("ls-l", &["-l", "node01/mem.*"]),
        ("ls-l-v", &["-l", "-v"]),
        ("ls-l-records", &["-l", "node01/records"]),
        ("ls-l-regex", &["-l", "-E", "mem.*"]),
        ("ls-schema", &["-S", "meminfo"]),
        ("ls-instance", &["-S", "-I", "node01/meminfo"]),
        ("ls-push", &["-P", "node01/meminfo"]),
        ("ls-json", &["-f", "json", "-lv", "node01/meminfo"]),
        ("ls-tab", &["-f", "tab", "-lv", "node01/meminfo"]),
        ("ls-vv", &["-vv"]),
        ("ls-nomatch", &["-l", "nosuch"]),
    ] {
        let port = serve(conversation(name));
        let recorded = file(&format!("{name}.txt")).replace(": 21500", &format!(": {port}"));
        assert_eq!(ageless(&printed(port, args)), ageless(&recorded), "{name}");
    }
}

#[test]
fn json_of_lists_and_records_is_valid_and_has_their_values() {
    let text = printed(serve(conversation("ls-l-records")), &["-lf", "json", "node01/records"]);
    let json: Value = serde_json::from_str(&text).unwrap();
    let list = &json["long_sets"][0]["metrics"][5];
    assert_eq!(list["name"], "device_list");
    let first = list["value"][0].as_object().unwrap();
    let text = file("ls-l-records.txt");
    let row = text.lines().skip_while(|line| !line.contains("device_list")).nth(2).unwrap();
    let cells: Vec<_> = row.split_whitespace().collect();
    assert_eq!(first.len(), cells.len());
    assert!(cells.contains(&&*first["LDMS_V_U64"].to_string()), "{first:?}");
}

#[test]
fn silent_truncated_or_oversized_answer_gets_one_message() {
    let directory = conversation("ls-plain").remove(2).replies.remove(0);
    let mut oversized = directory.clone();
    oversized[4] = 0x7f;
    let mut garbled = directory.clone();
    garbled[60..70].fill(0x1b);
    for (replies, cause) in [
        (vec![], "within 1 s"),
        (vec![directory[..99].to_vec()], "within 1 s"),
        (vec![oversized], "exceeds the limit"),
        (vec![garbled], "directory is invalid"),
    ] {
        let mut exchanges = conversation("ls-plain");
        exchanges[2].replies = replies;
        let wait = if cause == "within 1 s" { "1" } else { "60" };
        let message = complaint(serve(exchanges), &["-w", wait]);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn differs_from_ldms_ls_4_4_only_in_the_width_of_the_type_column() {
    let text = printed(serve(conversation("ls-l-v-4.4.6")), &["-lv", "node01/meminfo"]);
    assert_eq!(text, file("ls-l-v-4.4.6.txt").replace(" u64 ", " u64   "));
}

#[test]
fn servers_escape_codes_do_not_reach_the_terminal() {
    let mut exchanges = conversation("ls-l-v");
    substitute(&mut exchanges, b"MemTotal", b"\x1b[2J\xc2\x9b\r\x07");
    substitute(&mut exchanges, b"a_39", b"\x1b[1m");
    substitute(&mut exchanges, b"1000000:0\"", b"\\u001b[5m\"");
    let text = printed(serve(exchanges), &["-lv"]);
    assert!(text.chars().all(|c| c == '\n' || !c.is_control()), "{text:?}");
    for escaped in [r"\u{1b}[2J\u{9b}\r\u{7}", r"\u{1b}[1m", r"\u{1b}[5m"] {
        assert!(text.contains(escaped), "{escaped} is not in {text}");
    }
}

#[test]
fn set_that_vanished_after_the_listing_is_reported_and_the_rest_printed() {
    let mut exchanges = conversation("ls-l-v");
    let lookup = exchanges.iter_mut().find(|e| e.request.ends_with(b"meminfo\0")).unwrap();
    let words = [u32::from(replay::MESSAGE) << 16, 44, 0, 0, 0, 20, 0, 0, 0x104, 20, 2];
    lookup.replies = vec![words.map(u32::to_be_bytes).concat()];
    let text = printed(serve(exchanges), &["-l"]);
    assert!(
        text.starts_with("ldms_ls: Error 2 looking up metric set.\nnode01/records: consistent"),
        "{text}"
    );
}

#[test]
fn absent_daemon_gets_one_message_with_cause_and_remedy() {
    // Bound but not listening: the port refuses connections and nobody else can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let port = socket.local_addr().unwrap().port();
    let message = complaint(port, &[]);
    for part in [&format!("127.0.0.1 port {port}"), "refused", "start `iolens daemon`"] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn rejection_is_reported_with_the_servers_reason() {
    let mut exchanges = conversation("ls-plain");
    exchanges[0].replies = conversation("auth-mismatch").remove(0).replies;
    assert!(complaint(serve(exchanges), &[]).contains("Auth mismatch"));
}

#[test]
fn port_of_another_service_is_reported_as_such() {
    let mut exchanges = conversation("ls-plain");
    exchanges[0].replies = vec![b"HTTP/1.1 400 Bad Request\r\n\r\n".to_vec()];
    assert!(complaint(serve(exchanges), &[]).contains("check that this is an LDMS `sock` port"));
}

#[test]
fn unknown_transport_is_wrong_usage() {
    let output =
        Command::new(env!("CARGO_BIN_EXE_iolens")).args(["ls", "-x", "rdma"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("sock"));
}
