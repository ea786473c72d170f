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
    layout::{Token, account_of},
    runs::RunId,
    tally::target,
};
use zerocopy::FromBytes;

use super::memory::{Control, Pool, decode};
use crate::{
    sighting::{
        CgroupPath, Device, Directory, MountSighting, NamespaceSighting, News, OriginSighting,
        Place, ProcessSighting, Reach, TallySighting, Target,
    },
    uptime::Uptime,
};

/// What a token stands for, or something that has begun under an origin's.
#[derive(Debug)]
pub enum Announcement {
    Origin(OriginSighting, Audience),
    Mount(MountSighting),
    Tally(TallySighting),
    Process(ProcessSighting),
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

    pub fn next(&mut self, control: &Control) -> Option<(Token, Announcement)> {
        loop {
            let record = self.ring.next()?;
            let Header { token, kind, uid } = decode(&record)?;
            if kind >= kind::TALLY {
                control.give_back(Pool::Unread, account_of(uid), record.len() as u64);
                return Some((token, detail(kind, &record)?));
            }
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

fn detail(kind: u32, record: &[u8]) -> Option<Announcement> {
    if kind == kind::TALLY {
        let (tally, text) = events::Tally::read_from_prefix(record).ok()?;
        let mut path = Vec::with_capacity(text.len() + 3);
        path.extend(if tally.whole == 0 { &b"..."[..] } else { b"" });
        for name in components(text).rev() {
            path.push(b'/');
            path.extend(name);
        }
        let or_root = |path: Vec<u8>| if path.is_empty() { b"/".into() } else { path };
        return Some(Announcement::Tally(TallySighting {
            index: tally.index,
            uid: tally.header.uid,
            mount: tally.mount,
            process: tally.process,
            first: Uptime::of_monotonic(tally.first_ns),
            target: match tally.target {
                // One that hangs in no folder has no path.
                target::FILE if !path.is_empty() => Target::File(path),
                target::FOLDER => Target::Folder(or_root(path)),
                target::WITHIN => Target::Within(or_root(path)),
                target::UNLISTED => Target::Unlisted,
                _ => Target::Nameless,
            },
        }));
    }
    let (process, text) = events::Process::read_from_prefix(record).ok()?;
    let events::Process { id, tid, pid, cpu_ns, start_ns, number, .. } = process;
    let news = match kind {
        kind::STARTED => {
            let (arguments, variables) = text.split_at_checked(number as usize)?;
            News::Started { arguments: arguments.into(), variables: variables.into() }
        }
        kind::FORKED => News::Forked { maker: number },
        kind::MOVED => News::Moved,
        kind::ENDED => News::Ended { is_last: number == 0 },
        kind::FREED => News::Freed,
        _ => News::Holding,
    };
    let resources = decode(text).filter(|_| kind != kind::STARTED).unwrap_or_default();
    Some(Announcement::Process(ProcessSighting { id, tid, pid, cpu_ns, start_ns, resources, news }))
}

fn take(parts: &mut VecDeque<(Token, Part)>, token: Token) -> impl Iterator<Item = Part> {
    let (own, others): (VecDeque<_>, _) = parts.drain(..).partition(|(of, _)| *of == token);
    *parts = others;
    own.into_iter().map(|(_, part)| part)
}

fn text_of(path: &Path) -> &[u8] {
    path.text.get(..path.length as usize).unwrap_or_default()
}

fn components(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    text.split(|&byte| byte == 0).filter(|name| !name.is_empty())
}

fn cgroup(path: &Path) -> CgroupPath {
    let directories = (components(text_of(path)).zip(path.owners).zip(path.modes))
        .map(|((name, owner), mode)| Directory { name: name.to_vec(), owner, mode })
        .collect();
    CgroupPath { hierarchy: path.hierarchy, directories }
}

fn upwards(path: &Path) -> Option<PathBuf> {
    let names = [&b"/"[..]].into_iter().chain(components(text_of(path)).rev());
    (path.whole != 0).then(|| names.map(OsStr::from_bytes).collect())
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
    OriginSighting { uid: header.uid, pid, cgroups, namespace: (serial != 0).then_some(namespace) }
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
