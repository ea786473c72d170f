//! `iolens collect`: one job's records from many nodes, or from many files, as one profile.

mod fetch;
mod hostlist;
mod remote;

use std::{
    collections::{HashMap, HashSet},
    env,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, anyhow, bail, ensure};
use profiler_records::{
    profile::Profile,
    record::{Filter, Header, Kind, Summary},
    store::{NewFile, Store},
    text::terminal::inert,
};

use self::{fetch::Fetch, hostlist::Hosts, remote::Remote};
use super::{remark::say, source::History};

#[derive(clap::Args)]
pub struct Args {
    /// Profile files to merge, in place of asking the nodes
    #[arg(value_name = "FILE", conflicts_with_all = ["nodes", "local", "from"])]
    files: Vec<PathBuf>,

    /// The job [default: SLURM_JOB_ID, unless files are given]
    #[arg(short, long, value_name = "ID")]
    job: Option<String>,

    /// Only this user's job of that id, by name or number
    #[arg(short, long, value_name = "USER")]
    user: Option<String>,

    /// The nodes to ask, such as 'nid[001-128]'; a host may end in :PORT [default: SLURM_JOB_NODELIST]
    #[arg(long, value_name = "LIST", value_parser = hostlist::parse, conflicts_with_all = ["local", "from"])]
    nodes: Option<Hosts>,

    /// Ask only this node's daemon, through its socket
    #[arg(long, conflicts_with = "from")]
    local: bool,

    /// The profile file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// How many nodes to ask at once
    #[arg(long, value_name = "N", default_value = "32")]
    concurrency: NonZeroUsize,

    /// How long one node may take
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,

    #[command(flatten)]
    remote: remote::Flags,

    #[command(flatten)]
    history: History,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let file = NewFile::create(&args.output, 0o666)?;
    let job = || {
        let job = args.job.clone().or_else(|| env::var("SLURM_JOB_ID").ok());
        job.context("name the job with --job, or give profile files to merge")
    };
    let users = Vec::from_iter(args.user);
    let at_hand = match () {
        () if !args.files.is_empty() => {
            let (names, users) = (Vec::from_iter(args.job.clone()), users.clone());
            Some(of_files(&args.files, &Filter { names, users, ..Filter::every_kind() })?)
        }
        () if args.local || args.history.is_folder() => {
            let mut profile = args.history.latest(&job()?, &users)?;
            profile.retain(|summary| summary.header.kind == Kind::Job);
            Some(profile)
        }
        () => None,
    };
    let mut missing = match at_hand {
        Some(mut profile) => {
            profile.records().try_for_each(|record| anyhow::Ok(file.store.add(&record?)?))?;
            profile.answered().into_iter().try_for_each(|host| file.store.add_answered(host))?;
            profile.missing()
        }
        None => {
            let (job, Hosts(hosts)) = (job()?, args.nodes.map_or_else(nodes_of_this_job, Ok)?);
            let (remote, at_once) = (Remote::new(args.remote)?, args.concurrency.get());
            let filter = Filter { names: vec![job], users, ..Filter::default() };
            Fetch { remote, filter, at_once, patience: args.timeout }
                .into_store(hosts, &file.store)?
        }
    };

    missing.sort_by(|a, b| a.node.cmp(&b.node));
    for lack in &missing {
        say(inert(format!("{}: {}", lack.node, lack.cause)));
        file.store.add_missing(lack)?;
    }
    let records = file.store.list(&Filter::every_kind())?.summaries;
    let nodes: HashSet<_> = records.iter().map(|it| &it.header.node.name).collect();
    let (found, path) = (nodes.len(), args.output.display());
    ensure!(found > 0, "no node gave a record of the job, so {path} was not written");
    // As when a node is down this time, or a shell's pattern has put the first of the files after `-o`.
    let kept: HashMap<_, _> = records.iter().map(|it| (&it.header.id, it.complete)).collect();
    let matters = |old: &Header| !args.files.is_empty() || old.name == records[0].header.name;
    let old = Store::open(&args.output).ok();
    // A node that has needed room since gives a record with less detail.
    let has_less = |it: &Summary, complete: bool| {
        let rows = |store: &Store| store.listed_rows(&it.header.id).ok();
        it.complete && !complete || rows(&file.store) < old.as_ref().and_then(rows)
    };
    let is_lost = |it: &Summary| {
        let new = kept.get(&it.header.id);
        matters(&it.header) && new.is_none_or(|&new| !it.header.running && has_less(it, new))
    };
    let listed = old.as_ref().and_then(|old| old.list(&Filter::every_kind()).ok());
    ensure!(
        !listed.unwrap_or_default().summaries.iter().any(is_lost),
        "{path} holds records or detail that would be lost; choose another name and merge the two, or remove it"
    );
    file.finish()?;
    ensure!(
        missing.is_empty(),
        "{path} is partial: it has {found} of {} nodes",
        found + missing.len()
    );
    Ok(())
}

fn nodes_of_this_job() -> anyhow::Result<Hosts> {
    let list = env::var("SLURM_JOB_NODELIST")
        .ok()
        .context("outside a job, name the nodes with --nodes")?;
    hostlist::parse(&list).map_err(|cause| anyhow!("cannot use SLURM_JOB_NODELIST: {cause}"))
}

fn of_files(paths: &[PathBuf], filter: &Filter) -> anyhow::Result<Profile> {
    let is_job = |path: &Path| !path.exists() && path.to_string_lossy().parse::<u64>().is_ok();
    if let Some(id) = paths.iter().find(|path| is_job(path)).map(|path| path.display()) {
        bail!("there is no file {id}; for the job, give --job {id}");
    }
    let profile = Profile::open_all(paths, filter)?;
    if let Some([one, other]) = profile.two_jobs() {
        bail!(
            "the files hold both {one} and {other}; choose one with --job or --user, or see `iolens compare`"
        );
    }
    Ok(profile)
}
