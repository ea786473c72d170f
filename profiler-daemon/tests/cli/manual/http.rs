//! Routes, JSON fields and metrics, as the real router serves them.

use std::{collections::BTreeSet, sync::Arc};

use iolens::{history::History, http, sampler, sender};
use profiler_records::counts::Op;
use serde_json::Value;
use tokio::{
    runtime::Runtime,
    sync::{mpsc, watch},
};

use super::{assert_documented, captures, first_column, pages, prose, read, set, spans};
use crate::{metrics::node, support::Server};

const METRICS: &str = "docs/metrics.md";

fn routes() -> BTreeSet<String> {
    let (snapshots, runtime) = (watch::channel(Arc::new(node())).1, Runtime::new().unwrap());
    let _entered = runtime.enter();
    let history = History::start(Default::default(), sampler::channel().unwrap().0);
    let router = http::router(http::Settings::default(), snapshots)
        .merge(http::reload::routes(mpsc::channel(1).0))
        .merge(http::records::routes(history.unwrap().0));
    // axum has no other way to list them. Its fallback has two paths of its own.
    let shown = format!("{router:?}");
    captures(r#"RouteId\(\d+\): "([^"]+)""#, shown.split("fallback_router").next().unwrap())
}

/// Those of a node that sends its records.
fn metrics() -> String {
    let status = sender::Status::new(&"http://localhost".parse().unwrap());
    let settings = http::Settings { sending: Some(watch::channel(status).1), ..Default::default() };
    Server::with(settings, node()).text("/metrics")
}

fn words(page: &str) -> BTreeSet<String> {
    spans(&prose(page)).iter().flat_map(|span| captures(r"(\w+)", span)).collect()
}

fn fields(value: &Value) -> Vec<String> {
    match value {
        Value::Object(map) => map.keys().cloned().chain(map.values().flat_map(fields)).collect(),
        Value::Array(items) => items.iter().flat_map(fields).collect(),
        _ => Vec::new(),
    }
}

#[test]
fn the_tables_of_routes_list_exactly_the_routers() {
    let cells = pages().into_iter().flat_map(|page| first_column(&page, "Route"));
    let documented = cells.flat_map(|cell| captures(r"^(?:[A-Z]+ )?(/[^?]*)", &cell)).collect();
    assert_documented(&routes(), &documented, "a table headed `Route`");
}

#[test]
fn every_field_of_the_json_api_is_described() {
    let server = Server::start(node());
    let api = routes().into_iter().filter(|route| route.starts_with("/api/"));
    let answers = api.map(|route| server.get(&route, "")).filter(|answer| answer.status == 200);
    let real = set(answers.flat_map(|it| fields(&serde_json::from_slice(&it.body).unwrap())));
    assert!(real.contains("sequence"));
    // The page refers to the operations, and to the labels of iolens_workload_info.
    let info = captures(r"(?m)^iolens_workload_info(.*)", &server.text("/metrics"));
    let labels = captures(r#"(\w+)=""#, info.first().unwrap());
    let known = &(&words("docs/api.md") | &labels) | &set(Op::ALL.map(Op::name));
    assert_eq!(&real - &known, set([""; 0]), "docs/api.md lacks these");
}

#[test]
fn the_manual_lists_exactly_the_metrics_and_names_their_labels() {
    let page = metrics();
    assert_documented(&captures(r"# TYPE (\w+)", &page), &first_column(METRICS, "Metric"), METRICS);
    let labels = captures(r#"[{,](\w+)=""#, &page);
    assert_eq!(&labels - &words(METRICS), set([""; 0]), "{METRICS} lacks these labels");
}

#[test]
fn the_manual_and_the_rules_use_only_metrics_that_exist() {
    let page = metrics();
    let mut real = captures(r"(?m)^(?:# TYPE )?(iolens_\w+)", &page);
    // A test of the site server holds its table against it.
    real.extend(captures(r"(?m)^\| `(iolens_site_\w+)` \|", &read("docs/server.md")));
    // The schemas of LDMS.
    real.extend(set(["iolens_io", "iolens_extra", "iolens_probe"]));
    let rules = ["rules", "alerts"].map(|name| format!("deploy/prometheus/{name}.yml"));
    for file in pages().into_iter().chain(rules) {
        // A recorded series has a colon before this part, and a file's name goes on otherwise.
        let used = captures(r"[^\w:/](iolens_[a-z_]*[a-z])[^\w*.]", &read(&file));
        assert_eq!(&used - &real, set([""; 0]), "{file} uses these");
    }
}
