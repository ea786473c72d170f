//! A real Prometheus on loopback, which scrapes only what the test's configuration names.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::path::Path;

use serde_json::Value;

use super::{Background, Run, command, http, wait_for};

pub struct Prometheus {
    address: SocketAddr,
    _process: Background,
}

/// A series in an answer: one value for an instant query, and one for each step of a range.
#[derive(Debug)]
pub struct Answer {
    pub labels: BTreeMap<String, String>,
    pub values: Vec<f64>,
}

impl Prometheus {
    /// Its data goes in `folder`, and paths in `config` are relative to that.
    pub fn start(folder: &Path, config: &str) -> Self {
        fs::write(folder.join("prometheus.yml"), config).unwrap();
        let flags = [
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            "--web.listen-address=127.0.0.1:0",
        ];
        let mut process = command("prometheus", &flags).current_dir(folder).in_background();
        let address = process.logged_address("\"Listening on\" address=");
        process.wait_for("Prometheus is ready", |_| http::get(address, "/-/ready").ok());
        Self { address, _process: process }
    }

    /// The `data` of the answer from `/api/v1/ROUTE`, which must be a success.
    #[track_caller]
    pub fn api(&self, route: &str, parameters: &[(&str, &str)]) -> Value {
        let encode = |text: &str| String::from_iter(text.bytes().map(|it| format!("%{it:02x}")));
        let pairs = parameters.iter().map(|(name, value)| format!("{name}={}&", encode(value)));
        let path = format!("/api/v1/{route}?{}", String::from_iter(pairs));
        let body = http::get(self.address, &path)
            .unwrap_or_else(|refusal| panic!("{parameters:?}: {refusal}"));
        serde_json::from_str::<Value>(&body).unwrap()["data"].take()
    }

    /// Asks `query` or `query_range`.
    #[track_caller]
    pub fn series(&self, route: &str, parameters: &[(&str, &str)]) -> Vec<Answer> {
        let number = |point: &Value| point[1].as_str().unwrap().parse().unwrap();
        let answer = |series: &Value| Answer {
            labels: serde_json::from_value(series["metric"].clone()).unwrap(),
            values: match series["values"].as_array() {
                Some(points) => points.iter().map(number).collect(),
                None => vec![number(&series["value"])],
            },
        };
        self.api(route, parameters)["result"].as_array().unwrap().iter().map(answer).collect()
    }

    #[track_caller]
    pub fn query(&self, query: &str) -> Vec<Answer> {
        self.series("query", &[("query", query)])
    }

    /// Waits until `query` returns something, and gives that.
    #[track_caller]
    pub fn wait_for(&self, query: &str) -> Vec<Answer> {
        wait_for(query, || {
            Some(self.query(query)).filter(|it| !it.is_empty()).ok_or("nothing".into())
        })
    }
}
