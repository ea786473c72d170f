//! Where the profile goes: the place that was asked for, or else the folder for temporary files.

use std::{
    env,
    io::ErrorKind,
    path::{Path, PathBuf},
    process,
};

use anyhow::Context;
use nix::sys::signal::Signal;
use profiler_records::{
    record::Record,
    store::{self, Fault, NewFile},
    text::terminal::inert,
};

use super::{inheritance, obstacle::Obstacle};

const DEFAULT: &str = "run.iolens";
const FAILURE: &str = "cannot write the profile";

pub struct Destination {
    path: PathBuf,
    /// Whether nobody named it, and it could not be written even before the command began.
    is_optional: bool,
}

impl Destination {
    /// Tries it with an empty profile.
    pub fn choose(output: Option<&Path>) -> Result<Self, Obstacle> {
        let path = output.unwrap_or(DEFAULT.as_ref()).to_owned();
        let Err(error) = NewFile::create(&path, 0o600) else {
            return Ok(Self { path, is_optional: false });
        };
        let is_wrong = output.is_some() && is_about_the_path(&error);
        let cause = format!("{FAILURE}: {:#}", anyhow::Error::from(error));
        if is_wrong {
            return Err(Obstacle::WrongOutput(cause));
        }
        match NewFile::create(&spare("trial"), 0o600) {
            Ok(_) => Ok(Self { path, is_optional: output.is_none() }),
            // SQLite calls that an I/O error.
            Err(_) if inheritance::is_pending(Signal::SIGXFSZ) => {
                Err(Obstacle::NoProfile(format!("{FAILURE}: it is larger than `ulimit -f` allows")))
            }
            Err(_) => Err(Obstacle::NoProfile(cause)),
        }
    }

    /// Returns what to tell the user.
    pub fn write(&self, record: &Record) -> anyhow::Result<String> {
        let write_to = |path: &Path, mode| {
            let file = NewFile::create(path, mode)?;
            file.store.add(record)?;
            file.finish()
        };
        let Err(error) = write_to(&self.path, 0o666) else {
            let path = inert(self.path.as_os_str().as_encoded_bytes());
            return Ok(format!("wrote the profile; see it with `iolens report {path}`"));
        };
        let spare = spare(&record.header.id);
        if write_to(&spare, 0o600).is_err() {
            return Err(error).context(FAILURE);
        }
        let error = anyhow::Error::from(error)
            .context(format!("the profile is in {} instead", spare.display()));
        if self.is_optional { Ok(format!("{error:#}")) } else { Err(error) }
    }
}

fn spare(id: &str) -> PathBuf {
    env::temp_dir().join(format!("iolens-{}-{id}.iolens", process::id()))
}

/// As opposed to a lack of room, descriptors or memory.
fn is_about_the_path(error: &store::Error) -> bool {
    use ErrorKind::*;
    match &error.fault {
        Fault::Taken => true,
        Fault::Io(error) => matches!(
            error.kind(),
            NotFound
                | NotADirectory
                | PermissionDenied
                | ReadOnlyFilesystem
                | InvalidFilename
                | Other
        ),
        _ => false,
    }
}
