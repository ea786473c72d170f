//! The rest of the path. It starts in the second half of a buffer, so that a link's target can be
//! put in front of what follows the link.

use aya_ebpf::helpers::generated::{bpf_probe_read_kernel, bpf_probe_read_user_str};

use super::{
    GOES_ON, UNSURE,
    state::{Walk, state},
};
use crate::{
    kernel::{Address, unaligned_word},
    maps::{at, fresh, within},
};

const PATH_BYTES: usize = 1024;
pub const TEXT_BYTES: usize = 2 * PATH_BYTES;
pub const LINK_BYTES: usize = 512;
/// A name has at most 255 bytes.
pub const NAME_WORDS: usize = 32;

pub const DOT: u64 = b'.' as u64;
pub const DOT_DOT: u64 = DOT << 8 | DOT;

/// Copies the path from the task's memory, and returns whether it is whole.
#[inline(always)]
pub fn load(walk: &mut Walk, path: u64) -> bool {
    walk.cursor = PATH_BYTES as u32;
    let room = walk.text[PATH_BYTES..].as_mut_ptr();
    // SAFETY: the helper writes at most `PATH_BYTES`, and there is room for more.
    let length = unsafe { bpf_probe_read_user_str(room.cast(), PATH_BYTES as u32, path as _) };
    (1..PATH_BYTES as i64).contains(&length)
}

#[inline(always)]
fn index(position: u32) -> usize {
    within::<TEXT_BYTES>(position as usize)
}

#[inline(always)]
pub fn next_byte(walk: &Walk) -> u8 {
    walk.text[index(fresh(&walk.cursor))]
}

/// Puts a byte in front, and returns whether there was room.
#[inline(always)]
pub fn prepend_byte(walk: &mut Walk, byte: u8) -> bool {
    let Some(cursor) = fresh(&walk.cursor).checked_sub(1) else { return false };
    walk.text[index(cursor)] = byte;
    walk.cursor = cursor;
    true
}

/// Puts the kernel's text in front, and returns whether it was readable and fitted.
#[inline(always)]
pub fn prepend(walk: &mut Walk, text: Address) -> bool {
    let length = text.copy_text(&mut walk.spare).unwrap_or(0).wrapping_sub(1);
    if !(1..LINK_BYTES as u32 - 1).contains(&length) || length > walk.cursor {
        return false;
    }
    walk.cursor -= length;
    let room = walk.text[index(walk.cursor)..].as_mut_ptr();
    let length = within::<LINK_BYTES>(length as usize) as u32;
    // SAFETY: the helper writes under `LINK_BYTES`, which the buffer has beyond any index.
    unsafe { bpf_probe_read_kernel(room.cast(), length, walk.spare.as_ptr().cast()) == 0 }
}

/// If it leaves one of very many, the next name is empty and ends the walk.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn skip_slashes() -> u64 {
    let Some(walk) = state() else { return UNSURE };
    for _ in 0..16 {
        if next_byte(walk) != b'/' {
            break;
        }
        walk.cursor += 1;
    }
    GOES_ON
}

const EACH_BYTE: u64 = u64::MAX / 0xff;

/// The eight bytes at the cursor.
#[inline(always)]
fn next_word(walk: &Walk) -> u64 {
    unaligned_word(walk.text[index(fresh(&walk.cursor))..].as_ptr())
}

/// Its lowest bit that is set is the top bit of the first byte that equals `byte`.
#[inline(always)]
fn matches(word: u64, byte: u8) -> u64 {
    let differences = word ^ (EACH_BYTE * u64::from(byte));
    differences.wrapping_sub(EACH_BYTE) & !differences & (EACH_BYTE << 7)
}

/// Moves the name at the cursor to `walk.name`, and hashes it as 64-bit kernels do. That hash is
/// no promise of theirs, so `children` relies on it only once it has found something.
#[unsafe(no_mangle)]
#[inline(never)]
pub extern "C" fn read_name() -> u64 {
    const MULTIPLIER: u64 = 0x61c8_8646_80b5_83eb;
    let Some(walk) = state() else { return UNSURE };
    let start = walk.cursor;
    let (mut low, mut high) = (0, walk.here.salt);
    for number in 0..NAME_WORDS {
        let word = next_word(walk);
        let ends = matches(word, 0) | matches(word, b'/');
        if ends != 0 {
            let kept = (ends.wrapping_sub(1) & !ends) >> 7;
            *at(&mut walk.name, number) = word & kept;
            walk.cursor += ((kept & EACH_BYTE).wrapping_mul(EACH_BYTE) >> 56) as u32;
            walk.name_length = walk.cursor - start;
            let folded = high ^ (low ^ word & kept).wrapping_mul(MULTIPLIER);
            walk.name_hash = (folded.wrapping_mul(MULTIPLIER) >> 32) as u32;
            return if walk.name_length == 0 { UNSURE } else { GOES_ON };
        }
        *at(&mut walk.name, number) = word;
        walk.cursor += 8;
        let taken = low ^ word;
        let crossed = high ^ taken;
        low = taken.rotate_left(12).wrapping_add(crossed);
        high = crossed.rotate_left(45).wrapping_mul(9);
    }
    UNSURE
}
