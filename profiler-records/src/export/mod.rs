//! Records as tidy tables, as a trace, or in the formats of other profilers. They are loaded one at a time.

pub mod costs;
mod darshan;
mod gpus;
mod hatchet;
mod load;
mod parquet;
pub mod partitions;
mod perfetto;
mod rows;
mod selection;
mod sink;
mod tables;
mod text;

use std::io::Write;

use anyhow::{Result, bail, ensure};

use self::{parquet::Parquet, perfetto::Trace, sink::Sink};
pub use self::{selection::Selection, tables::Table};
use crate::profile::Profile;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Csv,
    Parquet,
    /// A list of objects
    Json,
    /// Chrome's trace format, with phases as slices and rates as counters
    Perfetto,
    /// Darshan's log of one job, with a POSIX record for each file
    Darshan,
    /// The tree of one job's phases, for Hatchet and Thicket
    Hatchet,
}

impl Format {
    pub fn is_text(self) -> bool {
        !matches!(self, Self::Parquet | Self::Darshan)
    }
}

pub fn write<'a>(
    profile: &mut Profile,
    format: Format,
    table: Table,
    selection: &Selection,
    out: impl Write + Send + 'a,
) -> Result<()> {
    let columns = table.columns();
    let mut sink: Box<dyn Sink + 'a> = match format {
        Format::Csv => Box::new(text::Csv::new(&columns, out)?),
        Format::Json => Box::new(text::Json::new(&columns, out)?),
        Format::Parquet => Box::new(Parquet::new(&columns, out)?),
        Format::Perfetto => {
            let mut trace = Trace::new(out)?;
            for record in profile.records() {
                trace.add(&selection.apply(record?), selection)?;
            }
            return Ok(trace.finish()?);
        }
        Format::Darshan => {
            require_one_whole_job(profile, selection)?;
            let mut log = darshan::Log::default();
            profile.records().try_for_each(|record| record.map(|it| log.add(&it)))?;
            return log.write(!profile.missing().is_empty(), out);
        }
        Format::Hatchet => {
            require_one_whole_job(profile, selection)?;
            return hatchet::write(&profile.report()?, out);
        }
    };
    let mut records = profile.records().map(|record| record.map(|it| selection.apply(it)));
    (records.try_for_each(|record| table.rows(&record?, selection, &mut |row| sink.row(row))))
        .and_then(|()| sink.finish())
        .map_err(parquet::plain_error)
}

fn require_one_whole_job(profile: &Profile, selection: &Selection) -> Result<()> {
    ensure!(
        selection.mounts.is_empty() && selection.ops.is_empty(),
        "this format holds a whole job; leave out --mount and --op"
    );
    if let Some(part) = profile.family().filter(|it| it.submission.array_task_id.is_some()) {
        bail!("this format holds one job; name one task of the array, such as {}", part.job_id());
    }
    if let Some([one, other]) = profile.two_jobs() {
        bail!("this format holds one job, and there are both {one} and {other}; name one");
    }
    Ok(())
}
