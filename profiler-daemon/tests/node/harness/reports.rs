//! Reading what `iolens report --json` prints, and running the clients as other users.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::{IOLENS, Run};

pub struct Report(pub Value);

impl Report {
    /// `report` lacks only `--json`.
    #[track_caller]
    pub fn from(report: &mut Command) -> Self {
        Self(serde_json::from_str(&report.arg("--json").succeeds()).unwrap())
    }

    /// The figures of a phase; with `*`, of the whole.
    #[track_caller]
    pub fn phase(&self, name: &str) -> &Value {
        let mut phases = self.0["phases"].as_array().unwrap().iter();
        let found = (name == "*")
            .then(|| &self.0["total"])
            .or_else(|| phases.find(|it| it["name"] == name));
        found.unwrap_or_else(|| panic!("no phase {name:?} in {}", self.0["timeline"]["spans"]))
    }

    /// The counts of each operation.
    #[track_caller]
    pub fn ops(&self, phase: &str, mount: &Path) -> &Value {
        let mut mounts = self.phase(phase)["mounts"].as_array().unwrap().iter();
        mounts
            .find(|it| it["mount"]["path"] == mount.to_str().unwrap())
            .map_or(&Value::Null, |it| &it["ops"])
    }

    /// Calls and bytes.
    #[track_caller]
    pub fn moved(&self, phase: &str, mount: &Path, op: &str) -> (u64, u64) {
        let number = |field| self.ops(phase, mount)[op][field].as_u64().unwrap_or(0);
        (number("calls"), number("bytes"))
    }

    /// Each as `kind in phase`, sorted.
    pub fn findings(&self) -> Vec<String> {
        let name = |it: &Value| {
            format!("{} in {}", it["kind"].as_str().unwrap(), it["phase"].as_str().unwrap_or("*"))
        };
        let mut all: Vec<_> = self.0["findings"].as_array().unwrap().iter().map(name).collect();
        all.sort();
        all
    }

    pub fn rows(&self, table: &str) -> &[Value] {
        self.0[table].as_array().unwrap()
    }

    /// The row of a table that has this value in the column `key`, or null.
    pub fn row(&self, table: &str, key: &str, value: impl serde::Serialize) -> &Value {
        let value = serde_json::json!(value);
        self.rows(table).iter().find(|row| row[key] == value).unwrap_or(&Value::Null)
    }

    pub fn file(&self, path: &Path) -> &Value {
        self.row("files", "path", path)
    }
}

/// A copy of the binary that every user can run, wherever the checkout is.
pub fn public_iolens(folder: &Path) -> PathBuf {
    let copy = folder.join("iolens");
    fs::set_permissions(folder, Permissions::from_mode(0o755)).unwrap();
    // Not by this process, whose other threads' children would hold it open for writing.
    super::command("cp", &[IOLENS]).arg(&copy).succeeds();
    copy
}

/// The start of a line of shell that runs the rest as a user who needs no account.
pub fn as_user(uid: u32) -> String {
    format!("setpriv --reuid={uid} --regid={uid} --clear-groups")
}
