//! `iolens export`: records in the formats of other tools.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    io::{self, BufWriter, IsTerminal},
    path::PathBuf,
};

use anyhow::{Context, ensure};
use clap::{
    ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};
use profiler_records::{
    counts::Op,
    export::{self, Format, Selection, Table, partitions},
    profile::Profile,
    record::{Filter, Micros},
};

use super::{
    output,
    remark::say,
    source::{self, History, Kinds},
    times,
    typed::{self, List},
};

#[derive(clap::Args)]
pub struct Args {
    /// A profile file, a job's id or a container's name [default: the whole history]
    #[arg(value_name = "FILE|JOB")]
    subject: Option<OsString>,

    /// The format [default: by the ending of --output, else csv]
    #[arg(short, long, value_enum)]
    format: Option<Format>,

    /// The file to write, or with --all the folder [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// The table
    #[arg(long, value_enum, default_value = "io")]
    table: Table,

    /// Write Parquet partitioned by date and node; doing so again replaces what has changed
    #[arg(long, requires = "output", conflicts_with_all = ["mount", "op"])]
    all: bool,

    /// Only these jobs, or containers by name
    #[arg(short, long, alias = "job", value_name = "ID,...", value_parser = List::of_jobs)]
    jobs: Vec<List>,

    #[command(flatten)]
    kinds: Kinds,

    /// Only from this time on, such as 2027-03-01, 08:30 or now-2hours
    #[arg(short = 'S', long, value_name = "TIME", value_parser = times::parse)]
    starttime: Option<Micros>,

    /// Only before this time
    #[arg(short = 'E', long, value_name = "TIME", value_parser = times::parse)]
    endtime: Option<Micros>,

    /// Only this mount (repeatable)
    #[arg(long, value_name = "PATH")]
    mount: Vec<String>,

    /// Only these operations
    #[arg(
        long,
        value_name = "NAME,...",
        value_delimiter = ',',
        ignore_case = true,
        value_parser = PossibleValuesParser::new(Op::ALL.map(Op::name))
            .try_map(|name| Op::from_name(&name.to_lowercase()).context("no such operation")),
    )]
    op: Vec<Op>,

    #[command(flatten)]
    history: History,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let Args {
        subject,
        format,
        output,
        table,
        all,
        jobs,
        kinds,
        starttime,
        endtime,
        mount,
        op,
        history,
    } = args;
    times::require_order(starttime, endtime)?;
    let filter = Filter {
        names: List::all(jobs),
        kinds: kinds.get(),
        since_us: starttime,
        until_us: endtime,
        ..Filter::default()
    };
    let mut profile =
        subject.as_ref().map_or_else(|| history.list(&filter), |it| history.find(it))?;
    if subject.is_some() {
        // What was asked for by name is of the right kind.
        let kinds = if filter.kinds.is_empty() { Filter::every_kind().kinds } else { kinds.get() };
        let filter = Filter { kinds, ..filter };
        profile.retain(|summary| filter.admits(&summary.header));
    } else {
        source::name_outages(&profile.outages);
    }
    if profile.is_empty() {
        say("no record matches");
    }
    let (missing, incomplete) =
        (profile.missing().len(), profile.summaries().filter(|it| !it.complete).count());
    if missing > 0 && subject.is_some() {
        say(format_args!("the profile is partial: it lacks {missing} of its nodes"));
    }
    if incomplete > 0 {
        say(format_args!(
            "{incomplete} of the records are incomplete; the table `jobs` says which"
        ));
    }
    if let Some(folder) = output.as_ref().filter(|_| all) {
        ensure!(
            format.is_none_or(|it| it == Format::Parquet),
            "--all writes Parquet; leave out --format"
        );
        partitions::check(folder, table)?;
        profile.records().try_for_each(|it| partitions::write(&it?, table, folder))?;
        return source::require_no_damage(&profile);
    }

    let selection = Selection { since_us: starttime, until_us: endtime, mounts: mount, ops: op };
    table.check(&selection)?;
    let selection = Selection { mounts: mounts(&mut profile, selection.mounts)?, ..selection };
    let by_ending = || Format::from_str(output.as_ref()?.extension()?.to_str()?, true).ok();
    let format = format.or_else(by_ending).unwrap_or(Format::Csv);
    ensure!(
        subject.is_some() || !matches!(format, Format::Darshan | Format::Hatchet),
        "this format holds one job; name it, or a profile file"
    );
    match output::file(output.as_deref()) {
        None => {
            ensure!(
                format.is_text() || !io::stdout().is_terminal(),
                "this format is not text; name a file with -o"
            );
            export::write(&mut profile, format, table, &selection, BufWriter::new(io::stdout()))?
        }
        Some(path) => output::write_file(path, |out| {
            export::write(&mut profile, format, table, &selection, BufWriter::new(out))
        })?,
    }
    source::require_no_damage(&profile)
}

/// The paths of the mounts that are meant. It reads records only until it has met them all.
fn mounts(profile: &mut Profile, typed: Vec<String>) -> anyhow::Result<Vec<String>> {
    let (mut known, damaged) = (BTreeSet::new(), profile.damaged.len());
    let mut records = profile.stored();
    while !typed.iter().all(|it| known.contains(&typed::tidy(it))) {
        let Some(record) = records.next() else { break };
        known.extend(record?.mounts.into_iter().map(|it| it.mount.path));
    }
    drop(records);
    // The export meets those again.
    profile.damaged.truncate(damaged);
    let find = |it: &String| typed::mount(it, known.iter().map(String::as_str));
    if profile.is_empty() { Ok(typed) } else { typed.iter().map(find).collect() }
}
