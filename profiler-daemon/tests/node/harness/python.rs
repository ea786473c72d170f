//! The Python in which set-up installs the tools that read exports.

use std::{env, path::Path, process::Output};

use serde_json::Value;

use super::process::command;

/// Runs `program` in `folder`, and gives what it leaves in `result`.
#[track_caller]
pub fn result(folder: &Path, program: &str, arguments: &[String]) -> Value {
    let program = format!("import json, sys\n{program}\nprint(json.dumps(result, default=int))");
    let python = env::var("IOLENS_PYTHON").expect("`cargo xtask test` sets IOLENS_PYTHON");
    let mut python = command(python, &["-c", &program]);
    // These tools can take minutes on a busy machine, so they have no deadline.
    python.args(arguments).current_dir(folder).env("MPLCONFIGDIR", folder);
    let Output { status, stdout, stderr } = python.output().unwrap();
    let [output, errors] = [&stdout, &stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(status.success(), "{python:?} ended with {status}\n{output}{errors}");
    serde_json::from_str(output.lines().last().unwrap()).unwrap()
}

/// The blocks of one language in a page of the manual.
pub fn examples<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").filter_map(|part| part.strip_prefix(language)?.strip_prefix('\n')).collect()
}
