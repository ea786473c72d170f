//! Where a path led, for tracepoint mode, in which no hook sees the kernel's lookup.
//!
//! When a call returns, what its lookup touched is still in the dentry cache, so the path is walked
//! again there. The answer is that of `hooks::lookups`, or none. The walk takes no lock and asks no
//! filesystem; it gives up wherever the cache does not settle what happened.

mod children;
mod links;
mod mounts;
mod state;
mod table;
mod text;

use profiler_common::{Field, Op};

use self::{
    children::{ABSENT, find_child, keeps_links},
    links::expand_link,
    mounts::{cross_mounts, go_up},
    state::{Walk, look_at, state},
    text::{DOT, DOT_DOT, read_name, skip_slashes},
};
use crate::{
    file::file_of,
    kernel::{Address, Pointer, Typed},
    maps::constant,
};

/// How a call treats its path: any of these bits.
pub mod manner {
    /// It follows a symbolic link that is the last name.
    pub const FOLLOWS: u32 = 1;
    /// Its lookup ends in the directory of the last name.
    pub const ON_PARENT: u32 = 2;
    /// The starting directory stands for the root, as with `RESOLVE_IN_ROOT`.
    pub const IN_ROOT: u32 = 4;
}

/// What every function of the walk returns when it gives up.
const UNSURE: u64 = 0;
/// How a step ends otherwise.
const GOES_ON: u64 = 1;
const ARRIVED: u64 = 2;
/// The kernel's lookup can only have failed here.
const BLOCKED: u64 = 3;

/// Names in a path, with those of its links.
const STEPS: usize = 64;

const ENOENT: i64 = 2;

/// The place where a lookup ended.
pub struct End {
    pub vfs: Address,
    /// The `i_mode` of what it had reached.
    pub mode: u16,
    /// Whether it got to the end of the path.
    pub arrived: bool,
}

/// Where the current task's call, which is returning `result`, ended its lookup of the text at `path`.
#[inline(always)]
pub fn end_of(directory: i32, path: u64, manner: u32, op: u8, result: i64) -> Option<End> {
    if constant!(walks) == 0 {
        return None;
    }
    let outcome = walk_path(directory, path, manner);
    let walk = state()?;
    let possible = outcome == ARRIVED || outcome == BLOCKED && result < 0;
    // An empty path is refused before any lookup, unless a flag allows it.
    let refused = walk.was_empty != 0 && result == -ENOENT;
    (possible && !refused && (walk.left_first_mount == 0 || went_all_the_way(op, result)))
        .then_some(End {
            vfs: Address(walk.here.vfs),
            mode: walk.here.mode as u16,
            arrived: outcome == ARRIVED,
        })
}

/// The dentry at which the last walk on this CPU ended.
#[inline(always)]
pub fn last_dentry() -> Address {
    Address(state().map_or(0, |walk| walk.here.dentry))
}

/// Whether a call with this result got as far as the cache leads. With another, such as `EACCES` or
/// `ESTALE`, any directory on the way may have stopped it.
#[inline(always)]
pub fn went_all_the_way(op: u8, result: i64) -> bool {
    const EXDEV: u64 = 18;
    const EINVAL: u64 = 22;
    const EOPNOTSUPP: u64 = 95;
    const EDQUOT: u64 = 122;
    /// `EPERM`, `ENOENT`, `ENXIO`, `EBUSY`, `EEXIST`, `ENOTDIR`, `EISDIR` and `ETXTBSY`; then `EFBIG`,
    /// `ENOSPC`, `EROFS`, `EMLINK`, `ERANGE`, `ENOTEMPTY` and `ENODATA`.
    const LATE: u64 = (1 << 1 | 1 << 2 | 1 << 6 | 1 << 16 | 1 << 17 | 1 << 20 | 1 << 21 | 1 << 26)
        | (1 << 27 | 1 << 28 | 1 << 30 | 1 << 31 | 1 << 34 | 1 << 39 | 1 << 61);
    result >= 0
        || match result.unsigned_abs() {
            // `openat2` can be told to stop at a mount point.
            EXDEV => op != Op::Open as u8 && op != Op::Create as u8,
            // "Not a link", which `realpath` hears for most names.
            EINVAL => op == Op::Readlink as u8,
            error @ ..64 => LATE >> error & 1 != 0,
            error => error == EOPNOTSUPP || error == EDQUOT,
        }
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn walk_path(directory: i32, path: u64, manner: u32) -> u64 {
    if !table::is_ready() || begin_walk(directory, path, manner) == UNSURE {
        return UNSURE;
    }
    for _ in 0..STEPS {
        match take_step() {
            GOES_ON => {}
            outcome => return outcome,
        }
    }
    UNSURE
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn begin_walk(directory: i32, path: u64, manner: u32) -> u64 {
    const AT_FDCWD: i32 = -100;
    let Some(walk) = state() else { return UNSURE };
    if !text::load(walk, path) {
        return UNSURE;
    }
    walk.manner = manner;
    walk.left_first_mount = 0;
    walk.was_empty = u32::from(text::next_byte(walk) == 0);

    let task = Typed::current_task();
    let fs = Address(task.get(Field::TaskFs));
    (walk.root_vfs, walk.root_dentry) = (fs.get(Field::FsRootMount), fs.get(Field::FsRootDentry));
    let in_root = manner & manner::IN_ROOT != 0;
    let (vfs, dentry) = if text::next_byte(walk) == b'/' && !in_root {
        (walk.root_vfs, walk.root_dentry)
    } else if directory == AT_FDCWD {
        (fs.get(Field::FsWorkingMount), fs.get(Field::FsWorkingDentry))
    } else {
        let Some(file) = file_of(task, directory as u32) else { return UNSURE };
        (file.get(Field::FileMount), file.get(Field::FileDentry))
    };
    if in_root {
        (walk.root_vfs, walk.root_dentry) = (vfs, dentry);
    }
    look_at(vfs, dentry);
    walk.here = walk.next;
    skip_slashes();
    GOES_ON
}

/// Takes one name off the text.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn take_step() -> u64 {
    let Some(walk) = state() else { return UNSURE };
    if text::next_byte(walk) == 0 {
        return ARRIVED;
    }
    if !walk.here.is_directory() {
        return BLOCKED;
    }
    if read_name() == UNSURE {
        return UNSURE;
    }
    let name_end = walk.cursor;
    skip_slashes();
    if walk.manner & manner::ON_PARENT != 0 && text::next_byte(walk) == 0 {
        return ARRIVED;
    }
    match find_next(walk) {
        ARRIVED => {}
        outcome => return outcome,
    }
    if cross_mounts() == UNSURE {
        return UNSURE;
    }
    // A link with anything after it is followed, even if that is only a slash.
    if walk.next.is_link() && (walk.cursor != name_end || walk.manner & manner::FOLLOWS != 0) {
        walk.cursor = name_end;
        return expand_link();
    }
    walk.advance();
    GOES_ON
}

/// Gives [`ARRIVED`] if it has made `walk.next` what the name stands for.
#[inline(always)]
fn find_next(walk: &mut Walk) -> u64 {
    match walk.name[0] {
        DOT => GOES_ON,
        DOT_DOT => go_up(),
        _ => match find_child(walk) {
            UNSURE => UNSURE,
            ABSENT => keeps_links(),
            _ if walk.next.inode == 0 => BLOCKED,
            _ => ARRIVED,
        },
    }
}
