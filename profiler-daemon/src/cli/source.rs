//! Where records come from: profile files, a folder of them, or the daemon's history.

use std::{
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, bail};
use profiler_records::{
    profile::{Profile, groups},
    record::{Filter, Summary},
    store::Fault,
    text::terminal::inert,
};

use super::{
    client::{Client, escaped},
    say,
};
use crate::http::records::{JOBS, Jobs};

const EXTENSION: &str = "iolens";
/// A spool has a folder for each job, and a site may sort those into folders of its own.
const DEEPEST_FOLDER: usize = 4;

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
            return of_folder(folder, filter);
        }
        let Jobs { listing, .. } = self.client.get(&listing_route(filter))?;
        if let Some(trouble) = listing.trouble {
            say(inert(trouble));
        }
        let client = self.client.clone();
        let fetch = move |id: &str| client.get(&format!("{JOBS}/{}", escaped(id)));
        Ok(Profile::at_daemon(listing.jobs, Rc::new(fetch)))
    }

    /// A profile file, or else as [`Self::latest`].
    pub fn find(&self, subject: &OsStr) -> anyhow::Result<Profile> {
        let path = Path::new(subject);
        // A folder is often named for its job.
        if path.exists() && !path.is_dir() || path.extension() == Some(EXTENSION.as_ref()) {
            return Profile::open_all(&[path.into()], &Filter::default());
        }
        let shown = inert(subject.as_encoded_bytes());
        self.latest(&subject.to_string_lossy(), &[])
            .with_context(|| format!("{shown} is not a file, and was not found as a job"))
    }

    /// The latest job or container of this name, or the one that has a record with this id.
    /// If there are `users`, it is one of theirs.
    pub fn latest(&self, name: &str, users: &[String]) -> anyhow::Result<Profile> {
        let theirs = || Filter { users: users.into(), ..Filter::default() };
        let mut found = self.list(&Filter { names: vec![name.into()], ..theirs() })?;
        let by_id = found.summaries().next().is_none();
        if by_id {
            found = self.list(&theirs())?;
        }
        let mut all = groups::by_job(found.summaries());
        all.retain(|group| !by_id || group.iter().any(|it| it.header.id == name));
        let name = inert(name);
        let from = self.from.as_ref().map(|it| format!(" --from {}", it.display()));
        let listing = format!("iolens jobs{}", from.unwrap_or_default());
        let Some(latest) = groups::latest(&all) else {
            bail!("no job or container that you may see is called {name}; see `{listing}`");
        };
        if all.len() > 1 {
            say(format_args!(
                "this is the latest of {} called {name}; for another, give its id from `{listing} --format +id`",
                all.len()
            ));
        }
        let ids: std::collections::HashSet<_> =
            latest.iter().map(|it| it.header.id.clone()).collect();
        found.retain(|Summary { header, .. }| ids.contains(&header.id));
        Ok(found)
    }
}

/// Where a daemon lists the records that the filter admits.
pub fn listing_route(filter: &Filter) -> String {
    let texts = [("name", &filter.names), ("user", &filter.users)];
    let times = [("since_us", filter.since_us), ("until_us", filter.until_us)];
    let texts = texts
        .iter()
        .flat_map(|(key, all)| all.iter().map(move |it| format!("{key}={}", escaped(it))));
    let times = times.iter().filter_map(|(key, time)| Some(format!("{key}={}", (*time)?)));
    let query = Vec::from_iter(texts.chain(times)).join("&");
    format!("{JOBS}?{query}")
}

/// Other users' files are passed over in silence, and damaged ones with a word.
fn of_folder(top: &Path, filter: &Filter) -> anyhow::Result<Profile> {
    fs::read_dir(top).with_context(|| format!("cannot read the folder {}", top.display()))?;
    // In a spool, a job's files are in the folder of its id.
    let own: Vec<_> = filter.names.iter().map(|name| top.join(name)).collect();
    let has_own = |folder: &PathBuf| folder.parent() == Some(top) && folder.is_dir();
    let starts = if !own.is_empty() && own.iter().all(has_own) { own } else { vec![top.into()] };
    let mut folders = Vec::from_iter(starts.into_iter().map(|folder| (folder, 0)));
    let mut profile = Profile::default();
    while let Some((folder, depth)) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if entry.file_type().is_ok_and(|it| it.is_dir()) {
                folders.extend((depth < DEEPEST_FOLDER).then_some((path, depth + 1)));
            } else if path.extension() == Some(EXTENSION.as_ref())
                && let Err(error) = profile.add_file(&path, filter)
                && !matches!(&error.fault, Fault::Io(it) if it.kind() == io::ErrorKind::PermissionDenied)
            {
                say(inert(format!("passing over {error}")));
            }
        }
    }
    profile.tidy();
    Ok(profile)
}
