//! Finding a thread's tally for a file.
//!
//! A file goes by the address and the name of its dentry. That is quick, but not enough: once `a/tmp/out`
//! is removed, `b/tmp/out` may get the same addresses. So each lookup leaves a hash of all the names
//! above, and a tally that was made under another hash is not used.

use profiler_common::{Field, events::DEPTH, hash::SPREAD, tally::Tally};

use crate::{
    kernel::{Address, Pointer},
    maps::{TALLIES, add32, at, fresh, global, value},
};

const INDEX_BITS: u32 = 16;
/// With two, three busy tallies that push each other out would be likely on a full node.
const WAYS: u32 = 4;
const ANCESTRY_BITS: u32 = 15;

/// A tally is at one of the places that its tag gives.
static mut INDEX: [u32; 1 << INDEX_BITS] = [0; _];

/// By the top bits of a [`Name`]: its low half, and below that its ancestry. One word is never read half written.
static mut ANCESTRIES: [u64; 1 << ANCESTRY_BITS] = [0; _];

#[derive(Clone, Copy)]
pub struct Name(u64);

impl Name {
    /// `hash` is the kernel's own, of the name and the address of its folder.
    #[inline(always)]
    pub fn new(dentry: Address, hash: u32) -> Self {
        Self((dentry.0 ^ u64::from(hash).rotate_left(40)).wrapping_mul(SPREAD))
    }

    #[inline(always)]
    pub fn tag(self, salt: u64, vfs: Address) -> u64 {
        (self.0.rotate_left(29) ^ salt.wrapping_add(vfs.0)).wrapping_mul(SPREAD) | 1
    }

    #[inline(always)]
    fn entry(self) -> &'static mut u64 {
        at(global(&raw mut ANCESTRIES), (self.0 >> (64 - ANCESTRY_BITS)) as usize)
    }

    /// Without the lowest bits, in which addresses agree.
    #[inline(always)]
    fn check(self) -> u64 {
        self.0 << 16 & !0xffff_ffff
    }
}

/// Works out a dentry's ancestry, and leaves it for the tallies of every thread.
#[inline(always)]
pub fn note_ancestry(name: Name, mut dentry: impl Pointer, scratch: &mut u64) -> u32 {
    let mut hash = 0_u64;
    for _ in 0..DEPTH {
        let parent = dentry.follow(Field::DentryParent);
        if parent.address(scratch) == dentry.address(scratch) {
            break;
        }
        dentry = parent;
        hash = (hash ^ u64::from(dentry.get::<u32>(Field::DentryNameHash))).wrapping_mul(SPREAD);
    }
    let word = name.check() | hash >> 32;
    // Many CPUs may open one file, and should then only read.
    if fresh(name.entry()) != word {
        *name.entry() = word;
    }
    word as u32
}

/// The tally with this tag, which is then in use, and its index.
#[inline(always)]
pub fn find(tag: u64, name: Name) -> Option<(u32, &'static mut Tally)> {
    let (index, tally) = (0..WAYS).find_map(|way| {
        let index = *entry(place(tag, way));
        value(TALLIES.get_ptr_mut(index)).filter(|it| it.tag == tag).map(|it| (index, it))
    })?;
    // The entry may be another dentry's by now, and then says nothing.
    let difference = fresh(name.entry()) ^ (name.check() | u64::from(tally.ancestry));
    if difference != 0 && difference >> 32 == 0 {
        return None;
    }
    add32(&mut tally.users, 1);
    if fresh(&tally.tag) == tag {
        return Some((index, tally));
    }
    add32(&mut tally.users, -1);
    None
}

#[inline(always)]
fn place(tag: u64, way: u32) -> usize {
    (tag << (11 * way) >> (64 - INDEX_BITS)) as usize
}

#[inline(always)]
fn entry(place: usize) -> &'static mut u32 {
    at(global(&raw mut INDEX), place)
}

/// Takes the first place that leads to no other tally, or else any.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn enter_tally(tag: u64, index: u32) -> u64 {
    let way = (0..WAYS).find(|&way| is_taken(place(tag, way) as u64, tag) == 0);
    *entry(place(tag, way.unwrap_or(index % WAYS))) = index;
    0
}

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn is_taken(at: u64, tag: u64) -> u64 {
    let other = value(TALLIES.get_ptr_mut(*entry(at as usize))).map_or(0, |it| it.tag);
    // Its tally may have been freed, and taken again for a tag that has other places.
    u64::from(other != 0 && other != tag && (0..WAYS).any(|way| place(other, way) == at as usize))
}
