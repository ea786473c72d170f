//! Handing out tallies. When a user's share runs short, a call loses first its file's name and then
//! its folder's, but it still counts for its program and rank.

use profiler_common::{
    Field,
    events::{Header, Tally, kind},
    layout::{Call, account_of},
    tally::{NOWHERE, TALLIES as CAPACITY, target},
};

use super::index::{Name, enter_tally, find, note_ancestry};
use crate::{
    announce::append,
    draft::{draft, has_room, post_draft, ring_has_room, take},
    kernel::{Address, Pointer, Typed, current_user, now_ns},
    maps::{CELLS, FREE_TALLIES, TALLIES, add32, control, value},
    mount::walk,
    thread,
};

/// The index of a tally for the current thread's call, which is then in use, or 0.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn claim_tally(vfs: u64, dentry: u64, cell: u32) -> u32 {
    let began = now_ns();
    let target = kind_of_target(dentry);
    let mut index =
        find_or_take_tally(vfs, if target == target::NAMELESS { 0 } else { dentry }, target, cell);
    if index == 0 && target == target::FILE {
        let folder = Address(dentry).get(Field::DentryParent);
        index = find_or_take_tally(vfs, folder, target::WITHIN, cell);
    }
    if index == 0 {
        index = find_or_take_tally(vfs, 0, target::UNLISTED, cell);
    }
    // This was not the filesystem's time.
    if let Some(thread) = thread::current(Typed::current_task())
        && thread.call.start_ns != 0
        && thread.call.traits & Call::BY_PATH != 0
    {
        thread.call.start_ns += now_ns() - began;
    }
    index
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn kind_of_target(dentry: u64) -> u32 {
    const DIRECTORY: u16 = 0o4;
    let cred = Address::current_task().follow(Field::TaskCred);
    let id = |field| cred.get::<u32>(field);
    // What a set-uid program opens is not for the user who started it to see.
    if dentry == 0
        || control().is_none_or(|control| control.hides_names != 0)
        || id(Field::CredUid) != id(Field::CredEuid)
        || id(Field::CredGid) != id(Field::CredEgid)
    {
        return target::NAMELESS;
    }
    match Address(dentry).follow(Field::DentryInode) {
        Address::NULL => target::FILE,
        inode if inode.get::<u16>(Field::InodeMode) >> 12 == DIRECTORY => target::FOLDER,
        _ => target::FILE,
    }
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn find_or_take_tally(vfs: u64, dentry: u64, target: u32, cell: u32) -> u32 {
    let Some(thread) = thread::current(Typed::current_task()) else { return 0 };
    let hash = if dentry == 0 { 0 } else { Address(dentry).get(Field::DentryNameHash) };
    let name = Name::new(Address(dentry), hash);
    // A file's or a folder's own has been looked for.
    let (tag, found) = match target {
        target::FILE | target::FOLDER => (name.tag(thread.salt, Address(vfs)), 0),
        _ => {
            let tag = name.tag(thread.salt.wrapping_add(target.into()), Address(vfs));
            (tag, find(tag, name).map_or(0, |(index, _)| index))
        }
    };
    if found != 0 {
        return found;
    }
    let index = take_tally(vfs, dentry, target, cell);
    let Some(tally) = value(TALLIES.get_ptr_mut(index)).filter(|_| index != 0) else { return 0 };
    if dentry != 0 {
        tally.ancestry = note_ancestry(name, Address(dentry), &mut thread.scratch);
    }
    (tally.size, tally.next, tally.tag) = (0, [NOWHERE; 2], tag);
    enter_tally(tag, index);
    index
}

/// Takes a free tally and announces it.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn take_tally(vfs: u64, dentry: u64, target: u32, cell: u32) -> u32 {
    let Some((thread, control)) = thread::current(Typed::current_task()).zip(control()) else {
        return 0;
    };
    let uid = current_user();
    let account = account_of(uid);
    // The fewer there can be of a kind, the more of the room it may take.
    let times = match target {
        target::FILE => 1,
        target::FOLDER | target::WITHIN => 3,
        _ => 8,
    };
    if !has_room(&mut control.tallies, CAPACITY.into(), account, times)
        || !ring_has_room(account, times)
    {
        return 0;
    }
    let Some((draft, cell)) = draft().zip(value(CELLS.get_ptr_mut(cell))) else { return 0 };
    let Ok(Some(index)) = FREE_TALLIES.pop() else { return 0 };
    let Some(tally) = value(TALLIES.get_ptr_mut(index)) else { return 0 };
    (draft.writer, draft.length) = (thread.tid, 0);
    draft.head.tally = Tally {
        header: Header { token: thread.origin, kind: kind::TALLY, uid },
        mount: cell.key.mount,
        first_ns: if thread.call.start_ns == 0 { now_ns() } else { thread.call.start_ns },
        index,
        process: thread.process,
        target,
        whole: if dentry == 0 { 1 } else { draft_path(vfs, dentry) },
    };
    // Before the daemon hears of it.
    add32(&mut tally.users, 1);
    take(&mut control.tallies, account, 1);
    if post_draft(thread.tid, uid) != 0 {
        return index;
    }
    add32(&mut tally.users, -1);
    take(&mut control.tallies, account, u64::MAX);
    // There is room for every index.
    let _ = FREE_TALLIES.push(index, 0);
    0
}

/// Writes the path as the current task sees it, and returns 1 if it is whole.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn draft_path(vfs: u64, dentry: u64) -> u32 {
    let Some(draft) = draft() else { return 0 };
    let (mount, top) =
        (Address(vfs).container(Field::MountVfs), Address::current_task().follow(Field::TaskFs));
    let is_whole = walk(Address(dentry), mount, top, |dentry| {
        append(&mut draft.text, &mut draft.length, dentry.follow(Field::DentryName))
    });
    is_whole.into()
}
