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

const INDEX_BITS: u32 = 15;
const ANCESTRY_BITS: u32 = 15;

/// By the top bits of a tag: the last tally that was made with such a tag, and the one before.
static mut INDEX: [[u32; 2]; 1 << INDEX_BITS] = [[0; 2]; _];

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
    let pair = pair_of(tag);
    let has_tag = |index: u32| {
        value(TALLIES.get_ptr_mut(index)).filter(|it| it.tag == tag).map(|it| (index, it))
    };
    let (index, tally) = has_tag(pair[0]).or_else(|| has_tag(pair[1]))?;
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
fn pair_of(tag: u64) -> &'static mut [u32; 2] {
    at(global(&raw mut INDEX), (tag >> (64 - INDEX_BITS)) as usize)
}

#[inline(always)]
pub fn enter(tag: u64, index: u32) {
    let pair = pair_of(tag);
    if value(TALLIES.get_ptr_mut(pair[0])).is_some_and(|it| it.tag != 0) {
        pair[1] = pair[0];
    }
    pair[0] = index;
}
