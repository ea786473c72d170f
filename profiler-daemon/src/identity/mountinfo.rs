//! The lines of `/proc/PID/mountinfo`.

use std::{ffi::OsString, os::unix::ffi::OsStringExt, path::PathBuf, str::FromStr};

use crate::sighting::Device;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub id: u32,
    pub device: Device,
    /// The directory of its filesystem that it shows.
    pub root: PathBuf,
    pub point: PathBuf,
    /// The peer groups that it is in and takes mounts from.
    pub groups: Vec<u32>,
    pub fstype: Vec<u8>,
    /// What was mounted, such as a disk or a server's export.
    pub source: Vec<u8>,
    /// The filesystem's own options, still escaped.
    pub options: Vec<u8>,
}

impl Entry {
    /// The value of the option `key=VALUE`.
    pub fn option(&self, key: &str) -> Option<Vec<u8>> {
        let mut options = self.options.split(|&byte| byte == b',');
        options.find_map(|it| it.strip_prefix(key.as_bytes())?.strip_prefix(b"=")).map(unescape)
    }
}

/// Lines that are not entries are passed over.
pub fn parse(text: &[u8]) -> Vec<Entry> {
    text.split(|&byte| byte == b'\n').filter_map(entry).collect()
}

fn entry(line: &[u8]) -> Option<Entry> {
    // One space parts two fields: the source may be empty, and may be `-` like the separator.
    let mut fields = line.split(|&byte| byte == b' ');
    let id = number(fields.next()?)?;
    let device = device(fields.nth(1)?)?;
    let (root, point) = (path(fields.next()?), path(fields.next()?));
    let groups = (fields.by_ref().skip(1).take_while(|&field| field != b"-"))
        .filter_map(|field| {
            number(field.strip_prefix(b"shared:").or(field.strip_prefix(b"master:"))?)
        })
        .collect();
    let (fstype, source) = (unescape(fields.next()?), unescape(fields.next()?));
    Some(Entry {
        id,
        device,
        root,
        point,
        groups,
        fstype,
        source,
        options: fields.next()?.to_vec(),
    })
}

/// `MAJOR:MINOR`.
pub fn device(field: &[u8]) -> Option<Device> {
    let (major, minor) = str::from_utf8(field).ok()?.split_once(':')?;
    Some(Device { major: major.parse().ok()?, minor: minor.parse().ok()? })
}

fn number<T: FromStr>(field: &[u8]) -> Option<T> {
    str::from_utf8(field).ok()?.parse().ok()
}

fn path(field: &[u8]) -> PathBuf {
    OsString::from_vec(unescape(field)).into()
}

/// The kernel writes a space, tab, newline or backslash as a backslash and three octal digits.
fn unescape(mut field: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(field.len());
    loop {
        field = match field {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                bytes.push((a & 7) << 6 | (b & 7) << 3 | c & 7);
                rest
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_source_that_is_a_dash_or_empty_shifts_no_field() {
        for source in ["-", "", "none"] {
            let line = format!(
                "40 26 0:34 /sub /mnt/my\\040data rw shared:18 master:2 - tmpfs {source} rw,size=4k"
            );
            let expected = Entry {
                id: 40,
                device: Device { major: 0, minor: 34 },
                root: "/sub".into(),
                point: "/mnt/my data".into(),
                groups: vec![18, 2],
                fstype: b"tmpfs".into(),
                source: source.into(),
                options: b"rw,size=4k".into(),
            };
            assert_eq!(parse(line.as_bytes()), [expected]);
        }
    }

    fn escaped(bytes: &[u8]) -> Vec<u8> {
        let escape = |&byte: &u8| {
            if b" \t\n\\".contains(&byte) {
                format!("\\{byte:03o}").into_bytes()
            } else {
                vec![byte]
            }
        };
        bytes.iter().flat_map(escape).collect()
    }

    fn name() -> impl Strategy<Value = Vec<u8>> {
        vec(prop_oneof![1..=255_u8, prop::sample::select(&b" \n\\-0134"[..])], 0..12)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_names_come_back_whole(root in name(), point in name(), fstype in name(), source in name()) {
            let line = [b"7 1 8:2".to_vec(), escaped(&root), escaped(&point), b"rw -".into(), escaped(&fstype), escaped(&source), b"rw\n".into()];
            let entries = parse(&line.join(&b' '));
            prop_assert_eq!(entries.len(), 1);
            prop_assert_eq!(entries[0].root.as_os_str().as_bytes(), root);
            prop_assert_eq!(entries[0].point.as_os_str().as_bytes(), point);
            prop_assert_eq!(&entries[0].fstype, &fstype);
            prop_assert_eq!(&entries[0].source, &source);
        }

        #[test]
        fn a_damaged_line_does_not_cost_the_next(junk in vec(name(), 0..12)) {
            let text = [junk.join(&b' '), b"\n9 1 8:2 / /a rw - xfs /dev/a rw\n".into()].concat();
            prop_assert_eq!(parse(&text).pop().map(|entry| entry.point), Some("/a".into()));
        }
    }
}
