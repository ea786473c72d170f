//! The warning that what `srun` launches is not in the run.

use std::ffi::OsString;

use profiler_records::record::Record;

use crate::cli::remark::say;

const WARNING: &str =
    "steps that srun launches belong to the job, not to this run; see `iolens report JOB`";

/// Before the command starts, while it costs nothing to think again.
pub fn warn_if_named(command: &[OsString]) {
    if is_named(command) {
        say(WARNING);
    }
}

/// For an `srun` inside a script, which shows only once it has run.
pub fn late_warning(command: &[OsString], record: &Record) -> Option<String> {
    let has_run = record.rows.programs.iter().any(|program| program.name == "srun");
    (has_run && !is_named(command)).then(|| WARNING.into())
}

fn is_named(command: &[OsString]) -> bool {
    command.iter().any(|word| {
        let is_srun = |path: &str| path.rsplit('/').next() == Some("srun");
        word.to_string_lossy().split([' ', ';', '\n']).any(is_srun)
    })
}
