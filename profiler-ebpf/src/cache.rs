//! Whether a read came from the page cache or from storage. `docs/operations.md` gives the rule and
//! where it can err. It needs no hook of its own.

use profiler_common::{Field, Source, layout::Reading};

use crate::{
    file::File,
    kernel::{Address, Pointer, Typed},
    maps::constant,
    route::Route,
};

/// A rule below this is the answer itself.
const BY_FETCHES: u8 = Source::COUNT as u8;
/// FUSE does not account what it fetches to the task, so the file's cached pages are watched instead.
const BY_PAGES: u8 = BY_FETCHES + 1;
pub const NO_RULE: u8 = Source::Unknown as u8;

/// For [`Reading::ahead_from`], when the fetching call returned no bytes and so has no end.
const ANYWHERE: u64 = u64::MAX;

/// Notes the state before a read, and returns the rule to apply after it.
#[inline(always)]
pub fn prepare(task: Typed, reading: &mut Reading, file: impl File, route: Route) -> u8 {
    let direct = constant!(direct_flag);
    if direct == 0 {
        return NO_RULE;
    }
    if file.flags() & direct != 0 {
        return Source::Direct as u8;
    }
    reading.file = file.pointer().address(&mut reading.file).0;
    if route.is_fuse() {
        reading.before = pages(reading);
        BY_PAGES
    } else {
        reading.before = task.get(Field::TaskFetched);
        BY_FETCHES
    }
}

#[inline(always)]
fn pages(reading: &Reading) -> u64 {
    Address(reading.file).follow(Field::FileMapping).get(Field::MappingPages)
}

/// The [`Source`] of the read that the thread has just made.
#[inline(always)]
pub fn source(task: Typed, reading: &mut Reading, rule: u8, result: i64) -> usize {
    if constant!(direct_flag) == 0 || rule < BY_FETCHES {
        return rule.into();
    }
    let fetched = if rule == BY_FETCHES {
        task.get::<u64>(Field::TaskFetched).wrapping_sub(reading.before)
    } else {
        match pages(reading) {
            // The server has the file bypass the cache.
            0 => return Source::Storage as usize,
            now => now.abs_diff(reading.before).wrapping_mul(constant!(page_bytes).into()),
        }
    };
    let cached = fetched == 0 && reading.ahead_file != reading.file
        || !follow_readahead(reading, fetched, result.max(0) as u64);
    (if cached { Source::Cache } else { Source::Storage }) as usize
}

/// A reader that moves forward fetches in a few of its calls what it reads in all of them. Keeps track of
/// that, and returns whether these bytes came from storage for this thread.
#[inline(always)]
fn follow_readahead(reading: &mut Reading, fetched: u64, bytes: u64) -> bool {
    let end: u64 = Address(reading.file).get(Field::FileReadEnd);
    // How far it has moved on, with any gap. An end before the last wraps to more than was ever fetched.
    let progress = match bytes == 0 || reading.ahead_from == ANYWHERE {
        true => bytes,
        false => end.wrapping_sub(reading.ahead_from),
    };
    let continues = reading.ahead_file == reading.file
        && (progress != 0 || bytes == 0)
        && progress < reading.ahead_bytes.wrapping_add(bytes);
    reading.ahead_bytes = match continues {
        true => fetched.wrapping_add(reading.ahead_bytes).saturating_sub(progress),
        false => fetched.saturating_sub(bytes),
    };
    reading.ahead_file = if reading.ahead_bytes == 0 { 0 } else { reading.file };
    if bytes != 0 {
        reading.ahead_from = end;
    } else if fetched != 0 {
        reading.ahead_from = ANYWHERE;
    }
    fetched != 0 || continues && bytes != 0
}
