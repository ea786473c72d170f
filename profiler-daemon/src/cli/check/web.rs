//! The lines of `iolens check` on the HTTP port: its credentials' files, and what it gives away.

use profiler_net::credentials::Credentials;

use super::report::{Report, Status};
use crate::config::Config;

pub fn add(report: &mut Report, config: &Config) {
    let files = config.web_files().and_then(|files| Credentials::load(&files).map(|_| files));
    let files = match files {
        Ok(files) => files,
        Err(error) => return report.add("http", Status::Fail, format!("{error:#}")),
    };
    let is_local = config.http.ip().to_canonical().is_loopback();
    let (status, detail) = match (files.operators.has_any(), files.tls.is_some()) {
        (false, _) if config.ldms_hides_sets() => (
            Status::Warn,
            "/metrics shows anyone the workloads that the LDMS port hides by munge; set `token_file` or `client_ca_file` under [web]",
        ),
        (false, _) if is_local => (Status::Ok, "open to the users of this node"),
        (false, _) => (
            Status::Warn,
            "open to whoever reaches the port; set `token_file` or `client_ca_file` under [web]",
        ),
        (true, true) => (Status::Ok, "TLS, and callers must authenticate"),
        (true, false) if is_local => (Status::Ok, "callers need the token"),
        (true, false) => (
            Status::Warn,
            "the token crosses the network in the clear; set `cert_file` and `key_file` under [web]",
        ),
    };
    report.add("http", status, detail);
}
