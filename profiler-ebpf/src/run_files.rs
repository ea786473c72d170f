//! The reads and writes of each file, for runs alone. No other thread pays for any of this.

use aya_ebpf::bindings::{BPF_NOEXIST, BPF_RB_AVAIL_DATA};
use profiler_common::{
    Field, Op, Source,
    events::kind,
    hash::mix,
    runs::{FILES as MOST_FILES, FileCounts, RunId, file_key, order},
};

use crate::{
    kernel::{Address, Pointer},
    maps::{CURSOR_COUNT, CURSORS, Cursor, EVENT_BYTES, EVENTS, FILES, add, at, control, value},
    mount::{announce_path, hash_component},
    runs,
};

/// In place of an offset: the call takes it from the file.
pub const AT_POSITION: u64 = u64::MAX;
/// In place of an offset: it is not known.
pub const NOWHERE: u64 = u64::MAX - 1;

/// The current thread's cursor, unless another has taken its place, and the tag that says so.
#[inline(always)]
fn cursor(key: u64, op: u32) -> Option<(&'static mut Cursor, u64)> {
    let tid: u32 = Address::current_task().get(Field::TaskTid);
    let tag = mix(key, u64::from(tid) << 1 | u64::from(op));
    Some((value(CURSORS.get_ptr_mut((tag % u64::from(CURSOR_COUNT)) as u32))?, tag))
}

/// A call begins at `offset`. Returns what [`end_file_call`] needs, which is never 0.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn begin_file_call(file: u64, run: u32, op: u32, offset: u64) -> u64 {
    const O_APPEND: u32 = 0o2000;
    let file = Address(file);
    // By name, since the number and the address of a deleted file go to the next at once.
    let dentry = file.follow(Field::FileDentry);
    let folder = dentry.follow(Field::DentryParent);
    let key =
        file_key::new(hash_component(hash_component(folder.0, folder.0), dentry.0), run as RunId);
    if FILES.get_ptr(key).is_none() {
        admit_file(key, file.0);
    }
    if let Some(counts) = value(FILES.get_ptr_mut(key)).filter(|_| op == Op::Read as u32) {
        counts.size = counts.size.max(file.follow(Field::FileInode).get(Field::InodeSize));
    }
    if op == Op::Write as u32 && file.get::<u32>(Field::FileFlags) & O_APPEND != 0 {
        return key | order::SEQUENTIAL;
    }
    let offset = if offset == AT_POSITION { file.get(Field::FilePosition) } else { offset };
    let Some((cursor, tag)) = cursor(key, op).filter(|_| offset != NOWHERE) else { return key };
    let last = core::mem::replace(cursor, Cursor { tag, next: offset });
    key | match last.tag == tag {
        _ if offset == 0 => order::SEQUENTIAL,
        true if last.next == offset => order::SEQUENTIAL,
        true => order::RANDOM,
        false => order::UNKNOWN,
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn admit_file(key: u64, file: u64) -> u64 {
    let Some(control) = control().filter(|it| it.files < MOST_FILES.into()) else { return 0 };
    // Half of the ring buffer is kept for the names of workloads and mounts.
    if EVENTS.query(BPF_RB_AVAIL_DATA.into()) > u64::from(EVENT_BYTES / 2)
        || !acts_for_owner()
        || FILES.insert(key, FileCounts::default(), BPF_NOEXIST.into()).is_err()
    {
        return 0;
    }
    add(&mut control.files, 1);
    let file = Address(file);
    let mount = file.follow(Field::FileMount).container(Field::MountVfs);
    let root = Address::current_task().follow(Field::TaskFs);
    announce_path(key, kind::FILE, file.follow(Field::FileDentry).0, mount.0, root.0)
}

/// What a set-uid program or `sudo` opens is not for the user who started it to see.
#[inline(always)]
fn acts_for_owner() -> bool {
    let (owner, cred) = (runs::membership().owner, Address::current_task().follow(Field::TaskCred));
    let id = |field| cred.get::<u32>(field);
    owner == 0
        || id(Field::CredUid) == owner
            && id(Field::CredEuid) == owner
            && id(Field::CredGid) == id(Field::CredEgid)
}

#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn end_file_call(begun: u64, op: u32, result: i64, ns: u64, source: u32) -> u64 {
    let (key, order) = (begun & !file_key::ORDER_BITS, begun & file_key::ORDER_BITS);
    let (true, Ok(bytes)) = (op <= Op::Write as u32, u64::try_from(result)) else { return 0 };
    let rest = file_key::of_the_rest(file_key::run(key));
    let Some(counts) = value(FILES.get_ptr_mut(key)).or_else(|| value(FILES.get_ptr_mut(rest)))
    else {
        return 0;
    };
    add(at(&mut counts.calls, op as usize), 1);
    add(at(&mut counts.bytes, op as usize), bytes);
    add(&mut counts.ns, ns);
    if op == Op::Read as u32
        && (source == Source::Storage as u32 || source == Source::Direct as u32)
    {
        add(&mut counts.fetched, bytes);
    }
    if bytes != 0 {
        add(&mut counts.sequential, u64::from(order == order::SEQUENTIAL));
        add(&mut counts.random, u64::from(order == order::RANDOM));
    }
    if let Some((cursor, _)) = cursor(key, op).filter(|(cursor, tag)| cursor.tag == *tag) {
        cursor.next += bytes;
    }
    0
}
