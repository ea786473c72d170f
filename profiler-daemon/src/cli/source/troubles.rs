//! Saying what a source lacks.

use anyhow::ensure;
use profiler_records::{
    profile::Profile,
    record::Outage,
    text::{terminal::inert, time::local_time},
};

use crate::cli::remark::say;

/// The JSON has all of them.
const OUTAGES_SHOWN: usize = 10;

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
