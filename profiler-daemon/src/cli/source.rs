//! Where records come from: profile files, a folder of them, the daemon's history or a site server.

mod node;
mod site;
mod surveys;
mod troubles;

use std::{
    cell::OnceCell,
    env,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, Result, anyhow, bail};
use clap::builder::{OsStringValueParser, PossibleValuesParser, TypedValueParser};
use profiler_net::{
    credentials::Purpose,
    remote::{Remote, Url},
};
use profiler_records::{
    analysis::Report,
    profile::{
        self, Found, Profile,
        listing::{Gist, Job, Question},
        spool,
    },
    record::{Filter, Kind, Outage, split_step},
    store::holds_records,
    text::terminal::inert,
};

use self::site::Site;
pub use self::troubles::{name_damage, name_outages, require_no_damage};
use super::{client::Client, credentials::Credentials, remark::say};
use crate::config::{ForClients, default_ca, given};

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

#[derive(Clone)]
enum Place {
    Folder(PathBuf),
    Url(Url),
}

fn from(text: OsString) -> Result<Place, String> {
    match text.to_str().filter(|it| it.contains("://")) {
        Some(url) => url.parse().map(Place::Url),
        None => Ok(Place::Folder(text.into())),
    }
}

/// The flags that say where the history is.
#[derive(clap::Args)]
pub struct History {
    /// Ask this site server, or read the profile files in this folder [default: site.url, else this node's history]
    #[arg(long, value_name = "URL|DIR", value_parser = OsStringValueParser::new().try_map(from))]
    from: Option<Place>,

    /// Ask only this node's daemon, through its socket
    #[arg(long, conflicts_with = "from")]
    pub local: bool,

    #[command(flatten)]
    client: Client,

    #[command(flatten)]
    pub credentials: Credentials,

    #[arg(skip)]
    site: OnceCell<Option<Rc<Site>>>,
}

impl History {
    /// Whether it has more than this node's records.
    pub fn is_shared(&self) -> Result<bool> {
        Ok(self.from.is_some() || self.site()?.is_some())
    }

    /// The one that is to be asked, if one is.
    fn site(&self) -> Result<Option<&Rc<Site>>> {
        if self.site.get().is_none() {
            let found = self.choose_site(self.local || self.client.is_named())?;
            self.site.get_or_init(|| found);
        }
        Ok(self.site.get().and_then(Option::as_ref))
    }

    fn choose_site(&self, prefers_node: bool) -> Result<Option<Rc<Site>>> {
        let variable = env::var("IOLENS_SITE").ok().filter(|it| !it.is_empty());
        let named = match &self.from {
            Some(Place::Url(url)) => Some(url.clone()),
            Some(Place::Folder(_)) => return Ok(None),
            None if prefers_node => return Ok(None),
            None => variable
                .map(|it| it.parse())
                .transpose()
                .map_err(|it| anyhow!("IOLENS_SITE: {it}"))?,
        };
        let file = if named.is_some() {
            ForClients::load().unwrap_or_default()
        } else {
            ForClients::load()?
        };
        let Some(url) = named.or(file.site.url) else { return Ok(None) };
        let mut own = self.credentials.clone();
        own.munge_socket = own.munge_socket.or(given(&file.munge_socket));
        let ca = own.ca.clone().or(given(&file.site.ca_file)).or_else(default_ca);
        let credential = own.credential(Purpose::AskSite)?;
        Site::new(Remote::new(url, || own.connector(ca.as_deref()), credential)?).map(Some)
    }

    pub fn require_site(&self) -> Result<&Rc<Site>> {
        let found = self.choose_site(false)?;
        let site = self.site.get_or_init(|| found).as_ref();
        site.context("this needs a site server; name it with --from URL, or as `url` under [site] in /etc/iolens/iolens.toml")
    }

    /// The records that the caller may see and the filter admits.
    fn records(&self, filter: &Filter) -> Result<Profile> {
        match (&self.from, self.site()?) {
            (_, Some(site)) => site.list(filter),
            (Some(Place::Folder(folder)), _) => spool::read(folder, filter),
            _ => node::list(&self.client, filter),
        }
    }

    /// The same, where the filter may also name one step of each job.
    pub fn list(&self, filter: &Filter) -> Result<Profile> {
        let (whole, step) = without_step(filter)?;
        let mut profile = self.records(&whole)?;
        if let Some(step) = step {
            profile.keep_step(step)?;
        }
        Ok(profile)
    }

    /// In the order of their starts, and the outages of that time.
    pub fn jobs(&self, question: &Question, needs_gists: bool) -> Result<(Vec<Job>, Vec<Outage>)> {
        let (filter, step) = without_step(&question.filter)?;
        if let Some(site) = self.site()?.filter(|_| step.is_none()) {
            let mut jobs = site.jobs(question)?;
            for job in jobs.iter_mut().filter(|it| needs_gists && it.gist.is_none()) {
                let mut own = self.latest(&job.summary.header.id, &[])?;
                job.gist = own.report().ok().map(|it| Gist::of(&it));
            }
            return Ok((jobs, Vec::new()));
        }
        // Times, owners and names are those of whole jobs.
        let Filter { names, kinds, .. } = question.filter.clone();
        let mut profile = self.list(&Filter { names, kinds, ..Filter::default() })?;
        let question = Question { filter, ..question.clone() };
        let mut jobs = Vec::new();
        for mut part in profile.split() {
            let Some(summary) = part.jobs().pop().filter(|it| question.may_admit(it)) else {
                continue;
            };
            let report = needs_gists.then(|| part.report().ok()).flatten();
            jobs.push(Job::new(summary, report.map(|it| Gist::of(&it))));
        }
        jobs.retain(|it| question.admits(it));
        profile.outages.retain(|it| question.filter.admits_times(it.start_us, it.end_us));
        name_damage(&profile);
        name_outages(&profile.outages);
        Ok((jobs, profile.outages))
    }

    /// A profile file, or else as [`Self::latest`].
    pub fn find(&self, subject: &OsStr) -> Result<Profile> {
        let path = Path::new(subject);
        // A folder is often named for its job, and a program or a script for a job's name.
        let is_profile = path.extension() == Some(spool::EXTENSION.as_ref()) || holds_records(path);
        if is_profile {
            return Profile::open_all(&[path.into()], &Filter::every_kind());
        }
        let found = self.latest(&subject.to_string_lossy(), &[]);
        if found.is_err() && path.exists() && !path.is_dir() {
            return Profile::open_all(&[path.into()], &Filter::every_kind());
        }
        let shown = inert(subject.as_encoded_bytes());
        found.with_context(|| format!("{shown} is not a file, and was not found as a job"))
    }

    /// The report on what [`Self::find`] finds. `action` is what fails otherwise.
    pub fn report(&self, subject: &OsStr, action: &str) -> Result<Report> {
        let mut profile = self.find(subject)?;
        let report = profile.report();
        name_damage(&profile);
        report.with_context(|| format!("cannot {action} {}", inert(subject.as_encoded_bytes())))
    }

    pub fn own_report(&self) -> Result<Report> {
        node::own_report(&self.client)
    }

    /// The latest that goes by this name. If there are `users`, it is one of theirs.
    pub fn latest(&self, name: &str, users: &[String]) -> Result<Profile> {
        let theirs =
            |filter: &Filter| self.records(&Filter { users: users.into(), ..filter.clone() });
        let Found { profile, namesakes } = profile::find(&theirs, name, None)?;
        let name = inert(name);
        let listing = match &self.from {
            Some(Place::Folder(folder)) => format!("iolens jobs --from {}", folder.display()),
            Some(Place::Url(url)) => format!("iolens jobs --from {url}"),
            None => format!("iolens jobs{}", if self.local { " --local" } else { "" }),
        };
        if profile.is_empty() {
            name_damage(&profile);
            name_outages(&profile.outages);
            bail!("no job or container that you may see is called {name}; see `{listing}`");
        }
        if namesakes > 1 {
            say(format_args!(
                "this is the latest of {namesakes} called {name}; for another, give its id from `{listing} --format +id`"
            ));
        }
        Ok(profile)
    }
}

/// The filter for whole jobs, and the step that it names of each.
fn without_step(filter: &Filter) -> Result<(Filter, Option<&str>)> {
    let parts = filter
        .names
        .iter()
        .map(|it| split_step(it).map_or((it.clone(), None), |it| (it.0.into(), Some(it.1))));
    let (names, mut steps): (Vec<_>, Vec<_>) = parts.unzip();
    steps.dedup();
    anyhow::ensure!(steps.len() <= 1, "ask for whole jobs, or for the same step of each");
    Ok((Filter { names, ..filter.clone() }, steps.pop().flatten()))
}
