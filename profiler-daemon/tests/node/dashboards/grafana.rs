//! Grafana's part: reading a dashboard, listing a variable's options and filling in a query.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use regex_lite::{Captures, Regex};
use serde_json::{Value, json};

use crate::harness::{Answer, Prometheus};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/grafana/dashboards");
pub const RANGE_SECONDS: u32 = 600;

pub struct Dashboard {
    pub uid: String,
    pub variables: Vec<Variable>,
    pub queries: Vec<Query>,
}

pub struct Variable {
    /// Also the label that it narrows.
    pub name: String,
    query: String,
    /// What stands for "All". Without it, exactly one option is chosen.
    pub all: Option<String>,
}

pub struct Query {
    pub panel: String,
    pub ref_id: String,
    pub expr: String,
    pub instant: bool,
    pub heatmap: bool,
    pub legend: String,
}

/// The chosen options of each variable that is not set to "All".
pub type Choice = BTreeMap<String, Vec<String>>;

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

impl Dashboard {
    pub fn all() -> Vec<Self> {
        let files = fs::read_dir(FOLDER).unwrap().map(|it| fs::read(it.unwrap().path()).unwrap());
        let all: Vec<_> =
            files.map(|it| Self::read(serde_json::from_slice(&it).unwrap())).collect();
        assert!(!all.is_empty());
        all
    }

    fn read(document: Value) -> Self {
        let source = json!({ "type": "prometheus", "uid": "${datasource}" });
        let (first, rest) = document["templating"]["list"].as_array().unwrap().split_at(1);
        assert_eq!([&first[0]["name"], &first[0]["type"]], ["datasource"; 2]);
        let variables = rest.iter().map(|it| {
            assert_eq!(it["datasource"], source, "{it}");
            let all = (it["includeAll"] == true).then(|| text(&it["allValue"]));
            Variable { name: text(&it["name"]), query: text(&it["query"]), all }
        });
        let queries = document["panels"].as_array().unwrap().iter().flat_map(|panel| {
            assert_eq!(panel["datasource"], source, "{panel}");
            panel["targets"].as_array().unwrap().iter().map(|it| Query {
                panel: text(&panel["title"]),
                ref_id: text(&it["refId"]),
                expr: text(&it["expr"]),
                instant: it["instant"] == true,
                heatmap: it["format"] == "heatmap",
                legend: text(&it["legendFormat"]),
            })
        });
        let (variables, queries) = (variables.collect(), queries.collect());
        Self { uid: text(&document["uid"]), variables, queries }
    }

    /// `expr` with each `${NAME:regex}` replaced. Any other use of a variable stays, and so fails.
    pub fn fill(&self, expr: &str, choice: &Choice) -> String {
        let escape = |option: &String| {
            let special = |it| r"\^$*+?.()|[]{}/".contains(it);
            let escaped = option.chars().flat_map(|it| [special(it).then_some('\\'), Some(it)]);
            String::from_iter(escaped.flatten())
        };
        let value = |found: &Captures| match choice.get(&found[1]).map(Vec::as_slice) {
            Some([one]) => escape(one),
            Some(many) => format!("({})", Vec::from_iter(many.iter().map(escape)).join("|")),
            None => {
                self.variables.iter().find(|it| it.name == found[1]).unwrap().all.clone().unwrap()
            }
        };
        Regex::new(r"\$\{(\w+):regex\}").unwrap().replace_all(expr, value).into()
    }
}

/// Someone who looks at the [`RANGE_SECONDS`] before `now`.
pub struct Viewer<'a> {
    pub prometheus: &'a Prometheus,
    pub now: f64,
}

impl Viewer<'_> {
    fn range(&self) -> [String; 2] {
        [self.now - f64::from(RANGE_SECONDS), self.now].map(|it| format!("{it:.3}"))
    }

    pub fn options(&self, variable: &Variable) -> BTreeSet<String> {
        let pattern = Regex::new(r"^label_values\((.+),\s*(\w+)\)$").unwrap();
        let parts = pattern.captures(&variable.query).unwrap();
        let [start, end] = self.range();
        let parameters = [("match[]", &parts[1]), ("start", &start), ("end", &end)];
        let values = self.prometheus.api(&format!("label/{}/values", &parts[2]), &parameters);
        serde_json::from_value(values).unwrap()
    }

    /// Runs `expr`, which is the query's with the dashboard's variables filled in.
    pub fn run(&self, query: &Query, expr: &str, step_seconds: u32) -> Vec<Answer> {
        let step = format!("{step_seconds}s");
        let expr = expr
            .replace("$__range", &format!("{RANGE_SECONDS}s"))
            .replace("$__rate_interval", "1m")
            .replace("$__interval_ms", &(step_seconds * 1000).to_string())
            .replace("$__interval", &step);
        let [start, end] = self.range();
        if query.instant {
            return self.prometheus.series("query", &[("query", &expr), ("time", &end)]);
        }
        let parameters = [("query", &*expr), ("start", &start), ("end", &end), ("step", &step)];
        let mut answers = self.prometheus.series("query_range", &parameters);
        if query.heatmap {
            separate_buckets(&mut answers);
        }
        answers
    }
}

/// Takes from each cumulative bucket what the one below it holds.
fn separate_buckets(answers: &mut [Answer]) {
    let bound = |answer: &Answer| answer.labels["le"].parse::<f64>().unwrap();
    answers.sort_by(|one, other| bound(one).total_cmp(&bound(other)));
    for upper in (1..answers.len()).rev() {
        let below = answers[upper - 1].values.clone();
        answers[upper].values.iter_mut().zip(below).for_each(|(value, below)| *value -= below);
    }
}
