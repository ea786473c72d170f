//! The memory that the daemon shares with the kernel.
//!
//! The kernel writes these maps at any time, so no reference to a value is ever made: each member
//! is reached as an atomic, or copied out.

use std::{
    marker::PhantomData,
    mem::offset_of,
    os::fd::{AsFd, AsRawFd},
    sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst},
};

use aya::maps::MapData;
use memmap2::{MmapOptions, MmapRaw};
use profiler_common::layout::{self, Shares};
use zerocopy::{FromBytes, IntoBytes};

use super::Error;

/// A key, value or constant on its way through aya.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Plain<T>(pub T);

// SAFETY: any bytes are a valid `FromBytes`, and an `IntoBytes` has no padding.
unsafe impl<T: FromBytes + IntoBytes + Copy + 'static> aya::Pod for Plain<T> {}

/// The record at the start of `bytes`, if they hold one.
pub fn decode<T: FromBytes>(bytes: &[u8]) -> Option<T> {
    T::read_from_prefix(bytes).ok().map(|(record, _)| record)
}

/// A run of an array map's values.
pub struct Window<T> {
    memory: MmapRaw,
    values: PhantomData<fn() -> T>,
}

impl<T> Window<T> {
    /// All mapped pages count as resident, used or not.
    pub fn new(map: &MapData, first: usize, count: usize) -> Result<Self, Error> {
        let memory = (MmapOptions::new()
            .offset((first * size_of::<T>()) as u64)
            .len(count * size_of::<T>()))
        .map_raw(map.fd().as_fd().as_raw_fd())
        .map_err(Error::failed("map a BPF array into memory"))?;
        Ok(Self { memory, values: PhantomData })
    }

    pub fn value(&self, index: usize) -> Value<'_, T> {
        assert!((index + 1) * size_of::<T>() <= self.memory.len());
        Value { window: self, start: index * size_of::<T>() }
    }
}

/// One value of a [`Window`]. Its members go by their `offset_of`.
pub struct Value<'a, T> {
    window: &'a Window<T>,
    start: usize,
}

impl<'a, T> Value<'a, T> {
    fn member<M>(&self, offset: usize) -> *mut M {
        assert!(
            offset + size_of::<M>() <= size_of::<T>() && offset.is_multiple_of(align_of::<M>())
        );
        self.window.memory.as_mut_ptr().wrapping_add(self.start + offset).cast()
    }

    pub fn u64(&self, offset: usize) -> &'a AtomicU64 {
        // SAFETY: `member` is aligned and inside the mapping, which outlives the reference.
        unsafe { AtomicU64::from_ptr(self.member(offset)) }
    }

    pub fn u32(&self, offset: usize) -> &'a AtomicU32 {
        // SAFETY: as above.
        unsafe { AtomicU32::from_ptr(self.member(offset)) }
    }

    /// A copy, which is torn if the kernel writes the member meanwhile.
    pub fn copy<M: FromBytes + Copy>(&self, offset: usize) -> M {
        // SAFETY: `member` is aligned and inside the mapping, and any bytes are a valid `FromBytes`.
        unsafe { self.member::<M>(offset).read_volatile() }
    }
}

/// The `CONTROL` map.
pub struct Control(Window<layout::Control>);

impl Control {
    pub fn new(map: &MapData) -> Result<Self, Error> {
        Window::new(map, 0, 1).map(Self)
    }

    fn word(&self, offset: usize) -> &AtomicU64 {
        self.0.value(0).u64(offset)
    }

    /// Makes every thread and route look things up afresh.
    pub fn advance_epoch(&self) {
        self.word(offset_of!(layout::Control, epoch)).fetch_add(1, SeqCst);
    }

    pub fn unannounced(&self) -> u64 {
        self.word(offset_of!(layout::Control, unannounced)).load(SeqCst)
    }

    /// Calls that could not be counted, by reason.
    pub fn lost(&self) -> [(&'static str, u64); 4] {
        [
            ("threads", offset_of!(layout::Control, untracked)),
            ("requests", offset_of!(layout::Control, lost_requests)),
            ("ends", offset_of!(layout::Control, lost_ends)),
            ("probe_calls", offset_of!(layout::Control, lost_site_calls)),
        ]
        .map(|(reason, offset)| (reason, self.word(offset).load(SeqCst)))
    }

    /// Whether a request has begun since this was last asked.
    pub fn take_new_requests(&self) -> bool {
        self.word(offset_of!(layout::Control, new_requests)).swap(0, SeqCst) != 0
    }

    pub fn set_following(&self, following: bool) {
        self.word(offset_of!(layout::Control, following)).store(following.into(), SeqCst);
    }

    pub fn set_sees_task_work(&self) {
        self.word(offset_of!(layout::Control, sees_task_work)).store(1, SeqCst);
    }

    /// Goes on from another's counts of what is lost, and from its switches.
    pub fn inherit(&self, other: &Self) {
        use layout::Control as It;
        for offset in [
            offset_of!(It, untracked),
            offset_of!(It, lost_requests),
            offset_of!(It, lost_ends),
            offset_of!(It, lost_site_calls),
            offset_of!(It, unfollowed),
            offset_of!(It, hides_names),
            offset_of!(It, following),
        ] {
            self.word(offset).fetch_add(other.word(offset).load(SeqCst), SeqCst);
        }
    }

    pub fn is_following(&self) -> bool {
        self.word(offset_of!(layout::Control, following)).load(SeqCst) != 0
    }

    pub fn unfollowed(&self) -> u64 {
        self.word(offset_of!(layout::Control, unfollowed)).load(SeqCst)
    }

    pub fn has_spilled_threads(&self) -> bool {
        self.word(offset_of!(layout::Control, spilled)).load(SeqCst) != 0
    }

    /// The slots that threads hold.
    pub fn held_slots(&self) -> impl Iterator<Item = usize> {
        let eight = |first| self.word(offset_of!(layout::Control, held) + first).load(SeqCst);
        (0..layout::SLOTS as usize)
            .step_by(8)
            .map(move |first| (first, eight(first)))
            .filter(|&(_, flags)| flags != 0)
            .flat_map(|(first, flags)| (first..).zip(flags.to_ne_bytes()))
            .filter_map(|(slot, flag)| (flag != 0).then_some(slot))
    }

    pub fn lose_request(&self) {
        self.word(offset_of!(layout::Control, lost_requests)).fetch_add(1, SeqCst);
    }

    pub fn set_hides_names(&self, hides: bool) {
        self.word(offset_of!(layout::Control, hides_names)).store(hides.into(), SeqCst);
    }

    pub fn in_use(&self, pool: Pool) -> u64 {
        self.word(pool as usize + offset_of!(Shares, all)).load(SeqCst)
    }

    fn share(&self, pool: Pool, account: u32) -> &AtomicU64 {
        let own = offset_of!(Shares, by_account) + 8 * (account as usize % layout::ACCOUNTS);
        self.word(pool as usize + own)
    }

    pub fn in_use_by(&self, pool: Pool, account: u32) -> u64 {
        self.share(pool, account).load(SeqCst)
    }

    pub fn give_back(&self, pool: Pool, account: u32, amount: u64) {
        self.share(pool, account).fetch_sub(amount, SeqCst);
        self.word(pool as usize + offset_of!(Shares, all)).fetch_sub(amount, SeqCst);
    }
}

/// What is shared out among users, by its place in the map.
#[derive(Clone, Copy)]
#[repr(usize)]
pub enum Pool {
    Cells = offset_of!(layout::Control, cells),
    Tallies = offset_of!(layout::Control, tallies),
    Unread = offset_of!(layout::Control, unread),
}
