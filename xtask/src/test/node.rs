//! Runs the binary of `tests/node` in one place.

use std::io::{self, BufRead, BufReader, PipeWriter};
use std::path::{Path, PathBuf};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};

use super::places::Place;
use crate::guest::shell_words;
use crate::host::{self, Run};
use crate::setup::{apptainer, python, sysroot};

fn names(binary: &Path, flags: &[&str]) -> Result<Vec<String>> {
    let listing = host::command(binary).arg("--list").args(flags).read()?;
    Ok(listing.lines().filter_map(|line| Some(line.strip_suffix(": test")?.into())).collect())
}

/// The names of the tests that a plain `cargo test` leaves out.
pub fn ignored(binary: &Path) -> Result<Vec<String>> {
    names(binary, &["--ignored"])
}

/// The names of all its tests.
pub fn list(binary: &Path) -> Result<Vec<String>> {
    let (all, ignored) = (names(binary, &[])?, ignored(binary)?);
    if let Some(test) = all.iter().find(|test| !ignored.contains(test)) {
        bail!(
            "{test} lacks #[ignore = \"needs root: cargo xtask test\"], so a plain `cargo test` would run it"
        );
    }
    Ok(all)
}

/// Runs exactly `tests`, printing each line of output after the place's name.
pub fn run(binary: &Path, place: &Place, tests: &[&str]) -> Result<()> {
    let (reader, writer) = io::pipe()?;
    let name = place.name;
    let relay = thread::spawn(move || {
        let mut passed = None;
        for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&line);
            if !line.trim().is_empty() {
                println!("{name:>7} | {line}");
            }
            let count = line
                .strip_prefix("test result: ok. ")
                .and_then(|rest| rest.split(' ').next()?.parse().ok());
            passed = count.or(passed);
        }
        passed
    });
    let outcome = launch(binary, place, tests, writer);
    let passed: usize = relay.join().ok().flatten().unwrap_or(0);
    outcome?;
    ensure!(passed == tests.len(), "{passed} of {} tests ran", tests.len());
    Ok(())
}

/// `NAME=PATH`, from this process's environment, for a test that may start in another folder.
fn setting(name: &str) -> Result<String> {
    let path = env::var(name).with_context(|| format!("cannot read {name}"))?;
    let path = fs::canonicalize(&path).with_context(|| format!("{name} names {path}"))?;
    Ok(format!("{name}={}", path.display()))
}

fn launch(binary: &Path, place: &Place, tests: &[&str], output: PipeWriter) -> Result<()> {
    let binary = binary.to_str().context("the checkout's path is not UTF-8")?;
    let apptainer = format!("IOLENS_APPTAINER={}", apptainer::program()?.display());
    let (root, libgcc) = (sysroot::root()?, sysroot::libgcc()?);
    let old_glibc = format!("IOLENS_OLD_GLIBC={}/lib64:{}", root.display(), libgcc.display());
    let python = format!("IOLENS_PYTHON={}", python::READERS.program()?.display());
    // A failure is told at once, since a guest that dies later would take it along.
    let flags = ["--ignored", "--color=never", "--no-capture", "--exact"];
    let build = place.needs.map(setting).transpose()?;
    let mut words = vec!["env", &apptainer, &old_glibc, &python];
    let passed = ["IOLENS_LONG", "IOLENS_RUNS", "IOLENS_SCENES", "IOLENS_RECORDED"];
    let passed = passed.map(|name| env::var(name).ok().map(|value| format!("{name}={value}")));
    words.extend(passed.iter().flatten().map(String::as_str));
    words.extend(build.as_deref().into_iter().chain([binary]).chain(flags));
    // The kernel skips the fexit of a call that is under way when another test's daemon attaches.
    words.extend(place.guest.is_some().then_some("--test-threads=1"));
    words.extend(tests);
    let succeeded = match &place.guest {
        Some(guest) => {
            let kept = env::var_os("IOLENS_RECORDED").map(PathBuf::from);
            guest.run_keeping(&shell_words(&words), output.into(), kept.as_deref())? == 0
        }
        None => {
            // sudo would reset PATH.
            let mut env = host::as_root("env");
            env.arg(format!("PATH={}", host::search_path()))
                .args(words)
                // Most of these tests' time is waiting.
                .arg("--test-threads=4")
                .stdout(output)
                .start()?
                .0
                .wait()?
                .success()
        }
    };
    ensure!(succeeded, "tests failed");
    Ok(())
}
