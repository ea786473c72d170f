//! `iolens report`: what a job or a run did, and what to fix.

use std::{env, ffi::OsString};

use anyhow::Context;
use profiler_net::client::escaped;
use profiler_records::{
    analysis::{BRIEF_LINES, brief, describe},
    text::terminal::inert,
};
use profiler_site::protocol::page_of_profile;

use super::{output::Output, source::History};

#[derive(clap::Args)]
#[command(mut_arg("from", |from| from.requires("subject")))]
pub struct Args {
    /// A profile file, a job's id or name, or a container's name [default: the run, job or container that this is in]
    #[arg(value_name = "FILE|JOB")]
    subject: Option<OsString>,

    /// Give only the verdict and the findings, as text of at most ten lines
    #[arg(long, conflicts_with = "json")]
    brief: bool,

    /// Print only the link to its page in the site's portal
    #[arg(long, conflicts_with_all = ["json", "brief", "local"])]
    link: bool,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    history: History,
}

pub fn run(Args { subject, brief: is_brief, link, output, history }: Args) -> anyhow::Result<()> {
    if link {
        let (portal, _) = history.require_site()?.portal()?;
        let page = match subject {
            Some(name) => page_of_profile(&history.latest(&name.to_string_lossy(), &[])?),
            // The server may not have heard of it yet.
            None => env::var("SLURM_JOB_ID").ok().map(|id| format!("jobs/{}", escaped(&id))),
        };
        let page = page.context("name a job from `iolens jobs`")?;
        return output.write(&(inert(format!("{portal}/{page}")) + "\n"));
    }
    let report = match subject {
        Some(subject) => history.report(&subject, "report on")?,
        None => history.own_report()?,
    };
    if is_brief {
        return output.write(&(brief(&report, BRIEF_LINES).join("\n") + "\n"));
    }
    output.give(&report, &describe(&report))
}
