//! What the server does between requests: it judges jobs, looks for slow spells, writes the data set,
//! and keeps its database within bounds.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    rc::Rc,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use profiler_net::log_limit::LogLimit;
use profiler_records::profile::listing::Gist;

use crate::{dataset, settings::Settings, state::now_us, store::Store};

static LOG: LogLimit = LogLimit::new();

/// Looking for spells rests so many times as long as it has worked, since load never stops coming.
const REST: u32 = 2;

pub fn start(store: &Store, Settings { retention, dataset, .. }: Settings) -> io::Result<()> {
    repeat("slow spells", store, Duration::from_millis(250), assess)?;
    if let Some(own) = dataset {
        repeat("the data set", store, own.interval, move |store| {
            dataset::write(store, &own).map(|()| false)
        })?;
    }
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
        let report =
            || reader.profile(records.clone(), None).costs().map(|it| (Gist::of(&it.0), it.1));
        // A job on which no report can be made must not come up for ever.
        let found = catch_unwind(AssertUnwindSafe(report)).ok().and_then(Result::ok);
        let lacking = Gist { verdict: "No report can be made on it.".into(), ..Gist::default() };
        let (gist, costs) = found.unwrap_or((lacking, Default::default()));
        judged.push((stale, records, gist, costs));
    }
    if !judged.is_empty() {
        store.judge(&judged, now_us())?;
    }
    Ok(!judged.is_empty())
}

fn assess(store: &Store) -> Result<bool> {
    let (reader, start, mut all) = (store.reader()?, Instant::now(), Vec::new());
    for stale in reader.stale_hours(now_us())? {
        let found = catch_unwind(AssertUnwindSafe(|| reader.at_once(|| stale.assess(&reader))));
        match found.unwrap_or_else(|_| Ok(Default::default())) {
            Ok(found) => all.push((stale, found)),
            // It must not hold up the other hours.
            Err(error) => LOG.warn(format_args!("cannot look for slow spells: {error:#}")),
        }
        if start.elapsed() >= Duration::from_secs(1) {
            break;
        }
    }
    if !all.is_empty() {
        store.keep_findings(&all, now_us())?;
        thread::sleep(REST * start.elapsed());
    }
    Ok(!all.is_empty())
}
