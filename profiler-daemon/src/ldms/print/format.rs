//! What every format is given, and the parts that they share.

use std::{
    io::{self, Write},
    net::SocketAddr,
    time::{SystemTime, UNIX_EPOCH},
};

use jiff::tz::TimeZone;

use profiler_records::text::terminal::inert;

use crate::ldms::{
    image::{DecodedSet, Metric, Place, Timestamp},
    wire::directory::Entry,
};

/// The directory, and how much of it was asked for.
pub struct Listing<'a> {
    /// As the user named it.
    pub host: &'a str,
    pub address: SocketAddr,
    pub entries: &'a [Entry],
    /// How many times `-v` was given.
    pub verbosity: u8,
    /// Whether the sets follow.
    pub long: bool,
    /// Whether `entries` were chosen by name.
    pub filtered: bool,
}

pub struct Reading<'a> {
    pub set: &'a DecodedSet<'a>,
    pub pushed: bool,
    pub zone: &'a TimeZone,
}

/// Why a listed set cannot be shown.
#[derive(Clone, Copy, Debug)]
pub enum Failure {
    Lookup { errno: u32 },
    Read { status: u16 },
}

/// The listing comes first, then any sets and failures, then the end.
pub trait Format {
    fn listing(&mut self, out: &mut dyn Write, listing: &Listing) -> io::Result<()>;

    fn set(&mut self, out: &mut dyn Write, entry: &Entry, reading: &Reading) -> io::Result<()>;

    /// On standard error, where it cannot break what a program reads.
    fn failure(&mut self, _out: &mut dyn Write, entry: &Entry, why: Failure) -> io::Result<()> {
        let name = inert(&entry.name);
        match why {
            Failure::Lookup { errno } => {
                writeln!(io::stderr(), "cannot find {name}: error {errno}")
            }
            Failure::Read { status } => {
                writeln!(io::stderr(), "cannot read {name}: error {status}")
            }
        }
    }

    fn end(&mut self, _out: &mut dyn Write) -> io::Result<()> {
        Ok(())
    }
}

impl Listing<'_> {
    /// The kilobytes of metadata, of data, and of both.
    pub(super) fn totals(&self) -> [f64; 3] {
        let meta: u64 = self.entries.iter().map(|entry| u64::from(entry.meta_size)).sum();
        let data: u64 = self.entries.iter().map(|entry| u64::from(entry.data_size)).sum();
        [meta, data, meta + data].map(|bytes| bytes as f64 / 1000.0)
    }

    pub(super) fn address_key(&self) -> &'static str {
        if self.address.is_ipv4() { "ip_address" } else { "ipv6_address" }
    }
}

impl Reading<'_> {
    pub(super) fn date(&self) -> io::Result<String> {
        let time = jiff::Timestamp::from_second(self.set.time.sec.into());
        let time = time.map_err(io::Error::other)?.to_zoned(self.zone.clone());
        Ok(time.strftime("%a %b %d %H:%M:%S %Y %z").to_string())
    }
}

pub(super) fn names(out: &mut dyn Write, entries: &[Entry]) -> io::Result<()> {
    entries.iter().try_for_each(|entry| writeln!(out, "{}", inert(&entry.name)))
}

pub(super) fn info(entry: &Entry) -> String {
    entry
        .info
        .iter()
        .map(|it| format!("\"{}\"=\"{}\" ", inert(&it.key), inert(&it.value)))
        .collect()
}

pub(super) fn seconds(time: Timestamp) -> String {
    format!("{}.{:06}", time.sec, time.usec)
}

/// The age of a set's sample in seconds, and in intervals or -1.
pub(super) fn age(entry: &Entry) -> (f64, i32) {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    let age = now - f64::from(entry.timestamp.sec) - f64::from(entry.timestamp.usec) / 1e6;
    let hint = entry.info.iter().find(|info| info.key == "updt_hint_us");
    let interval = hint.and_then(|hint| hint.value.split(':').next()?.parse::<u32>().ok());
    (age, interval.filter(|&us| us > 0).map_or(-1, |us| (age * 1e6 / f64::from(us)) as i32))
}

pub(super) fn place(metric: &Metric) -> char {
    if metric.place == Place::Data { 'D' } else { 'M' }
}
