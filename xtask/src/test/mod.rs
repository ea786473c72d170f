//! `cargo xtask test`: the tests that need no root, then the node tests on the host and in guests.

mod node;
mod places;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Mutex;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use lexopt::{Arg, Parser, ValueExt};

use self::places::{PLACES, Place};
use crate::cargo::{self, Executable};
use crate::host::Run;
use crate::{Task, package, setup};

/// What `--only` calls the tests that need no root.
const UNIT: &str = "unit";
const NODE_TESTS: &str = "node";
/// The node tests that need the packages.
const PACKAGE_TESTS: &str = "packages::";
const GUESTS_AT_ONCE: usize = 2;

#[derive(Default)]
struct Selection {
    /// Empty for all but those on request.
    places: Vec<String>,
    /// Adds the places on request.
    every_kernel: bool,
    /// Empty for all.
    filter: String,
}

impl Selection {
    fn has(&self, place: &str) -> bool {
        self.places.is_empty() || self.places.iter().any(|wanted| wanted == place)
    }

    fn includes(&self, place: &Place) -> bool {
        if !place.on_request {
            return self.has(place.name);
        }
        self.every_kernel || self.places.iter().any(|wanted| wanted == place.name)
    }
}

/// A line of the summary.
struct Outcome {
    what: String,
    seconds: u64,
    result: Result<()>,
}

impl Outcome {
    fn of(what: String, run: impl FnOnce() -> Result<()>) -> Self {
        let start = Instant::now();
        let result = run();
        Self { what, seconds: start.elapsed().as_secs(), result }
    }
}

pub fn parse(mut args: Parser) -> Result<Task> {
    let known: Vec<_> = [UNIT].into_iter().chain(PLACES.iter().map(|place| place.name)).collect();
    let mut selection = Selection::default();
    while let Some(arg) = args.next()? {
        match arg {
            Arg::Long("only") => {
                let place = args.value()?.string()?;
                ensure!(
                    known.contains(&place.as_str()),
                    "no place {place:?}: expected one of {}",
                    known.join(", ")
                );
                selection.places.push(place);
            }
            Arg::Long("every-kernel") => selection.every_kernel = true,
            Arg::Value(filter) if selection.filter.is_empty() => {
                selection.filter = filter.string()?
            }
            other => bail!(other.unexpected()),
        }
    }
    Ok(Box::new(move || run(&selection)))
}

fn run(selection: &Selection) -> Result<ExitCode> {
    setup::everything()?;
    let built = cargo::build(&["test", "--no-run"])?;
    let node_tests =
        built.iter().find(|built| built.name == NODE_TESTS).context("cargo built no tests/node")?;
    let names = node::list(&node_tests.path)?;
    let plan = plan(&names, selection)?;
    if plan.is_empty() {
        ensure!(selection.has(UNIT), "no test in those places matches {:?}", selection.filter);
        eprintln!("xtask: no node test matches");
    }

    if plan.iter().flat_map(|(_, tests)| tests).any(|test| test.starts_with(PACKAGE_TESTS)) {
        package::build()?;
    }

    let mut outcomes = Vec::new();
    if selection.has(UNIT) {
        outcomes.push(Outcome::of(UNIT.into(), || unprivileged(&built, &selection.filter)));
    }
    let (guests, host): (Vec<_>, Vec<_>) =
        plan.into_iter().partition(|(place, _)| place.guest.is_some());
    outcomes.extend(run_places(&node_tests.path, host));
    outcomes.extend(run_places(&node_tests.path, guests));

    println!();
    for Outcome { what, seconds, result } in &outcomes {
        let verdict =
            result.as_ref().map_or_else(|error| format!("FAILED: {error:#}"), |()| "ok".into());
        println!("{what:<20} {seconds:>4} s  {verdict}");
    }
    Ok(if outcomes.iter().all(|outcome| outcome.result.is_ok()) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

type Plan<'a> = Vec<(&'static Place, Vec<&'a str>)>;

/// The selected places that have selected tests, with those tests.
fn plan<'a>(names: &'a [String], selection: &Selection) -> Result<Plan<'a>> {
    let mut plan = Plan::new();
    for place in PLACES.iter().filter(|place| selection.includes(place)) {
        let mut tests = Vec::new();
        for name in names {
            if place.runs(name)? && name.contains(&selection.filter) {
                tests.push(name.as_str());
            }
        }
        if !tests.is_empty() {
            plan.push((place, tests));
        }
    }
    Ok(plan)
}

fn unprivileged(built: &[Executable], filter: &str) -> Result<()> {
    let mut product = cargo::command(&["test", "--quiet", "--release", "--no-fail-fast", "--lib"]);
    for test in built.iter().filter(|built| built.integration_test && built.name != NODE_TESTS) {
        product.args(["--test", &test.name]);
    }
    product.args(["--", filter]).run()?;
    // In the profile that xtask itself was just built in.
    cargo::command(&["test", "--quiet", "--package", "xtask", "--", filter]).run()
}

fn run_places(binary: &Path, plan: Plan) -> Vec<Outcome> {
    let queue = Mutex::new(plan.into_iter());
    let next = || queue.lock().ok()?.next();
    let work = || -> Vec<_> {
        let run = |(place, tests): (&Place, Vec<_>)| {
            Outcome::of(format!("{}, tests: {}", place.name, tests.len()), || {
                node::run(binary, place, &tests)
            })
        };
        std::iter::from_fn(next).map(run).collect()
    };
    thread::scope(|scope| {
        let workers = [(); GUESTS_AT_ONCE].map(|()| scope.spawn(work));
        workers
            .into_iter()
            .flat_map(|worker| worker.join().expect("a test runner panicked"))
            .collect()
    })
}
