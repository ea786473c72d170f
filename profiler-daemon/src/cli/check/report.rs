//! What the checks found.

use serde::Serialize;

use crate::probe;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Switched off in the configuration.
    Off,
    /// The daemon runs, but sees less than it could or shows more than it should.
    Warn,
    /// The daemon would not start.
    Fail,
}

#[derive(Default, Serialize)]
pub struct Report {
    pub checks: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Finding {
    pub name: String,
    pub status: Status,
    pub detail: String,
}

impl Report {
    pub fn add(&mut self, name: &str, status: Status, detail: impl Into<String>) {
        self.checks.push(Finding { name: name.into(), status, detail: detail.into() });
    }

    pub fn require(&mut self, name: &str, result: Result<(), probe::Error>, fine: &str) -> bool {
        match &result {
            Ok(()) => self.add(name, Status::Ok, fine),
            Err(error) => self.add(name, Status::Fail, error.to_string()),
        }
        result.is_ok()
    }
}
