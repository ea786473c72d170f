//! Where records come from: profile files, a folder of them, or the daemon's history.

use std::{
    collections::HashSet,
    env,
    ffi::OsStr,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, anyhow, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use hyper::StatusCode;
use profiler_records::{
    analysis::Report,
    profile::{Profile, groups, spool},
    record::{Filter, Kind, Outage, Summary},
    text::{terminal::inert, time::local_time},
};

use super::{
    client::{Client, escaped},
    remark::say,
};
use crate::{
    history::{Here, RunRecord},
    http::{
        client::Error,
        records::{HERE, JOBS, Jobs, RUNS},
    },
};

/// The JSON has all of them.
const OUTAGES_SHOWN: usize = 10;

/// The flag that asks for sessions and services too.
#[derive(clap::Args)]
pub struct Kinds {
    /// Only these kinds [default: job,container,run; the others by name]
    #[arg(
        long,
        value_name = "KIND,...",
        value_delimiter = ',',
        ignore_case = true,
        value_parser = PossibleValuesParser::new(KINDS).map(|name| name.to_lowercase()),
    )]
    kind: Vec<String>,
}

const KINDS: [&str; 7] = ["job", "container", "run", "session", "service", "cgroup", "all"];

impl Kinds {
    pub fn get(&self) -> Vec<Kind> {
        let is_chosen = |kind: &Kind| self.kind.iter().any(|it| it == "all" || it == kind.name());
        Kind::ALL.into_iter().filter(is_chosen).collect()
    }
}

/// The flags that say where the history is.
#[derive(Clone, clap::Args)]
pub struct History {
    /// Read the profile files in this folder, such as the epilog's, in place of this node's history
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,

    #[command(flatten)]
    client: Client,
}

impl History {
    pub fn is_folder(&self) -> bool {
        self.from.is_some()
    }

    /// The records that the caller may see and the filter admits.
    pub fn list(&self, filter: &Filter) -> anyhow::Result<Profile> {
        if let Some(folder) = &self.from {
            return spool::read(folder, filter);
        }
        let Jobs { listing, .. } = self.client.get(&listing_route(filter))?;
        if let Some(trouble) = listing.trouble {
            say(inert(trouble));
        }
        let client = self.client.clone();
        let fetch = move |id: &str| {
            let answer = client.get(&format!("{JOBS}/{}", escaped(id)));
            match answer.as_ref().err().and_then(|error| error.downcast_ref()) {
                // It is damaged, or has had to make room meanwhile.
                Some(Error::Refused {
                    status: StatusCode::INTERNAL_SERVER_ERROR | StatusCode::NOT_FOUND,
                    text,
                }) => Ok(Err(text.trim().into())),
                _ => answer.map(Ok),
            }
        };
        let mut profile = Profile::at_daemon(listing.jobs, Rc::new(fetch));
        (profile.damaged, profile.outages) = (listing.damaged, listing.outages);
        Ok(profile)
    }

    /// A profile file, or else as [`Self::latest`].
    pub fn find(&self, subject: &OsStr) -> anyhow::Result<Profile> {
        let path = Path::new(subject);
        // A folder is often named for its job.
        if path.exists() && !path.is_dir() || path.extension() == Some(spool::EXTENSION.as_ref()) {
            return Profile::open_all(&[path.into()], &Filter::every_kind());
        }
        let shown = inert(subject.as_encoded_bytes());
        self.latest(&subject.to_string_lossy(), &[])
            .with_context(|| format!("{shown} is not a file, and was not found as a job"))
    }

    /// The report on what [`Self::find`] finds. `action` is what fails otherwise.
    pub fn report(&self, subject: &OsStr, action: &str) -> anyhow::Result<Report> {
        let mut profile = self.find(subject)?;
        let report = profile.report();
        name_damage(&profile);
        report.with_context(|| format!("cannot {action} {}", inert(subject.as_encoded_bytes())))
    }

    /// The report on the run, job or container that this process is in, up to now.
    pub fn own_report(&self) -> anyhow::Result<Report> {
        let Here { kind, id } = self.client.request_while_alive("GET", HERE).map_err(|error| {
            let cause = match error.downcast_ref() {
                Some(Error::Refused { status: StatusCode::NOT_FOUND, text }) => inert(text.trim()),
                _ => format!("{error:#}"),
            };
            anyhow!("name a profile file, or a job from `iolens jobs`: {cause}")
        })?;
        if kind == Kind::Run {
            let RunRecord { record, .. } = self.client.get(&format!("{RUNS}/{}", escaped(&id)))?;
            return Ok(Report::of(&record));
        }
        let nodes = env::var("SLURM_JOB_NUM_NODES").ok().and_then(|it| it.parse::<u32>().ok());
        if let Some(nodes @ 2..) = nodes {
            say(format_args!(
                "this is one of the job's {nodes} nodes; `iolens collect -o FILE` gathers them all"
            ));
        }
        self.report(id.as_ref(), "report on")
    }

    /// The latest job or container of this name, or the one that has a record with this id.
    /// If there are `users`, it is one of theirs.
    pub fn latest(&self, name: &str, users: &[String]) -> anyhow::Result<Profile> {
        let theirs = |filter| self.list(&Filter { users: users.into(), ..filter });
        let mut found = theirs(Filter::named(name))?;
        let by_id = found.summaries().next().is_none();
        if by_id {
            let own = theirs(Filter::with_id(name))?;
            match own.summaries().next() {
                Some(Summary { header, .. }) => found = theirs(Filter::named(&header.name))?,
                None if found.damaged.is_empty() => found.damaged.clone_from(&own.damaged),
                None => {}
            }
        }
        let mut all = groups::by_job(found.summaries());
        all.retain(|group| !by_id || group.iter().any(|it| it.header.id == name));
        let name = inert(name);
        let from = self.from.as_ref().map(|it| format!(" --from {}", it.display()));
        let listing = format!("iolens jobs{}", from.unwrap_or_default());
        let Some(latest) = groups::latest(&all) else {
            name_damage(&found);
            name_outages(&found.outages);
            bail!("no job or container that you may see is called {name}; see `{listing}`");
        };
        if all.len() > 1 {
            say(format_args!(
                "this is the latest of {} called {name}; for another, give its id from `{listing} --format +id`",
                all.len()
            ));
        }
        let ids: HashSet<_> = latest.iter().map(|it| it.header.id.clone()).collect();
        found.retain(|Summary { header, .. }| ids.contains(&header.id));
        Ok(found)
    }
}

pub fn name_damage(profile: &Profile) {
    profile.damaged.iter().for_each(|it| say(inert(format!("passing over {}", it.cause))));
}

/// For a command that has written all that it could.
pub fn require_no_damage(profile: &Profile) -> anyhow::Result<()> {
    name_damage(profile);
    let count = profile.damaged.len();
    ensure!(count == 0, "the rest is written, but {count} could not be read");
    Ok(())
}

pub fn name_outages(all: &[Outage]) {
    let (earlier, shown) = all.split_at(all.len().saturating_sub(OUTAGES_SHOWN));
    if !earlier.is_empty() {
        say(format_args!("{} outages came before these; see `iolens jobs --json`", earlier.len()));
    }
    for Outage { start_us, end_us, cause } in shown {
        let [start, end] = [*start_us, end_us.saturating_add(999_999)].map(local_time);
        say(format_args!(
            "outage from {start} to {end}, of which jobs may be missing: {}",
            inert(cause)
        ));
    }
}

/// Where a daemon lists the records that the filter admits.
pub fn listing_route(filter: &Filter) -> String {
    let kinds = Vec::from_iter(filter.kinds.iter().map(|kind| kind.name().to_owned()));
    let texts =
        [("id", &filter.ids), ("kind", &kinds), ("name", &filter.names), ("user", &filter.users)];
    let times = [("since_us", filter.since_us), ("until_us", filter.until_us)];
    let texts = texts
        .iter()
        .flat_map(|(key, all)| all.iter().map(move |it| format!("{key}={}", escaped(it))));
    let times = times.iter().filter_map(|(key, time)| Some(format!("{key}={}", (*time)?)));
    let query = Vec::from_iter(texts.chain(times)).join("&");
    format!("{JOBS}?{query}")
}
