//! Checks single values, so that a flag and its key take the same text and give the same advice.

use std::{
    fmt::{self, Display},
    net::SocketAddr,
    ops::RangeInclusive,
    path::PathBuf,
    time::Duration,
};

use clap::ValueEnum;
use profiler_net::remote::Url;
use profiler_records::counts::Op;
use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, SeqAccess, Visitor},
};

use crate::probe::{Attach, Group};

const INTERVALS: RangeInclusive<Duration> = Duration::from_millis(10)..=Duration::from_secs(3600);
/// LDMS keeps a producer's name in 64 bytes, with a terminator.
const MAX_PRODUCER_BYTES: usize = 63;

const ADDRESS: &str = r#"an IP address and a port, such as "127.0.0.1:9478" or "[::1]:9478""#;
const INTERVAL: &str = r#"a time from 10ms to 1h with its unit, such as "1s" or "500ms""#;
const CGROUP: &str = r#"a path as in /proc/PID/cgroup, such as "/system.slice""#;
const TAG: &str = r#"a key and a value of up to 256 bytes together, such as "rack=12""#;

pub fn tag(text: &str) -> Result<(String, String), String> {
    let parts = text.split_once('=').filter(|(key, _)| !key.is_empty() && text.len() <= 256);
    parts.map(|(key, value)| (key.into(), value.into())).ok_or_else(|| format!("expected {TAG}"))
}

pub fn address(text: &str) -> Result<SocketAddr, String> {
    text.parse().map_err(|_| format!("expected {ADDRESS}"))
}

pub fn interval(text: &str) -> Result<Duration, String> {
    let interval = humantime::parse_duration(text).ok().filter(|it| INTERVALS.contains(it));
    interval.ok_or_else(|| format!("expected {INTERVAL}"))
}

pub fn cgroup(text: &str) -> Result<String, String> {
    text.starts_with('/').then(|| text.to_owned()).ok_or_else(|| format!("expected {CGROUP}"))
}

pub fn address_key<'de, D: Deserializer<'de>>(value: D) -> Result<SocketAddr, D::Error> {
    Text(ADDRESS, |text| address(text).ok()).deserialize(value)
}

pub fn interval_key<'de, D: Deserializer<'de>>(value: D) -> Result<Duration, D::Error> {
    Text(INTERVAL, |text| interval(text).ok()).deserialize(value)
}

pub fn path_key<'de, D: Deserializer<'de>>(value: D) -> Result<PathBuf, D::Error> {
    Text("a path in quotes", |text| (!text.is_empty()).then(|| text.into())).deserialize(value)
}

pub fn attach_key<'de, D: Deserializer<'de>>(value: D) -> Result<Attach, D::Error> {
    let expected = r#""auto", "fentry", "kprobe" or "tracepoint""#;
    Text(expected, |text| Attach::from_str(text, false).ok()).deserialize(value)
}

pub fn cgroups_key<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<String>, D::Error> {
    value.deserialize_seq(List(Text(CGROUP, |text| cgroup(text).ok())))
}

pub fn tags_key<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<(String, String)>, D::Error> {
    value.deserialize_seq(List(Text(TAG, |text| tag(text).ok())))
}

pub fn size_key<'de, D: Deserializer<'de>>(value: D) -> Result<u64, D::Error> {
    let size = Text(r#"a whole number of MiB, GiB or TiB, at least 1, such as "64MiB""#, |text| {
        let in_unit = |(unit, bytes): (&str, u64)| {
            text.strip_suffix(unit)?.trim_end().parse::<u64>().ok()?.checked_mul(bytes)
        };
        [("MiB", 1 << 20), ("GiB", 1 << 30), ("TiB", 1 << 40)]
            .into_iter()
            .find_map(in_unit)
            .filter(|&it| it > 0)
    });
    size.deserialize(value)
}

pub fn mounts_key<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<String>, D::Error> {
    let expected = r#"a mount point, such as "/scratch" or "container:/tmp""#;
    value.deserialize_seq(List(Text(expected, |text| {
        text.strip_prefix("container:").unwrap_or(text).starts_with('/').then(|| text.to_owned())
    })))
}

pub fn fstypes_key<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<String>, D::Error> {
    let expected = r#"one type as in /proc/mounts, such as "lustre" or "fuse.sshfs""#;
    value.deserialize_seq(List(Text(expected, |text| {
        let text = text.trim();
        (!text.is_empty() && !text.contains([' ', ',', '/'])).then(|| text.to_lowercase())
    })))
}

pub fn keep_key<'de, D: Deserializer<'de>>(value: D) -> Result<Duration, D::Error> {
    let expected = r#"a time of 1s or more with its unit, such as "5m""#;
    Text(expected, |text| humantime::parse_duration(text).ok().filter(|time| time.as_secs() > 0))
        .deserialize(value)
}

/// Empty for none.
pub fn url_key<'de, D: Deserializer<'de>>(value: D) -> Result<Option<Url>, D::Error> {
    let text = Text("a URL in quotes", |text| Some(text.trim().to_owned())).deserialize(value)?;
    (!text.is_empty()).then(|| text.parse().map_err(de::Error::custom)).transpose()
}

pub fn sending_key<'de, D: Deserializer<'de>>(value: D) -> Result<Duration, D::Error> {
    let time = Text(r#"a time from 1s to 30m with its unit, such as "2m""#, |text| {
        humantime::parse_duration(text).ok().filter(|time| (1..=1800).contains(&time.as_secs()))
    });
    time.deserialize(value)
}

pub fn producer_key<'de, D: Deserializer<'de>>(value: D) -> Result<String, D::Error> {
    let expected = format!("at most {MAX_PRODUCER_BYTES} ASCII characters, without spaces");
    let name = Text(&expected, |text| {
        let fits = text.len() <= MAX_PRODUCER_BYTES && text.bytes().all(|it| it.is_ascii_graphic());
        fits.then(|| text.to_owned())
    });
    name.deserialize(value)
}

pub fn ops_key<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<Op>, D::Error> {
    let expected = format!("one of {}", Op::ALL.map(|op| format!("{:?}", op.name())).join(", "));
    let mut ops = value.deserialize_seq(List(Text(&expected, Op::from_name)))?;
    // One that is listed twice must not be counted twice.
    ops.sort();
    ops.dedup();
    Ok(ops)
}

pub fn groups_key<'de, D: Deserializer<'de>>(value: D) -> Result<Vec<Group>, D::Error> {
    let names = Group::ALL.map(|group| format!("{:?}", group.name()));
    value.deserialize_seq(List(Text(&format!("one of {}", names.join(", ")), Group::from_name)))
}

pub fn symbol_key<'de, D: Deserializer<'de>>(value: D) -> Result<Option<String>, D::Error> {
    let symbol = Text("a function's name as `nm` prints it, without spaces", |text| {
        (!text.is_empty() && text.bytes().all(|it| it.is_ascii_graphic())).then(|| text.to_owned())
    });
    symbol.deserialize(value).map(Some)
}

pub fn library_key<'de, D: Deserializer<'de>>(value: D) -> Result<Option<PathBuf>, D::Error> {
    let library = Text(r#"an absolute path, such as "/usr/lib64/libhdf5.so""#, |text| {
        (text.starts_with('/') && !text.contains('\0')).then(|| text.into())
    });
    library.deserialize(value).map(Some)
}

pub fn series_key<'de, D: Deserializer<'de>>(value: D) -> Result<usize, D::Error> {
    number(value, 1..=1_000_000)
}

pub fn id_key<'de, D: Deserializer<'de>>(value: D) -> Result<u64, D::Error> {
    number(value, 0..=u64::MAX)
}

fn number<'de, D, N>(value: D, range: RangeInclusive<N>) -> Result<N, D::Error>
where
    D: Deserializer<'de>,
    N: Deserialize<'de> + PartialOrd + Display,
{
    N::deserialize(value).ok().filter(|number| range.contains(number)).ok_or_else(|| {
        let (least, most) = range.into_inner();
        de::Error::custom(format!("expected a whole number from {least} to {most}, without quotes"))
    })
}

/// A string value: a description of what is valid, and its parser.
struct Text<'a, T>(&'a str, fn(&str) -> Option<T>);

impl<T> Visitor<'_> for &Text<'_, T> {
    type Value = T;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.1(text).ok_or_else(|| E::custom(format!("expected {}", self.0)))
    }
}

impl<'de, T> DeserializeSeed<'de> for &Text<'_, T> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<T, D::Error> {
        value.deserialize_str(self)
    }
}

/// A list of strings. Each is checked as it is read, so that an error names that string's line.
struct List<'a, T>(Text<'a, T>);

impl<'de, T> Visitor<'de> for List<'_, T> {
    type Value = Vec<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "a list in [square brackets], each item {}", self.0.0)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(&self.0).transpose()).collect()
    }
}
