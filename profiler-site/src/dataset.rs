//! Keeps a Parquet data set of all jobs' costs up to date, with one file for each day.

use std::{fs, io::BufWriter, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result};
use profiler_records::{atomic_file, export::costs, text::time::utc_date};

use crate::{
    settings::Dataset,
    store::{DAY_US, Day, Reader, Store},
};

/// It names every user's programs, so it is for the server's account and group, whatever the umask.
const FOLDER_MODE: u32 = 0o750;
const FILE_MODE: u32 = 0o640;

pub fn write(store: &Store, Dataset { folder, .. }: &Dataset) -> Result<()> {
    let reader = store.reader()?;
    for day in reader.days()? {
        let path = folder.join(format!("costs/date={}/costs.parquet", utc_date(day.start_us)));
        if !day.is_written || !path.exists() {
            write_day(&reader, day, &path)
                .with_context(|| format!("cannot write {}", path.display()))?;
            store.was_written(day)?;
        }
    }
    Ok(())
}

pub fn make_folder(folder: &Path) -> Result<()> {
    let missing =
        Vec::from_iter(folder.ancestors().take_while(|it| !it.exists() && *it != Path::new("")));
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        // One that passes its group on goes on doing so.
        let inherited = folder.metadata()?.permissions().mode() & 0o2000;
        fs::set_permissions(folder, PermissionsExt::from_mode(FOLDER_MODE | inherited))?;
    }
    Ok(())
}

fn write_day(reader: &Reader, day: Day, path: &Path) -> Result<()> {
    make_folder(path.parent().context("it has no folder")?)?;
    // Engines pass over a name that begins with a dot, as the draft's does.
    let draft = atomic_file::draft(path, FILE_MODE)?;
    draft.as_file().set_permissions(PermissionsExt::from_mode(FILE_MODE))?;
    let (mut file, time) =
        (costs::File::new(BufWriter::new(draft.as_file()))?, day.start_us..day.start_us + DAY_US);
    reader.each_of_day(day, |header, costs| {
        file.add(header, &costs.image, costs.rows.iter().filter(|it| time.contains(&it.start_us)))
    })?;
    file.finish()?;
    Ok(atomic_file::finish(draft, path)?)
}
