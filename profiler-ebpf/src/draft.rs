//! The records that tell of tallies and processes. They can come by the hundred thousand, so each
//! takes only the bytes that it needs, and the daemon is woken only once many have gathered.

use aya_ebpf::{
    bindings::{BPF_RB_AVAIL_DATA, BPF_RB_FORCE_WAKEUP, BPF_RB_NO_WAKEUP},
    helpers::generated::bpf_ringbuf_output,
    macros::map,
    maps::PerCpuArray,
};
use profiler_common::{
    events::{Process, Tally, Text},
    layout::{Shares, account_of},
};

use crate::maps::{EVENT_BYTES, EVENTS, add, at, control, fresh, value};

/// The other half of the ring buffer is kept for the names of workloads and mounts.
const ROOM: u64 = EVENT_BYTES as u64 / 2;
/// The daemon is woken each time that two to the power of this many bytes have gathered.
const BATCH_BITS: u32 = 15;

#[repr(C)]
pub union Head {
    pub tally: Tally,
    pub process: Process,
}

/// A record with text is too large for the stack, so each CPU has room for one.
#[repr(C)]
pub struct Draft {
    pub head: Head,
    pub text: Text,
    pub length: u32,
    /// The thread that is writing it. Another may have come between, where fentry mode is forced on a kernel that preempts.
    pub writer: u32,
    /// In the task's memory: the next variable to look at, or the rest of a long one, and the end of all.
    pub cursor: u64,
    pub end: u64,
    pub is_midway: u64,
}

const _: () = assert!(size_of::<Tally>() == size_of::<Process>());

#[map]
static DRAFTS: PerCpuArray<Draft> = PerCpuArray::with_max_entries(1, 0);

#[inline(always)]
pub fn draft() -> Option<&'static mut Draft> {
    value(DRAFTS.get_ptr_mut(0))
}

/// Whether a user holds less than `times` what is still free, so that some is always left for the next.
#[inline(always)]
pub fn has_room(shares: &mut Shares, capacity: u64, account: u32, times: u64) -> bool {
    let held = *at(&mut shares.by_account, account as usize);
    capacity.checked_sub(shares.all).is_some_and(|free| held < free.wrapping_mul(times))
}

#[inline(always)]
pub fn take(shares: &mut Shares, account: u32, amount: u64) {
    add(at(&mut shares.by_account, account as usize), amount);
    add(&mut shares.all, amount);
}

#[inline(always)]
pub fn ring_has_room(account: u32, times: u64) -> bool {
    control().is_some_and(|control| has_room(&mut control.unread, ROOM, account, times))
}

/// Sends the first `bytes` of a record of the user `uid`.
#[inline(always)]
pub fn post<T>(record: &mut T, bytes: u64, uid: u32) -> bool {
    let Some(control) = control() else { return false };
    let waiting = EVENTS.query(BPF_RB_AVAIL_DATA.into());
    // With the ring's own header and padding.
    let fills_batch = (waiting ^ (waiting + bytes + 16)) >> BATCH_BITS != 0;
    let flags = if fills_batch { BPF_RB_FORCE_WAKEUP } else { BPF_RB_NO_WAKEUP };
    // Before, since the daemon may give them back at once.
    take(&mut control.unread, account_of(uid), bytes);
    let (ring, record) =
        ((&raw const EVENTS).cast_mut().cast(), core::ptr::from_mut(record).cast());
    // SAFETY: the verifier checks that the record has so many bytes.
    let is_sent = unsafe { bpf_ringbuf_output(ring, record, bytes, flags.into()) } == 0;
    if !is_sent {
        take(&mut control.unread, account_of(uid), bytes.wrapping_neg());
    }
    is_sent
}

/// Returns 1 if it was sent.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn post_draft(writer: u32, uid: u32) -> u64 {
    let Some(draft) = draft().filter(|draft| draft.writer == writer) else { return 0 };
    let length = u64::from(fresh(&draft.length));
    u64::from(
        length <= size_of::<Text>() as u64 && post(draft, size_of::<Head>() as u64 + length, uid),
    )
}
