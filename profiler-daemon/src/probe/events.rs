//! Putting the ring buffer's records together into announcements.

use std::{
    collections::{HashSet, VecDeque},
    ffi::OsStr,
    os::{
        fd::{AsFd, BorrowedFd},
        unix::ffi::OsStrExt,
    },
    path::PathBuf,
};

use aya::maps::{MapData, RingBuf};
use profiler_common::{
    events::{self, Header, Path, kind, place},
    layout::Token,
    runs::RunId,
};

use super::memory::decode;
use crate::sighting::{
    CgroupPath, Device, Directory, MountSighting, NamespaceSighting, OriginSighting, Place, Reach,
};

/// What a token stands for.
#[derive(Debug)]
pub enum Announcement {
    Origin(OriginSighting, Audience),
    Mount(MountSighting),
    /// A path that is too deep begins with `...`.
    File(PathBuf),
}

/// Who wants an origin's counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Audience {
    /// Whether its cgroups are watched.
    pub node: bool,
    pub run: Option<RunId>,
}

/// Each CPU can be in the middle of one announcement.
const MOST_PARTS: usize = 4096;

enum Part {
    Cgroup(CgroupPath),
    MountPoint(Option<PathBuf>),
    MountRoot(Option<PathBuf>),
    Environment { of: u32, text: Vec<u8> },
}

pub struct Events {
    ring: RingBuf<MapData>,
    /// Of the announcements that are not complete yet, oldest first.
    parts: VecDeque<(Token, Part)>,
    waiting: HashSet<Token>,
}

impl Events {
    pub fn new(ring: RingBuf<MapData>) -> Self {
        Self { ring, parts: VecDeque::new(), waiting: HashSet::new() }
    }

    /// Drops the parts that have waited since the last time. Their announcements were cut short.
    pub fn drop_abandoned(&mut self) {
        let old = std::mem::take(&mut self.waiting);
        self.parts.retain(|(token, _)| !old.contains(token));
        self.waiting = self.parts.iter().map(|(token, _)| *token).collect();
    }

    pub fn next(&mut self) -> Option<(Token, Announcement)> {
        loop {
            let record = self.ring.next()?;
            if let Some(complete) = accept(&mut self.parts, &record) {
                return Some(complete);
            }
        }
    }
}

impl AsFd for Events {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.ring.as_fd()
    }
}

/// When two CPUs announce one token at once, the first to finish takes the parts of both. It has a
/// whole set of its own among them. What the second finds may be partial, so the first one stands.
fn accept(parts: &mut VecDeque<(Token, Part)>, record: &[u8]) -> Option<(Token, Announcement)> {
    let Header { token, kind, .. } = decode(record)?;
    let part = match kind {
        kind::CGROUP => Part::Cgroup(cgroup(&decode(record)?)),
        kind::MOUNT_POINT => Part::MountPoint(upwards(&decode(record)?)),
        kind::MOUNT_ROOT => Part::MountRoot(upwards(&decode(record)?)),
        kind::ENVIRONMENT => environment(&decode(record)?)?,
        kind::ORIGIN => {
            let record: events::Origin = decode(record)?;
            let run = Some(record.run).filter(|&run| run != 0);
            let audience = Audience { node: record.in_scope != 0, run };
            return Some((
                token,
                Announcement::Origin(origin(&record, take(parts, token)), audience),
            ));
        }
        kind::FILE => {
            let path: Path = decode(record)?;
            let top = if path.whole == 0 { "..." } else { "/" };
            return Some((token, Announcement::File(below(top, &path))));
        }
        kind::MOUNT => {
            return Some((token, Announcement::Mount(mount(&decode(record)?, take(parts, token)))));
        }
        _ => return None,
    };
    if parts.len() == MOST_PARTS {
        parts.pop_front();
    }
    parts.push_back((token, part));
    None
}

fn take(parts: &mut VecDeque<(Token, Part)>, token: Token) -> impl Iterator<Item = Part> {
    let (own, others): (VecDeque<_>, _) = parts.drain(..).partition(|(of, _)| *of == token);
    *parts = others;
    own.into_iter().map(|(_, part)| part)
}

fn components(path: &Path) -> impl DoubleEndedIterator<Item = &[u8]> {
    let text = path.text.get(..path.length as usize).unwrap_or_default();
    text.split(|&byte| byte == 0).filter(|name| !name.is_empty())
}

fn cgroup(path: &Path) -> CgroupPath {
    let directories = (components(path).zip(path.owners).zip(path.modes))
        .map(|((name, owner), mode)| Directory { name: name.to_vec(), owner, mode })
        .collect();
    CgroupPath { hierarchy: path.hierarchy, directories }
}

fn upwards(path: &Path) -> Option<PathBuf> {
    (path.whole != 0).then(|| below("/", path))
}

fn below(top: &str, path: &Path) -> PathBuf {
    [top.as_bytes()].into_iter().chain(components(path).rev()).map(OsStr::from_bytes).collect()
}

fn origin(record: &events::Origin, parts: impl Iterator<Item = Part>) -> OriginSighting {
    let events::Origin { header, serial, inode, pid, tid, .. } = *record;
    let mut cgroups = Vec::new();
    let mut namespace = NamespaceSighting { serial, inode, pid, ..NamespaceSighting::default() };
    for part in parts {
        match part {
            Part::Cgroup(cgroup) => cgroups.push(cgroup),
            Part::MountRoot(path) => namespace.root = path,
            Part::Environment { of, text } if of == tid => namespace.environment.extend(text),
            Part::Environment { .. } | Part::MountPoint(_) => {}
        }
    }
    cgroups.sort_by_key(|cgroup| cgroup.hierarchy);
    cgroups.dedup_by_key(|cgroup| cgroup.hierarchy);
    OriginSighting { uid: header.uid, cgroups, namespace: (serial != 0).then_some(namespace) }
}

fn environment(piece: &events::Environment) -> Option<Part> {
    Some(Part::Environment {
        of: piece.tid,
        text: piece.text.get(..piece.length as usize)?.to_vec(),
    })
}

fn mount(record: &events::Mount, parts: impl Iterator<Item = Part>) -> MountSighting {
    let (mut point, mut root) = (None, None);
    for part in parts {
        match part {
            Part::MountPoint(path) => point = path,
            Part::MountRoot(path) => root = path,
            Part::Cgroup(_) | Part::Environment { .. } => {}
        }
    }
    let text =
        |bytes: &[u8]| bytes.iter().copied().take_while(|&byte| byte != 0).collect::<Vec<_>>();
    let (fstype, subtype) = (text(&record.fstype), text(&record.subtype));
    // The probes look no further up than a path can be long.
    let reaches = record.reaches.get(..record.reach_count as usize).filter(|_| root.is_some());
    MountSighting {
        uid: record.header.uid,
        place: match record.place {
            place::HOST => Place::Host,
            place::OTHER => Place::Other,
            place::DETACHED => Place::Detached,
            _ => Place::Internal,
        },
        id: record.id,
        device: Device { major: record.device >> 20, minor: record.device & 0xf_ffff },
        group: Some(record.group).filter(|&group| group != 0),
        fstype: if subtype.is_empty() { fstype } else { [fstype, subtype].join(&b'.') },
        point,
        root,
        reached_from: reaches
            .map(|all| all.iter().map(|it| Reach { id: it.id, depth: it.depth }).collect()),
    }
}
