//! Telling the daemon what a token stands for.

use profiler_common::{
    events::{COMPONENT_BYTES, Header, PATH_BYTES, Path},
    layout::{Token, verdict},
};

use crate::{
    kernel::{Address, current_user},
    maps::{EVENTS, TOKENS, add, control, fresh, value, within},
};

/// A record type: plain integers, beginning with a [`Header`].
pub trait Record: 'static {}
impl Record for Path {}
impl Record for profiler_common::events::Environment {}
impl Record for profiler_common::events::Origin {}
impl Record for profiler_common::events::Mount {}

#[inline(always)]
pub fn verdict_on(token: Token) -> Option<u32> {
    value(TOKENS.get_ptr_mut(token)).map(|verdict| *verdict)
}

/// Notes how an announcement went. After a failure the daemon makes room and moves the epoch on,
/// so that the next call announces the token again.
#[inline(always)]
pub fn conclude(token: Token, sent: bool) {
    if sent {
        // If this fails, the token is only announced twice.
        let _ = TOKENS.insert(token, verdict::ANNOUNCED, 0);
    } else if let Some(control) = control() {
        add(&mut control.unannounced, 1);
    }
}

/// Sends the record that `fill` writes, if there is room.
#[inline(always)]
pub fn send<T: Record>(token: Token, kind: u32, fill: impl FnOnce(&mut T)) -> bool {
    let uid = current_user();
    let Some(mut entry) = EVENTS.reserve::<T>(0) else { return false };
    // SAFETY: a `Record` begins with a header, and any bytes that the ring held are valid for the rest.
    fill(unsafe {
        entry.as_mut_ptr().cast::<Header>().write(Header { token, kind, uid });
        entry.assume_init_mut()
    });
    entry.submit(0);
    true
}

/// Sends the path that `fill` writes; it returns whether the path is whole.
#[inline(always)]
pub fn send_path(token: Token, kind: u32, fill: impl FnOnce(&mut Path) -> bool) -> bool {
    send(token, kind, |path: &mut Path| {
        path.length = 0;
        path.whole = u32::from(fill(path));
    })
}

/// Adds a component to a path, if there is room.
#[inline(always)]
pub fn append(path: &mut Path, name: Address) -> bool {
    // Reading the length back from memory makes all turns of a loop look alike to the verifier.
    let start = fresh(&path.length);
    if start as usize >= PATH_BYTES {
        return false;
    }
    let room =
        path.text[within::<PATH_BYTES>(start as usize)..].first_chunk_mut::<COMPONENT_BYTES>();
    let Some(length) = room.and_then(|room| name.copy_text(room)) else { return false };
    path.length = start + length;
    true
}
