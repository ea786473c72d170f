//! Whether a read came from the page cache or from storage. `docs/operations.md` gives the rule and
//! where it can err. It needs no hook of its own.

use profiler_common::{Field, Interface, Source, layout::Reading};

use crate::{
    file::File,
    kernel::{Address, Pointer, Typed, now_ns},
    maps::{PASSES, Pass, constant, fresh, value},
};

/// A rule below this is the answer itself.
const BY_WAITS: u8 = Source::COUNT as u8;
/// A copy also sleeps for its destination, so only what it fetches tells.
const BY_FETCHES: u8 = BY_WAITS + 1;
pub const NO_RULE: u8 = Source::Unknown as u8;

/// Of [`effort`]: the bytes fetched are below this bit, and the sleeps above.
const SLEEP_BIT: u32 = 44;
const FETCHED: u64 = (1 << SLEEP_BIT) - 1;

/// A thread's passes are looked for until it has made this many reads from the cache in a row.
const PATIENCE: u64 = 64;

/// For [`Pass::from`], when the fetching call returned no bytes and so has no end.
const ANYWHERE: u64 = u64::MAX;

/// Rises whenever the thread fetches or sleeps.
#[inline(always)]
fn effort(task: Typed) -> u64 {
    task.get::<u64>(Field::TaskFetched)
        .wrapping_add(task.get::<u64>(Field::TaskSleeps) << SLEEP_BIT)
}

/// Notes the state before a read, and returns the rule to apply after it.
#[inline(always)]
pub fn prepare(task: Typed, reading: &mut Reading, file: impl File) -> u8 {
    let direct = constant!(direct_flag);
    if direct == 0 {
        return NO_RULE;
    }
    if file.flags() & direct != 0 {
        return Source::Direct as u8;
    }
    let may_be_cold =
        file.is_unread(reading.file) && extent(file.pointer().follow(Field::FileMapping)).1 != 0;
    reading.file = file.pointer().key();
    if may_be_cold && begin_pass(fresh(&reading.file)) != 0 {
        reading.patience = PATIENCE;
    }
    reading.before = effort(task);
    BY_WAITS
}

/// The rule for a read that turns out to be by this interface.
#[inline(always)]
pub fn rule(rule: u8, interface: Interface) -> u8 {
    if rule == BY_WAITS && interface == Interface::Splice { BY_FETCHES } else { rule }
}

/// The [`Source`] of the read that the thread has just made.
#[inline(always)]
pub fn source(task: Typed, reading: &mut Reading, rule: u8, result: i64) -> usize {
    if constant!(direct_flag) == 0 || rule < BY_WAITS {
        return rule.into();
    }
    let spent = effort(task).wrapping_sub(reading.before);
    if spent | reading.patience == 0 {
        return Source::Cache as usize;
    }
    let spent = if rule == BY_FETCHES { spent & FETCHED } else { spent };
    if follow_pass(reading.file, spent, result.max(0) as u64) != 0 {
        reading.patience = PATIENCE;
        Source::Storage as usize
    } else {
        reading.patience = reading.patience.saturating_sub(1);
        Source::Cache as usize
    }
}

/// The bytes of a file that are cached, and those that are not. What a writer appends is cached from
/// the start, and leaves the second as it is.
#[inline(always)]
fn extent(mapping: impl Pointer) -> (u64, u64) {
    let page = u64::from(constant!(page_bytes));
    let cached = mapping.get::<u64>(Field::MappingPages).wrapping_mul(page);
    let size: u64 = mapping.follow(Field::MappingHost).get(Field::InodeSize);
    (cached, ((size + page - 1) & !(page - 1)).saturating_sub(cached))
}

#[inline(always)]
fn own_key(file: u64) -> [u64; 2] {
    [file, Address::current_task().get::<u32>(Field::TaskTid).into()]
}

/// Its entry has in `from` when any thread last waited for the file.
#[inline(always)]
fn shared_key(mapping: Address) -> [u64; 2] {
    [mapping.0, 0]
}

/// Before the first read through a descriptor, of a file that is not all cached. Returns 1 if there was room.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn begin_pass(file: u64) -> u64 {
    const LATELY_NS: u64 = 1_000_000_000;
    let mapping = Address(file).follow(Field::FileMapping);
    let (cached, absent) = extent(mapping);
    // It joins others that are reading the file cold, a little behind them.
    let joins = mapping.follow(Field::MappingHost).get::<u32>(Field::InodeReaders) > 1
        && value(PASSES.get_ptr_mut(shared_key(mapping)))
            .is_some_and(|it| now_ns() - it.from < LATELY_NS);
    let pass =
        Pass { mapping: mapping.0, from: ANYWHERE, ahead: if joins { cached } else { 0 }, absent };
    PASSES.insert(own_key(file), pass, 0).is_ok().into()
}

/// A reader that moves forward waits in a few of its calls for what it reads in all of them, whoever
/// fetches that. Keeps track of it, and returns 1 if these bytes came from storage for this thread.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn follow_pass(file: u64, spent: u64, bytes: u64) -> u64 {
    let key = own_key(file);
    let known = value(PASSES.get_ptr_mut(key));
    if known.is_none() && spent == 0 {
        return 0;
    }
    let file = Address(file);
    let (mapping, end) = (file.follow(Field::FileMapping), file.get::<u64>(Field::FileReadEnd));
    let (_, absent) = extent(mapping);
    let fetched = spent & FETCHED;

    let left = known.as_deref().filter(|pass| pass.mapping == mapping.0).and_then(|pass| {
        // How far it has moved on, with any gap. An end before the last wraps to more than any file has.
        let progress =
            if bytes == 0 || pass.from == ANYWHERE { bytes } else { end.wrapping_sub(pass.from) };
        let ahead = pass.ahead + fetched.max(pass.absent.saturating_sub(absent));
        (ahead != 0 && (progress != 0 || bytes == 0) && progress < ahead + bytes)
            .then(|| (ahead.saturating_sub(progress), pass.from))
    });
    let (ahead, from) = left.unwrap_or((fetched.saturating_sub(bytes), ANYWHERE));
    let is_storage = spent != 0 || left.is_some() && bytes != 0;
    let mut pass =
        Pass { mapping: mapping.0, from: if bytes == 0 { from } else { end }, ahead, absent };
    match known {
        Some(known) => *known = pass,
        // If this fails, only the calls that wait count as storage.
        None => _ = PASSES.insert(key, pass, 0),
    }
    if is_storage && absent != 0 {
        pass.from = now_ns();
        match value(PASSES.get_ptr_mut(shared_key(mapping))) {
            // Seldom, so that many readers do not contend for it.
            Some(shared) if pass.from - shared.from > 100_000_000 => shared.from = pass.from,
            Some(_) => {}
            None => _ = PASSES.insert(shared_key(mapping), pass, 0),
        }
    }
    is_storage.into()
}
