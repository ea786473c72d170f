//! `iolens run`: profiles a command and its descendants, and is otherwise as if it were not there.

mod child;
mod own_daemon;
mod summary;

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process,
    time::{Duration, Instant},
};

use anyhow::Context;
use nix::unistd::{User, geteuid};
use profiler_records::{
    record::{Gap, Micros, Record, usage::PEAK_MEMORY_BYTES},
    store::NewFile,
    text::terminal::inert,
};

use self::{
    child::{Ending, Signals},
    own_daemon::OwnDaemon,
};
use super::{
    client::{Client, TIMEOUT},
    remark::say,
};
use crate::{
    config,
    history::RunRecord,
    http::records::{Begun, RUNS},
    identity::label,
    probe,
};

#[derive(clap::Args)]
pub struct Args {
    /// The profile file to write
    #[arg(short, long, value_name = "FILE", default_value = "run.iolens")]
    output: PathBuf,

    /// Something to note in the profile, such as size=large (repeatable)
    #[arg(long, value_name = "KEY=VALUE", value_parser = config::tag)]
    tag: Vec<(String, String)>,

    #[command(flatten)]
    client: Client,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    // Before any thread starts, so that all of them leave the signals to us.
    let signals = Signals::hold().context("cannot take charge of signals")?;
    // It is not kept, or the command would find it among its files.
    NewFile::create(&args.output, 0o600).context("cannot write the profile")?;
    let own_daemon = match args.client.connect() {
        Ok(_) => None,
        Err(_) if probe::check_privileges().is_ok() => Some(OwnDaemon::start()?),
        Err(error) => return Err(error.context("only root can profile a command without a daemon")),
    };
    let client = own_daemon.as_ref().map_or_else(|| args.client.clone(), OwnDaemon::client);
    if may_launch_steps(&args.command) {
        say("steps that srun launches belong to the job, not to this run; see `iolens report JOB`");
    }

    let Begun { id } =
        client.request("POST", RUNS, TIMEOUT).context("cannot follow the command")?;
    let (route, asked) = (format!("{RUNS}/{id}"), Instant::now());
    let mut latest: RunRecord = client.get(&route)?;
    let (began, mut child) = (Instant::now(), signals.spawn(&args.command, client.socket()));
    let ending = loop {
        // A copy, in case the daemon stops before the command does.
        let pause = (began.elapsed() / 20).clamp(Duration::from_secs(5), Duration::from_secs(300));
        match child.wait(pause)? {
            Some(ending) => break ending,
            None => {
                latest = client.request("GET", &route, Duration::from_secs(5)).unwrap_or(latest)
            }
        }
    };

    let lasted = asked.elapsed();
    let written = match ending {
        Ending::NotStarted(_) => Ok(()),
        _ => {
            let record = last_record(client.request("DELETE", &route, TIMEOUT), latest, lasted);
            write(&describe(record, &args, ending), &args.output)
        }
    };
    drop(own_daemon);
    match written {
        Err(error) if ending.status() == 0 => return Err(error),
        Err(error) => say(format_args!("{error:#}")),
        Ok(()) => {}
    }
    ending.imitate()
}

fn may_launch_steps(command: &[OsString]) -> bool {
    let has_srun = |word: &OsString| {
        word.to_string_lossy().split([' ', '/', ';', '\n']).any(|part| part == "srun")
    };
    // Inside a step, this is `srun iolens run`, which is the way to profile one.
    let is_in_job_script =
        env::var_os("SLURM_JOB_ID").is_some() && env::var_os("SLURM_STEP_ID").is_none();
    is_in_job_script || command.iter().any(has_srun)
}

fn last_record(answer: anyhow::Result<RunRecord>, latest: RunRecord, lasted: Duration) -> Record {
    let RunRecord { mut record, missed_processes } = answer.unwrap_or_else(|error| {
        tracing::info!("{error:#}");
        say("the profile lacks its end, since the daemon stopped or restarted meanwhile");
        latest
    });
    if missed_processes > 0 {
        say(format_args!(
            "the kernel had no room to follow {missed_processes} processes, whose I/O may be missing"
        ));
    }
    let header = &mut record.header;
    if std::mem::take(&mut header.running) {
        let start_us = header.end_us;
        header.end_us = (header.start_us + lasted.as_micros() as Micros).max(start_us);
        record.gaps.push(Gap { start_us, end_us: header.end_us });
    }
    record
}

/// Adds what only the client knows.
fn describe(mut record: Record, args: &Args, ending: Ending) -> Record {
    let header = &mut record.header;
    header.command = args.command.iter().map(|word| label(word.as_encoded_bytes())).collect();
    header.name = header.command[0].rsplit('/').next().unwrap_or_default().into();
    header.exit_status = Some(ending.status());
    header.tags.extend(args.tag.iter().cloned());
    header.user = User::from_uid(geteuid()).ok().flatten().map(|it| it.name).unwrap_or_default();
    if let Some(last) = record.points.iter_mut().flat_map(|point| &mut point.usage).last() {
        child::peak_memory_bytes()
            .into_iter()
            .for_each(|bytes| last.note(PEAK_MEMORY_BYTES, bytes));
    }
    record
}

/// If the place that was asked for has become unusable, the profile goes to the folder for temporary files.
fn write(record: &Record, path: &Path) -> anyhow::Result<()> {
    let write_to = |path: &Path, mode| {
        let file = NewFile::create(path, mode)?;
        file.store.add(record)?;
        file.finish()
    };
    summary::of(record).into_iter().for_each(say);
    let Err(error) = write_to(path, 0o666) else {
        let path = inert(path.as_os_str().as_encoded_bytes());
        say(format_args!("wrote the profile; see it with `iolens report {path}`"));
        return Ok(());
    };
    let spare =
        env::temp_dir().join(format!("iolens-{}-{}.iolens", process::id(), record.header.id));
    Err(error).context(match write_to(&spare, 0o600) {
        Ok(()) => format!("the profile is in {} instead", spare.display()),
        Err(_) => "cannot write the profile".into(),
    })
}
