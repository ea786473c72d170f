//! A job as a file: its report, its profile, or an export.

use std::{
    fs,
    io::{self, Write},
    path::Path as FilePath,
};

use anyhow::{Context, Result, ensure};
use axum::{
    Extension,
    extract::{Path, Query, State},
    http::{HeaderValue, StatusCode, header},
    response::Response,
};
use clap::ValueEnum;
use profiler_records::{
    analysis::{describe, page},
    export::{self, Format, Selection, Table},
    profile::Profile,
    store::NewFile,
};

use super::job::{Anchor, explained, find};
use crate::{
    access::Viewer,
    failure::Failure,
    state::{Effort, MOST_ANSWER_BYTES, Shared},
};

const TOO_LARGE: &str = "it has over 64 MiB; get it with `iolens export` or `iolens collect`";

enum Kind {
    Json,
    Page,
    Profile,
    Export(Format, Table),
}

impl Kind {
    fn of(file: &str) -> Option<Self> {
        Some(match file.split_once('.')? {
            ("report", "json") => Self::Json,
            ("report", "html") => Self::Page,
            ("profile", "iolens") => Self::Profile,
            ("perfetto", "json") => Self::Export(Format::Perfetto, Table::Io),
            ("hatchet", "json") => Self::Export(Format::Hatchet, Table::Io),
            ("log", "darshan") => Self::Export(Format::Darshan, Table::Io),
            (table, "csv") => Self::Export(Format::Csv, Table::from_str(table, false).ok()?),
            (table, "parquet") => {
                Self::Export(Format::Parquet, Table::from_str(table, false).ok()?)
            }
            _ => return None,
        })
    }

    fn make(self, profile: &mut Profile, scratch: &FilePath) -> Result<Vec<u8>> {
        let mut out = Bounded(Vec::new());
        match self {
            Self::Json => serde_json::to_writer(&mut out, &profile.report()?)?,
            Self::Page => out.write_all(page::render(&describe(&profile.report()?))?.as_bytes())?,
            Self::Export(format, table) => {
                export::write(profile, format, table, &Selection::default(), &mut out)?
            }
            Self::Profile => {
                let folder = tempfile::tempdir_in(scratch).context("the server's disk is full")?;
                let path = folder.path().join("profile");
                let file = NewFile::create(&path, 0o600)?;
                for record in profile.stored() {
                    file.store.add(&record?)?;
                    ensure!(file.bytes() <= MOST_ANSWER_BYTES as u64, TOO_LARGE);
                }
                profile.missing().iter().try_for_each(|it| file.store.add_missing(it))?;
                file.finish()?;
                return Ok(fs::read(path)?);
            }
        }
        // An export cannot say that it lacks them.
        ensure!(profile.damaged.is_empty(), "some of its records cannot be read; see its report");
        Ok(out.0)
    }
}

struct Bounded(Vec<u8>);

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MOST_ANSWER_BYTES {
            return Err(io::Error::other(TOO_LARGE));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub async fn file(
    State(site): Shared,
    Extension(viewer): Extension<Viewer>,
    Path((name, file)): Path<(String, String)>,
    Query(anchor): Query<Anchor>,
) -> Result<Response, Failure> {
    let kind =
        Kind::of(&file).ok_or(Failure(StatusCode::NOT_FOUND, "a job has no such file".into()))?;
    let plain = name.replace(|it: char| !it.is_ascii_alphanumeric() && !"_+-.".contains(it), "_");
    let disposition =
        format!("attachment; filename=\"{:.100}-{file}\"", plain.trim_start_matches('.'));
    let (uid, scratch) = (viewer.reader(), site.store.folder().to_owned());
    let make = move |reader| {
        kind.make(&mut find(&reader, uid, &name, &anchor)?, &scratch).map_err(explained)
    };
    let bytes = site.read(&viewer, Effort::Report, make).await?;
    let mut response = site.answer("application/octet-stream", bytes)?;
    let disposition = HeaderValue::try_from(disposition).map_err(anyhow::Error::from)?;
    response.headers_mut().insert(header::CONTENT_DISPOSITION, disposition);
    Ok(response)
}
