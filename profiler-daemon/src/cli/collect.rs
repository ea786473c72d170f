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
    record::{Filter, Header, Kind, Summary, split_step},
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

    /// The job, such as 4711, 4711_2, 4711+1 or 4711.0 [default: SLURM_JOB_ID, unless files are given]
    #[arg(short, long, value_name = "ID")]
    job: Option<String>,

    /// Only this user's job of that id, by name or number
    #[arg(short, long, value_name = "USER")]
    user: Option<String>,

    /// The nodes to ask, such as 'nid[001-128]'; a host may end in :PORT [default: the site server, else SLURM_JOB_NODELIST]
    #[arg(long, value_name = "LIST", value_parser = hostlist::parse, conflicts_with_all = ["local", "from"])]
    nodes: Option<Hosts>,

    /// The profile file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// How many nodes to ask at once
    #[arg(long, value_name = "N", default_value = "32")]
    concurrency: NonZeroUsize,

    /// How long one node may take
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = humantime::parse_duration)]
    timeout: Duration,

    /// The daemons' port, for the hosts that give none
    #[arg(long, default_value_t = 9478)]
    port: u16,

    #[command(flatten)]
    history: History,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let file = NewFile::create(&args.output, 0o666)?;
    let job = || {
        let job = args.job.clone().or_else(this_job).map(|it| it.trim().to_owned());
        job.context("name the job with --job, or give profile files to merge")
    };
    let users = Vec::from_iter(args.user);
    let at_hand = match () {
        () if !args.files.is_empty() => {
            let names = Vec::from_iter(args.job.as_deref().map(|it| whole_and_step(it).0.into()));
            let filter = Filter { names, users: users.clone(), ..Filter::every_kind() };
            let mut profile = of_files(&args.files, &filter)?;
            if let Some(step) = args.job.as_deref().and_then(|it| whole_and_step(it).1) {
                profile.keep_step(step)?;
            }
            Some(profile)
        }
        () if args.history.local || args.nodes.is_none() && args.history.is_shared()? => {
            let mut profile = args.history.latest(&job()?, &users)?;
            profile.retain(|summary| summary.header.kind == Kind::Job);
            Some(profile)
        }
        () => None,
    };
    let mut missing = match at_hand {
        Some(mut profile) => {
            profile.stored().try_for_each(|record| anyhow::Ok(file.store.add(&record?)?))?;
            profile.answered().into_iter().try_for_each(|host| file.store.add_answered(host))?;
            profile.missing()
        }
        None => {
            let (job, Hosts(hosts)) = (job()?, args.nodes.map_or_else(nodes_of_this_job, Ok)?);
            let remote = Remote::new(args.port, &args.history.credentials)?;
            let ((id, step), at_once) = (whole_and_step(&job), args.concurrency.get());
            let filter = Filter { names: vec![id.into()], users, ..Filter::default() };
            Fetch { remote, filter, step: step.map(String::from), at_once, patience: args.timeout }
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

fn whole_and_step(job: &str) -> (&str, Option<&str>) {
    split_step(job.trim()).map_or((job.trim(), None), |(id, step)| (id, Some(step)))
}

/// The last task of an array has the array's own number.
fn this_job() -> Option<String> {
    let [id, array, task] =
        ["JOB_ID", "ARRAY_JOB_ID", "ARRAY_TASK_ID"].map(|it| env::var(format!("SLURM_{it}")).ok());
    task.filter(|_| id == array).zip(array).map(|(task, array)| format!("{array}_{task}")).or(id)
}

/// Those of all components of a heterogeneous job.
fn nodes_of_this_job() -> anyhow::Result<Hosts> {
    let component = |at| env::var(format!("SLURM_JOB_NODELIST_HET_GROUP_{at}")).ok();
    let all =
        Some(Vec::from_iter((0..).map_while(component)).join(",")).filter(|it| !it.is_empty());
    let list = all
        .or(env::var("SLURM_JOB_NODELIST").ok())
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
