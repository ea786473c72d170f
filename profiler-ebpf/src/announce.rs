//! Telling the daemon what a token stands for.

use aya_ebpf::bindings::BPF_RB_FORCE_WAKEUP;
use profiler_common::{
    events::{COMPONENT_BYTES, Header, PATH_BYTES, Path, Text},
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
    // The daemon would not be woken for a record behind others, which may have come without waking it.
    entry.submit(BPF_RB_FORCE_WAKEUP.into());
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

/// Adds a component to the `length` bytes of a path, if there is room.
#[inline(always)]
pub fn append(text: &mut Text, length: &mut u32, name: Address) -> bool {
    let Some(room) = room_after(text, length) else { return false };
    name.copy_text(room).map(|more| *length += more).is_some()
}

#[inline(always)]
pub fn room_after<'a>(text: &'a mut Text, length: &u32) -> Option<&'a mut [u8; COMPONENT_BYTES]> {
    // Reading the length back from memory makes all turns of a loop look alike to the verifier.
    let start = fresh(length) as usize;
    if start >= PATH_BYTES {
        return None;
    }
    text[within::<PATH_BYTES>(start)..].first_chunk_mut()
}
