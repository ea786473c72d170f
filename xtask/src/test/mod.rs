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

use self::places::{LDMS, PLACES, Place};
use crate::cargo::{self, Executable};
use crate::host::Run;
use crate::{Task, demo, package, setup};

/// What `--only` calls the tests that need no root.
const UNIT: &str = "unit";
const NODE_TESTS: &str = "node";
/// Those of them that are ignored need real LDMS.
const LDMS_TESTS: &str = "ldms";
/// The node tests that need the packages.
const PACKAGE_TESTS: &str = "packages::";
/// Those that need conda-forge's Apptainer or glibc.
const CONDA_TESTS: [&str; 3] =
    [PACKAGE_TESTS, "slurm::on_systemd::each_amount", "slurm::on_v1::each_amount"];
/// The name under which the demo is run as a test.
const DEMO: &str = "demo";
/// Optimising each test program as a whole would take minutes.
const QUICK_LINK: &str = "--config=profile.release.lto=false";
const GUESTS_AT_ONCE: usize = 2;

#[derive(Default)]
struct Selection {
    /// Empty for all but those on request.
    places: Vec<String>,
    /// Adds the places on request.
    every_kernel: bool,
    /// Adds the long trials, and the guests' other tests.
    full: bool,
    /// Empty for all.
    filter: String,
}

impl Selection {
    fn has(&self, place: &str) -> bool {
        self.places.is_empty() || self.places.iter().any(|wanted| wanted == place)
    }

    /// Whoever names a place or a test gets all that matches.
    fn is_usual(&self) -> bool {
        !self.full && !self.every_kernel && self.places.is_empty() && self.filter.is_empty()
    }

    fn includes(&self, place: &Place) -> bool {
        if place.by_name {
            return self.places.iter().any(|wanted| wanted == place.name);
        }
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
                if let Some(name) = PLACES.iter().find(|it| it.name == place).and_then(Place::lacks)
                {
                    bail!("the place {place} needs {name}: docs/development.md says what it names");
                }
                selection.places.push(place);
            }
            Arg::Long("full") => selection.full = true,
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
    let built = cargo::build(&["test", "--no-run", QUICK_LINK])?;
    let binary = |name| {
        let found = built.iter().find(|built| built.integration_test && built.name == name);
        found.map(|it| it.path.as_path()).with_context(|| format!("cargo built no tests/{name}"))
    };
    let mut plan = plan(binary(NODE_TESTS)?, selection)?;
    if selection.includes(&LDMS) {
        let binary = binary(LDMS_TESTS)?;
        plan.extend(Batch::of(binary, &LDMS, node::ignored(binary)?, selection));
    }
    let has_demo = selection.has("host") && DEMO.contains(&selection.filter);
    if plan.is_empty() && !has_demo {
        ensure!(selection.has(UNIT), "no test in those places matches {:?}", selection.filter);
        eprintln!("xtask: no node test matches");
    }

    let not_run = set_aside(&mut plan, setup::has_conda_packages());
    if plan.iter().flat_map(|batch| &batch.tests).any(|test| test.starts_with(PACKAGE_TESTS)) {
        package::build()?;
    }

    let mut outcomes = Vec::new();
    if selection.has(UNIT) {
        outcomes.push(Outcome::of(UNIT.into(), || unprivileged(&built, &selection.filter)));
    }
    let (guests, host): (Vec<_>, Vec<_>) =
        plan.into_iter().partition(|batch| batch.place.guest.is_some());
    if has_demo {
        let iolens = built.iter().find(|it| it.path.ends_with("iolens"));
        let iolens = iolens.context("cargo built no iolens")?;
        outcomes.push(Outcome::of(DEMO.into(), || demo::test(&iolens.path)));
    }
    outcomes.extend(run_places(host));
    outcomes.extend(run_places(guests));

    println!();
    for Outcome { what, seconds, result } in &outcomes {
        let verdict =
            result.as_ref().map_or_else(|error| format!("FAILED: {error:#}"), |()| "ok".into());
        println!("{what:<20} {seconds:>4} s  {verdict}");
    }
    for (batch, cause) in &not_run {
        println!("{:<28} NOT RUN: {cause}", batch.title());
        batch.tests.iter().for_each(|test| println!("    {test}"));
    }
    if selection.is_usual() {
        println!("NOT RUN without --full: the long trials, and most tests in guests");
    }
    Ok(if outcomes.iter().all(|outcome| outcome.result.is_ok()) {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

/// The tests of one binary that run in one place.
struct Batch<'a> {
    binary: &'a Path,
    place: &'static Place,
    tests: Vec<String>,
}

impl<'a> Batch<'a> {
    /// Those of `tests` that are selected, if any are.
    fn of(
        binary: &'a Path,
        place: &'static Place,
        mut tests: Vec<String>,
        selection: &Selection,
    ) -> Option<Self> {
        tests.retain(|name| name.contains(&selection.filter));
        tests.retain(|name| !selection.is_usual() || place.runs_usually(name));
        (!tests.is_empty()).then_some(Self { binary, place, tests })
    }

    fn title(&self) -> String {
        format!("{}, tests: {}", self.place.name, self.tests.len())
    }

    fn run(self) -> Outcome {
        let tests: Vec<_> = self.tests.iter().map(String::as_str).collect();
        Outcome::of(self.title(), || node::run(self.binary, self.place, &tests))
    }
}

/// The selected node tests, in the selected places.
fn plan<'a>(binary: &'a Path, selection: &Selection) -> Result<Vec<Batch<'a>>> {
    let (names, mut plan) = (node::list(binary)?, Vec::new());
    for place in PLACES.iter().filter(|place| selection.includes(place)) {
        let mut tests = Vec::new();
        for name in &names {
            tests.extend(place.runs(name)?.then(|| name.clone()));
        }
        plan.extend(Batch::of(binary, place, tests, selection));
    }
    Ok(plan)
}

/// Takes out of the plan what cannot run here, and gives it with the cause.
fn set_aside<'a>(plan: &mut Vec<Batch<'a>>, has_conda_packages: bool) -> Vec<(Batch<'a>, String)> {
    let mut not_run = Vec::new();
    for batch in plan.iter_mut() {
        let (starts, cause) = match batch.place.lacks() {
            Some(variable) => (&[""][..], format!("{variable} is not set")),
            None if has_conda_packages => continue,
            None => (&CONDA_TESTS[..], "they need conda-forge: put micromamba on PATH".into()),
        };
        let is_affected = |test: &mut String| starts.iter().any(|start| test.starts_with(start));
        let tests = batch.tests.extract_if(.., is_affected).collect();
        not_run.push((Batch { tests, ..*batch }, cause));
    }
    plan.retain(|batch| !batch.tests.is_empty());
    not_run.retain(|(batch, _)| !batch.tests.is_empty());
    not_run
}

fn unprivileged(built: &[Executable], filter: &str) -> Result<()> {
    let mut product =
        cargo::command(&["test", "--quiet", "--release", "--no-fail-fast", "--lib", QUICK_LINK]);
    for test in built.iter().filter(|built| built.integration_test && built.name != NODE_TESTS) {
        product.args(["--test", &test.name]);
    }
    product.args(["--", filter]).run()?;
    // In the profile that xtask itself was just built in.
    cargo::command(&["test", "--quiet", "--package", "xtask", "--", filter]).run()
}

fn run_places(plan: Vec<Batch>) -> Vec<Outcome> {
    let queue = Mutex::new(plan.into_iter());
    let next = || queue.lock().ok()?.next();
    let work = || -> Vec<_> { std::iter::from_fn(next).map(Batch::run).collect() };
    thread::scope(|scope| {
        let workers = [(); GUESTS_AT_ONCE].map(|()| scope.spawn(work));
        workers
            .into_iter()
            .flat_map(|worker| worker.join().expect("a test runner panicked"))
            .collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_conda_forge_only_the_tests_that_need_it_are_set_aside() {
        let split = |has_conda_packages| {
            let batch = |tests: &[&str]| Batch {
                binary: Path::new(""),
                place: &PLACES[0],
                tests: tests.iter().map(|&it| it.into()).collect(),
            };
            let mut plan = vec![batch(&["a", "packages::b"]), batch(&["packages::c"])];
            let not_run = set_aside(&mut plan, has_conda_packages).into_iter().map(|it| it.0);
            [plan, not_run.collect()]
                .map(|all| Vec::from_iter(all.iter().map(|it| it.tests.join(" "))))
        };
        assert_eq!(split(true), [vec!["a packages::b", "packages::c"], vec![]]);
        assert_eq!(split(false), [vec!["a"], vec!["packages::b", "packages::c"]]);
    }
}
