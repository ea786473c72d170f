//! What a Darshan log says of the job as a whole.

use std::{collections::BTreeMap, io};

use super::layout::{Region, UNKNOWN};
use crate::{
    record::{Header, Kind, Micros, Record},
    text::terminal::inert,
};

const NOTES_BYTES: usize = 1024;
/// What the region's 4,096 bytes leave for the command line and the mounts.
const TEXT_BYTES: usize = 4096 - 7 * 8 - NOTES_BYTES - 1;
const COMMAND_BYTES: usize = 1024;

pub struct Job {
    /// The first record's, with the times and the owner of all.
    header: Header,
    id: Option<i64>,
    /// The type of each.
    mounts: BTreeMap<String, String>,
}

impl Job {
    pub fn new(header: &Header) -> Self {
        Self { header: header.clone(), id: None, mounts: BTreeMap::new() }
    }

    pub fn add(&mut self, record: &Record) {
        let header = &mut self.header;
        header.learn_owner(record.header.uid, &record.header.user);
        header.start_us = header.start_us.min(record.header.start_us);
        header.end_us = header.end_us.max(record.header.end_us);
        let name = (header.kind == Kind::Job).then_some(&header.name);
        let mut ids = name.into_iter().chain(record.workloads.iter().map(|it| &it.job_id));
        self.id = self.id.or_else(|| ids.find_map(|id| leading_number(id)));
        let mounts = record.mounts.iter().map(|it| &it.mount);
        let known = mounts.filter(|it| it.path.starts_with('/') && !it.fstype.is_empty());
        self.mounts.extend(known.map(|it| (it.path.clone(), it.fstype.clone())));
    }

    pub fn start_us(&self) -> Micros {
        self.header.start_us
    }

    pub fn end_us(&self) -> Micros {
        self.header.end_us
    }

    pub fn region(&self, processes: u32) -> io::Result<Region> {
        let time = |us: Micros| [us / 1_000_000, us % 1_000_000 * 1000];
        let mut region = Region::default();
        region.integers([self.header.uid.map_or(UNKNOWN, i64::from)])?;
        region.integers([self.start_us(), self.end_us()].into_iter().flat_map(time))?;
        region.integers([processes.into(), self.id.unwrap_or(UNKNOWN)])?;
        let mut notes = format!("lib_ver=iolens-{}\n", env!("CARGO_PKG_VERSION")).into_bytes();
        notes.resize(NOTES_BYTES, 0);
        region.bytes(&notes)?;
        region.bytes(self.text().as_bytes())?;
        region.bytes(b"\0")?;
        Ok(region)
    }

    fn text(&self) -> String {
        let Header { command, kind, name, .. } = &self.header;
        let command = Some(command.join(" ")).filter(|line| !line.trim().is_empty());
        let command = command.unwrap_or_else(|| format!("{}:{name}", kind.name()));
        let command = inert(command.trim_start());
        // PyDarshan puts the first word into its page without escaping it.
        let (program, arguments) = command.split_at(command.find(' ').unwrap_or(command.len()));
        let mut text = program.replace('<', r"\u{3c}") + arguments;
        text.truncate(text.floor_char_boundary(COMMAND_BYTES));

        // Readers part the fields at any space, and find no command unless a mount follows it.
        let word = |it: &str| inert(it).replace(' ', r"\040");
        let root = self.mounts.get("/").map_or("UNKNOWN", |it| it);
        let others = self.mounts.iter().map(|it| (&**it.0, &**it.1)).filter(|it| it.0 != "/");
        for (path, fstype) in [("/", root)].into_iter().chain(others) {
            let line = format!("\n{}\t{}", word(fstype), word(path));
            if text.len() + line.len() <= TEXT_BYTES {
                text += &line;
            }
        }
        text
    }
}

/// An id may go on after its number, as in `4711.server`.
fn leading_number(id: &str) -> Option<i64> {
    id.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}
