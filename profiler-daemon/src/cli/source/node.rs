//! Asks this node's daemon for its history.

use std::{env, rc::Rc};

use anyhow::{Context, Result, anyhow};
use hyper::StatusCode;
use profiler_net::client::{Error, escaped, with_query};
use profiler_records::{
    analysis::Report,
    profile::{self, Profile},
    record::{Filter, Kind},
    text::terminal::inert,
};

use super::troubles::name_damage;
use crate::{
    cli::{client::Client, remark::say},
    history::{Here, RunRecord},
    http::records::{HERE, JOBS, Jobs, RUNS},
};

pub fn list(client: &Client, filter: &Filter) -> Result<Profile> {
    let Jobs { listing, .. } = client.get(&with_query(JOBS, &filter.pairs()))?;
    if let Some(trouble) = listing.trouble {
        say(inert(trouble));
    }
    let client = client.clone();
    let fetch = move |id: &str| {
        let answer = client.get(&format!("{JOBS}/{}", escaped(id)));
        match answer.as_ref().err().and_then(|error| error.downcast_ref()) {
            // It is damaged, or has had to make room meanwhile.
            Some(Error::Refused {
                status: StatusCode::INTERNAL_SERVER_ERROR | StatusCode::NOT_FOUND,
                text,
                ..
            }) => Ok(Err(text.trim().into())),
            _ => answer.map(Ok),
        }
    };
    let mut profile = Profile::fetched(listing.jobs, Rc::new(fetch));
    (profile.damaged, profile.outages) = (listing.damaged, listing.outages);
    Ok(profile)
}

/// The record that this process is in.
pub fn here(client: &Client) -> Result<Here> {
    client.request_while_alive("GET", HERE).map_err(|error| {
        let cause = match error.downcast_ref() {
            Some(Error::Refused { status: StatusCode::NOT_FOUND, text, .. }) => inert(text.trim()),
            _ => format!("{error:#}"),
        };
        anyhow!("name a profile file, or a job from `iolens jobs`: {cause}")
    })
}

/// The report on the run, job or container that this process is in, up to now.
pub fn own_report(client: &Client) -> Result<Report> {
    let Here { kind, id } = here(client)?;
    if kind == Kind::Run {
        let RunRecord { record, .. } = client.get(&format!("{RUNS}/{}", escaped(&id)))?;
        return Ok(Report::of(&record));
    }
    let nodes = env::var("SLURM_JOB_NUM_NODES").ok().and_then(|it| it.parse::<u32>().ok());
    if let Some(nodes @ 2..) = nodes {
        say(format_args!(
            "this is one of the job's {nodes} nodes; `iolens collect -o FILE` gathers them all"
        ));
    }
    let mut profile = profile::find(&|filter| list(client, filter), &id, None)?.profile;
    let report = profile.report();
    name_damage(&profile);
    report.context("cannot report on this job")
}
