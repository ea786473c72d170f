//! What the server does between requests: it judges jobs for the lists, and keeps its database within bounds.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    rc::Rc,
    thread,
    time::Duration,
};

use anyhow::Result;
use profiler_net::log_limit::LogLimit;
use profiler_records::profile::listing::Gist;

use crate::{settings::Retention, state::now_us, store::Store};

static LOG: LogLimit = LogLimit::new();

pub fn start(store: &Store, retention: Retention) -> io::Result<()> {
    let started_us = now_us();
    repeat("small jobs", store, Duration::from_millis(250), |store| judge(store, false))?;
    repeat("large jobs", store, Duration::from_secs(1), |store| judge(store, true))?;
    repeat("retention", store, Duration::from_secs(5), move |store| {
        store.retain(retention, now_us())?;
        store.end_silent(started_us, now_us()).map(|()| false)
    })
}

/// `chore` says whether there may be more to do at once.
fn repeat(
    name: &'static str,
    store: &Store,
    pause: Duration,
    chore: impl Fn(&Store) -> Result<bool> + Send + 'static,
) -> io::Result<()> {
    let store = store.clone();
    let work = move || {
        loop {
            match chore(&store) {
                Ok(true) => {}
                Ok(false) => thread::sleep(pause),
                Err(error) => {
                    LOG.warn(format_args!("cannot look after {name}: {error:#}"));
                    thread::sleep(Duration::from_secs(5));
                }
            }
        }
    };
    thread::Builder::new().name(name.into()).spawn(work).map(drop)
}

fn judge(store: &Store, large: bool) -> Result<bool> {
    let (reader, mut judged) = (Rc::new(store.reader()?), Vec::new());
    for stale in reader.stale(large, now_us())? {
        let records = reader.records_of(stale.job)?;
        let report = || reader.profile(records.clone(), None).report().map(|it| Gist::of(&it));
        // A job on which no report can be made must not come up for ever.
        let gist = catch_unwind(AssertUnwindSafe(report)).ok().and_then(Result::ok);
        let lacking = || Gist { verdict: "No report can be made on it.".into(), ..Gist::default() };
        judged.push((stale, records, gist.unwrap_or_else(lacking)));
    }
    if !judged.is_empty() {
        store.judge(&judged, now_us())?;
    }
    Ok(!judged.is_empty())
}
