//! A folder of profile files, such as the epilog writes.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::Context;

use super::gathered::{Damage, Profile};
use crate::{record::Filter, store::Fault};

pub const EXTENSION: &str = "iolens";
/// A spool has a folder for each job, and a site may sort those into folders of its own.
const DEEPEST_FOLDER: usize = 4;

/// Other users' files are passed over in silence.
pub fn read(top: &Path, filter: &Filter) -> anyhow::Result<Profile> {
    fs::read_dir(top).with_context(|| format!("cannot read the folder {}", top.display()))?;
    // A job's files are in the folder of its id.
    let own: Vec<_> = filter.names.iter().map(|name| top.join(name)).collect();
    let has_own = |folder: &PathBuf| folder.parent() == Some(top) && folder.is_dir();
    let starts = if !own.is_empty() && own.iter().all(has_own) { own } else { vec![top.into()] };
    let mut folders = Vec::from_iter(starts.into_iter().map(|folder| (folder, 0)));
    let mut profile = Profile::default();
    while let Some((folder, depth)) = folders.pop() {
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let path = entry.path();
            if entry.file_type().is_ok_and(|it| it.is_dir()) {
                folders.extend((depth < DEEPEST_FOLDER).then_some((path, depth + 1)));
            } else if path.extension() == Some(EXTENSION.as_ref())
                && let Err(error) = profile.add_file(&path, filter)
                && !matches!(&error.fault, Fault::Io(it) if it.kind() == io::ErrorKind::PermissionDenied)
            {
                let [job, node] = [folder.file_name(), path.file_stem()]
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
