//! A folder of profile files, such as the epilog writes.

use std::{
    fs, io, iter,
    path::{Path, PathBuf},
};

use anyhow::Context;

use super::gathered::{Damage, Profile};
use crate::{
    record::Filter,
    store::{self, Fault},
};

pub const EXTENSION: &str = "iolens";
/// A spool has a folder for each job, and a site may sort those into folders of its own.
const DEEPEST_FOLDER: usize = 4;

/// The profile files in a folder and below it, and the folders that could not be read.
pub fn files(
    top: &Path,
) -> anyhow::Result<impl Iterator<Item = Result<PathBuf, store::Error>> + use<>> {
    fs::read_dir(top).with_context(|| format!("cannot read the folder {}", top.display()))?;
    let mut waiting = vec![(top.to_owned(), Some(0))];
    Ok(iter::from_fn(move || {
        loop {
            let (path, depth) = waiting.pop()?;
            let Some(depth) = depth else { return Some(Ok(path)) };
            let entries = match fs::read_dir(&path) {
                Ok(entries) => entries.flatten(),
                Err(error) => return Some(Err(store::Error { path, fault: error.into() })),
            };
            for entry in entries {
                if entry.file_type().is_ok_and(|it| it.is_dir()) {
                    waiting
                        .extend((depth < DEEPEST_FOLDER).then(|| (entry.path(), Some(depth + 1))));
                } else if entry.path().extension() == Some(EXTENSION.as_ref()) {
                    waiting.push((entry.path(), None));
                }
            }
        }
    }))
}

/// Other users' files are passed over in silence.
pub fn read(top: &Path, filter: &Filter) -> anyhow::Result<Profile> {
    // A job's files are in the folder of its id. A family's other parts are in folders of their own.
    let own: Vec<_> = filter.names.iter().map(|name| top.join(name)).collect();
    if !own.is_empty() && own.iter().all(|it| it.parent() == Some(top) && it.is_dir()) {
        let profile = read_all(&own, filter)?;
        let is_family = |it: &str| filter.names.iter().any(|name| name == it);
        if !profile.summaries().any(|it| it.header.submission.family().is_some_and(is_family)) {
            return Ok(profile);
        }
    }
    read_all(&[top.into()], filter)
}

fn read_all(folders: &[PathBuf], filter: &Filter) -> anyhow::Result<Profile> {
    let mut profile = Profile::default();
    for folder in folders {
        for path in files(folder)? {
            let Err(error) = path.and_then(|path| profile.add_file(&path, filter)) else {
                continue;
            };
            let path = &error.path;
            if matches!(&error.fault, Fault::Io(it) if it.kind() == io::ErrorKind::PermissionDenied)
            {
                profile.private += 1;
            } else if !path.is_dir() && path.extension() == Some(EXTENSION.as_ref()) {
                let [job, node] = [path.parent().and_then(Path::file_name), path.file_stem()]
                    .map(|name| name.unwrap_or_default().to_string_lossy().into_owned());
                // The epilog puts the time after the node's name.
                let is_time =
                    |end: &str| end.len() >= 10 && end.bytes().all(|it| it.is_ascii_digit());
                let node = node
                    .rsplit_once('.')
                    .filter(|it| is_time(it.1))
                    .map_or(&*node, |it| it.0)
                    .into();
                profile.damaged.push(Damage { job, node, cause: error.to_string() });
            }
        }
    }
    profile.tidy();
    Ok(profile)
}
