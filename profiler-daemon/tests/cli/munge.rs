//! Users who present munge credentials, checked by a munged of the test's own.

use std::{os::unix::process::CommandExt, process::Command, sync::Arc};

use iolens::http::{api, gate::Gate};
use nix::unistd::getuid;
use profiler_net::{listen::Limits, munge::Munge};
use profiler_records::{counts::Op, names::Workload};
use serde_json::Value;

use crate::{
    access::credentials,
    munged::Munged,
    pki::Pki,
    support::{Server, calls, probed, snapshot, text},
};

/// A server whose workloads belong to `uid`, to another user and to nobody.
struct Site {
    pki: Pki,
    _munged: Munged,
    server: Server,
    uid: u32,
}

impl Site {
    fn new() -> Self {
        let pki = Pki::new();
        let _munged = Munged::start(&pki);
        let uid = if getuid().is_root() { 4242 } else { getuid().as_raw() };
        let mut node = snapshot([
            ("/mine", "/data", calls(Op::Read, 3, 1, 1)),
            ("/theirs", "/data", calls(Op::Read, 50, 1, 1)),
            ("/theirs", "/theirs", calls(Op::Read, 1, 1, 1)),
            ("/unowned", "/data", calls(Op::Read, 700, 1, 1)),
        ]);
        for (series, uid) in node.series.iter_mut().zip([uid, uid + 1, uid + 1]) {
            let workload = Workload { uid: Some(uid), ..(*series.workload).clone() };
            node.probes.push(probed(10 + series.id.0, workload.clone(), "probe", 1, 1));
            Arc::make_mut(series).workload = Arc::new(workload);
        }
        let gate = Gate::new(credentials(&pki, "ca.crt"), Munge::new(Some(pki.path("munge"))));
        Self { server: Server::guarded(gate, Limits::default(), node), pki, _munged, uid }
    }

    fn credential(&self, uid: u32, payload: &str) -> String {
        let mut munge = Command::new("munge");
        munge.args(["-s", payload, "-S"]).arg(self.pki.path("munge")).uid(uid);
        let output = munge.output().unwrap();
        assert!(output.status.success(), "{output:?}");
        text(&output.stdout).trim().into()
    }

    fn payload(&self) -> String {
        format!("iolens-http {}", self.server.address)
    }

    fn present(&self, credential: &str, route: &str) -> (u16, String) {
        let header = format!("Authorization: Munge {credential}");
        self.pki.curl(self.server.address, route, &["-H", &header])
    }

    fn get(&self, uid: u32, route: &str) -> (u16, String) {
        self.present(&self.credential(uid, &self.payload()), route)
    }
}

#[test]
fn a_user_sees_only_their_own_workloads_and_no_metrics() {
    let site = Site::new();
    let only = |name: &str| {
        let (status, body) = site.get(site.uid, &format!("/api/v1/{name}"));
        assert_eq!(status, 200, "{body}");
        let document: Value = serde_json::from_str(&body).unwrap();
        let [only] = document[name].as_array().unwrap().as_slice() else { panic!("{body}") };
        only.clone()
    };
    assert_eq!(only("series")["workload"]["cgroup"], "/mine");
    assert_eq!(only("probes")["workload"]["cgroup"], "/mine");
    assert_eq!(only("mounts")["ops"]["read"]["calls"], 3);
    assert_eq!(site.get(site.uid, "/metrics").0, 403);
    if getuid().is_root() {
        assert!(site.get(0, "/metrics").1.contains("\"/theirs\""));
    }
}

#[test]
fn a_credential_that_is_for_another_service_or_used_or_altered_is_refused() {
    let site = Site::new();
    let port = site.server.address.port();
    let others = [format!("node2:{port}"), format!("127.0.0.1:{}", port - 1), String::new()];
    let others = others.map(|it| format!("iolens-http {it}").trim().to_owned());
    for payload in others.into_iter().chain([format!("iolens-site 127.0.0.1:{port}")]) {
        let (status, body) = site.present(&site.credential(site.uid, &payload), api::SERIES);
        assert!(
            status == 401 && body.contains("munge -s 'iolens-http HOST:PORT'"),
            "{payload}: {body}"
        );
    }

    let credential = site.credential(site.uid, &site.payload());
    assert_eq!([(); 2].map(|()| site.present(&credential, api::SERIES).0), [200, 401]);

    let mut altered = site.credential(site.uid, &site.payload());
    let other = if &altered[50..51] == "A" { "B" } else { "A" };
    altered.replace_range(50..51, other);
    assert_eq!(site.present(&altered, api::SERIES).0, 401);
}
