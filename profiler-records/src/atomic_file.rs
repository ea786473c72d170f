//! Writing a file so that its name never stands for half of it.

use std::{
    fs::{self, File, Permissions},
    io,
    os::unix::fs::PermissionsExt,
    path::Path,
};

use tempfile::NamedTempFile;

/// A hidden file beside `path`, which is removed unless it is finished. `mode` is cut down by the umask.
pub fn draft(path: &Path, mode: u32) -> io::Result<NamedTempFile> {
    // Renaming would replace a device or a pipe, where the user meant to write to it.
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let folder = path.parent().filter(|parent| !parent.as_os_str().is_empty());
    let mut builder = tempfile::Builder::new();
    builder.prefix(".iolens-").suffix(".tmp").permissions(Permissions::from_mode(mode));
    // The full error names the draft, of which the user knows nothing.
    builder.tempfile_in(folder.unwrap_or(Path::new("."))).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => io::Error::new(error.kind(), "its folder does not exist"),
        kind => kind.into(),
    })
}

pub fn finish(draft: NamedTempFile, path: &Path) -> io::Result<()> {
    draft.as_file().sync_all()?;
    draft.persist(path).map(drop).map_err(|error| error.error)
}

/// Drafts, fills and finishes a file, with the mode that the umask leaves.
pub fn write(path: &Path, fill: impl FnOnce(&File) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let draft = draft(path, 0o666)?;
    fill(draft.as_file())?;
    Ok(finish(draft, path)?)
}
