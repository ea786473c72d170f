//! Who may send, who sees what, and signing in.

use std::process::Command;

use nix::unistd::{Group, User, getuid};
use profiler_site::protocol::{LIST, LOGINS, SITE, pack};
use serde_json::Value;

use super::{AS_NODE, Site, job, printed, user};
use crate::{pki::TOKEN, support::text};

/// Every way to the job `ID`, whose record is `ID@n1`.
const WAYS: [&str; 13] = [
    "/api/v1/list?name=ID",
    "/api/v1/jobs?name=ID",
    "/api/v1/jobs?id=ID@n1",
    "/api/v1/jobs/ID@n1",
    "/api/v1/records?id=ID@n1",
    "/?q=ID",
    "/jobs/ID",
    "/jobs/ID.0",
    "/jobs/ID@n1",
    "/jobs/ID/stamp",
    "/jobs/ID/files.csv",
    "/jobs/ID/report.json",
    "/compare?job=111&job=ID",
];

fn with_two_users(more: &str) -> Site {
    let site = Site::new(more, &[]);
    site.send(&job("111", user(), 5));
    site.send(&job("222", user() + 1, 5));
    site
}

#[test]
fn another_users_job_is_like_one_that_does_not_exist_by_every_way() {
    let site = with_two_users("");
    // Without what differs by the request alone.
    let get = |way: &str, id: &str| {
        let (status, body) = site.as_user(&way.replace("ID", id), &[]);
        let body = body.split("</style>").last().unwrap().replace(id, "ID");
        (
            status,
            String::from_iter(
                body.lines()
                    .filter(|it| !it.contains("nonce="))
                    .map(|it| it.split("\"jobs\"").last().unwrap()),
            ),
        )
    };
    for way in WAYS {
        let [own, other, none] = ["111", "222", "987654"].map(|id| get(way, id));
        assert!(own.0 == 200 && own != none, "{way}: {own:?}");
        assert_eq!(other, none, "{way}");
    }
    for route in ["/", LIST, "/api/v1/jobs?kind=all", &format!("{LIST}?user={}", user() + 1)] {
        assert!(!site.as_user(route, &[]).1.contains("222@n1"), "{route}");
    }
    assert_eq!(site.as_user("/metrics", &[]).0, 403);
}

#[test]
fn a_nodes_credential_reads_nothing_and_no_other_sends() {
    let site = with_two_users("");
    let node_certificate = ["--cert", "other-client.crt", "--key", "other-client.key"];
    let sending = || site.munge(&format!("iolens-send {}", site.address));
    for way in WAYS.into_iter().chain(["/metrics", SITE]) {
        let credentials: [&[&str]; 4] = [&AS_NODE, &node_certificate, &[], &["-H", &sending()]];
        assert_eq!(
            credentials.map(|it| site.curl(&way.replace("ID", "111"), it).0),
            [403, 403, 401, 401],
            "{way}"
        );
    }
    let body = pack(&job("111", user(), 999)).unwrap().unwrap();
    let bearer = format!("Authorization: Bearer {TOKEN}");
    let operators = [&["-H", &bearer][..], &["--cert", "client.crt", "--key", "client.key"]];
    assert_eq!(
        operators.map(|it| (site.post(&body, it).0, site.curl("/jobs/222", it).0)),
        [(403, 200); 2]
    );
    assert_eq!(
        [&["-H", &sending()][..], &[], &node_certificate].map(|it| site.post(&body, it).0),
        [403, 401, 200]
    );
    let elsewhere = site.munge(&format!("iolens-site node7:{}", site.address.port()));
    assert_eq!(site.curl(LIST, &["-H", &elsewhere]).0, 401);

    let site = Site::new(&format!("nodes.munge_accounts = [{}]", user()), &[]);
    assert_eq!(
        site.post(&body, &["-H", &site.munge(&format!("iolens-send {}", site.address))]).0,
        200
    );
}

#[test]
fn operators_are_named_by_user_or_by_group() {
    let uid = if getuid().is_root() { 65_534 } else { user() };
    let account = User::from_uid(uid.into()).unwrap().unwrap();
    let group = Group::from_gid(account.gid).unwrap().unwrap().name;
    let keys = [
        String::new(),
        format!("web.operator_users = ['{}']", account.name),
        format!("web.operator_groups = ['{group}']"),
    ];
    let sees = keys.map(|key| {
        let site = Site::new(&key, &[]);
        site.send(&job("222", 7, 5));
        let mut munge = Command::new("munge");
        munge.args(["-s", "iolens-site portal.example:443", "-S"]).arg(site.pki.path("munge"));
        let credential = printed(std::os::unix::process::CommandExt::uid(&mut munge, uid));
        site.curl("/jobs/222", &["-H", &format!("Authorization: Munge {}", credential.trim())]).0
    });
    assert_eq!(sees, [404, 200, 200]);
}

#[test]
fn a_link_signs_in_once_and_signing_out_ends_the_session() {
    let site = with_two_users("");
    let link = printed(&mut site.client(&["login"]));
    assert!(link.starts_with("https://portal.example/iolens/login?code="), "{link}");
    let login: Value = serde_json::from_str(&site.as_user(LOGINS, &["-X", "POST"]).1).unwrap();
    let route = login["route"].as_str().unwrap();

    let (status, head) = site.curl(route, &["-i", "-c", "jar"]);
    assert!(
        status == 303 && ["HttpOnly", "Secure", "SameSite=Lax"].iter().all(|it| head.contains(it)),
        "{head}"
    );
    assert_eq!(site.curl(route, &[]).0, 401);
    let get = |route| site.curl(route, &["-b", "jar"]).0;
    assert_eq!(["/jobs/111", "/jobs/222"].map(get), [200, 404]);
    assert_eq!(
        [LOGINS, "/logout"].map(|it| site.curl(it, &["-b", "jar", "-X", "POST"]).0),
        [403, 303]
    );
    assert_eq!(get("/jobs/111"), 401);
}

#[test]
fn a_jobs_name_stays_text_in_the_pages_the_lists_and_a_files_name() {
    const NAME: &str = "<b>\"x|\u{1b}[2J\u{202e}";
    let (site, mut record) = (Site::new("", &[]), job("111", user(), 5));
    record.header.submission.job_name = NAME.into();
    site.send(&record);
    let by_name = format!("/jobs/{}", profiler_net::client::escaped(NAME));
    for route in
        ["/", "/jobs/111", &by_name, &format!("{by_name}x"), &format!("/?q={}", &by_name[6..])]
    {
        let page = site.as_user(route, &[]).1;
        assert!(
            page.contains("&lt;b&gt;")
                && !["<b>\"", "\u{1b}", "\u{202e}"].iter().any(|it| page.contains(it)),
            "{route}"
        );
    }
    assert!(
        site.as_user(&format!("{by_name}/io.csv"), &["-i"])
            .1
            .contains("filename=\"_b__x___2J_-io.csv\"")
    );
    let listed = site.client(&["jobs", "-nP", "-o", "jobname,jobid"]).output().unwrap().stdout;
    assert!(text(&listed).matches('|').count() == 1 && !listed.contains(&0x1b));
}

#[test]
fn one_who_asks_too_often_is_refused_at_once_and_another_is_not() {
    let site = Site::new("", &[]);
    let bearer = format!("Authorization: Bearer {TOKEN}");
    let is_refused =
        |_| site.curl(&format!("{SITE}?[1-700]"), &["-H", &bearer]).1.contains("500 times at once");
    assert!((0..20).any(is_refused));
    assert_eq!(site.as_user(SITE, &[]).0, 200);
}
