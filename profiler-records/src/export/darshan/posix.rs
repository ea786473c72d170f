//! One POSIX record: Darshan's counters in their order, from what iolens knows of a file.

use std::io;

use super::{
    layout::{Region, UNKNOWN, signed},
    uses::Use,
};
use crate::{
    counts::{Activity, Class, Moved, REQUEST_SIZES, Work},
    record::Micros,
    text::time::seconds,
};

const UNKNOWN_TIME: f64 = UNKNOWN as f64;
/// The rank of a record that is of several.
const SHARED: i64 = -1;

pub enum Owner {
    Rank(u32),
    Shared { fastest: Share, slowest: Share },
}

/// What one rank did with a shared file.
#[derive(Clone, Copy)]
pub struct Share {
    pub ns: u64,
    /// The rank and its bytes. Without them, `ns` is the mean of a node's ranks.
    pub exact: Option<(u32, u64)>,
}

/// In reads, writes and the rest. Darshan counts a sync as writing, and has no place for faults.
pub fn times_ns(work: &Work) -> [u64; 3] {
    let sum = |classes: &[Class]| {
        classes.iter().map(|&it| work.of_class(it).ns).fold(0, u64::saturating_add)
    };
    [
        sum(&[Class::Read]),
        sum(&[Class::Write, Class::Sync]),
        sum(&[Class::Metadata, Class::Descriptor]),
    ]
}

/// The counters of reads, or of writes.
struct Direction {
    calls: i64,
    bytes: i64,
    last_byte: i64,
    consecutive: i64,
    sequential: i64,
    sizes: [i64; REQUEST_SIZES],
}

impl Direction {
    fn new(used: &Use, activity: Activity, moved: &Moved) -> Self {
        let calls = used.work[activity].calls;
        let has_sizes = calls == 0 || moved.sizes != [0; REQUEST_SIZES];
        let onward = moved.sequential + moved.forward;
        let has_places = onward + moved.backward > 0 || moved.bytes == 0;
        // A read at the end of a file has no order here. Left out, Drishti would take it for a random one.
        let empty = calls.saturating_sub(onward + moved.backward).min(moved.sizes[0]);
        let placed = |count| if has_places { signed(count + empty) } else { UNKNOWN };
        // No offset is kept, but whole passes over a file end at its last byte.
        let is_covered = onward > 0
            && moved.backward == 0
            && moved.bytes.checked_rem(used.size_bytes) == Some(0);
        Self {
            calls: signed(calls),
            bytes: signed(moved.bytes),
            last_byte: match moved.bytes {
                0 => 0,
                _ if is_covered => signed(used.size_bytes - 1),
                _ => UNKNOWN,
            },
            consecutive: placed(moved.sequential),
            sequential: placed(onward),
            sizes: moved.sizes.map(|it| if has_sizes { signed(it) } else { UNKNOWN }),
        }
    }
}

/// What holds for every record of a log.
pub struct Setting {
    pub start_us: Micros,
    /// Whether any call was counted that moves no data. If not, their hooks were off.
    pub has_metadata: bool,
}

pub fn put(
    region: &mut Region,
    id: u64,
    owner: &Owner,
    used: &Use,
    setting: &Setting,
) -> io::Result<()> {
    let (rank, shares) = match *owner {
        Owner::Rank(rank) => (rank.into(), [None; 2]),
        Owner::Shared { fastest, slowest } => (SHARED, [Some(fastest), Some(slowest)]),
    };
    region.integers([id.cast_signed(), rank])?;
    region.integers(counters(used, shares, setting))?;
    region.floats(times(used, shares, setting))
}

fn counters(used: &Use, shares: [Option<Share>; 2], setting: &Setting) -> Vec<i64> {
    let work = &used.work;
    let calls = |of: Activity| if setting.has_metadata { signed(work[of].calls) } else { UNKNOWN };
    let read = Direction::new(used, Activity::Read, &work.read);
    let write = Direction::new(used, Activity::Write, &work.written);
    let ranks = shares.map(|share| match share.and_then(|it| it.exact) {
        Some((rank, bytes)) => [rank.into(), signed(bytes)],
        None => [UNKNOWN; 2],
    });
    [
        &[calls(Activity::Open)][..],
        &[UNKNOWN; 2], // fileno and dup
        &[read.calls, write.calls, calls(Activity::Seek), calls(Activity::Stat)],
        &[UNKNOWN], // mmap
        // Each fdatasync is among the fsyncs. PyDarshan adds the two, so a -1 would hide a call.
        &[calls(Activity::Sync), calls(Activity::Sync).min(0)],
        &[UNKNOWN; 4], // renames and the mode
        &[read.bytes, write.bytes, read.last_byte, write.last_byte],
        &[read.consecutive, write.consecutive, read.sequential, write.sequential],
        &[UNKNOWN; 7], // switches, alignment and the sizes of the slowest calls
        &read.sizes,
        &write.sizes,
        &[UNKNOWN; 16], // the commonest strides and sizes
        ranks.as_flattened(),
    ]
    .concat()
}

fn times(used: &Use, shares: [Option<Share>; 2], setting: &Setting) -> Vec<f64> {
    let moment = |of: Activity, time_us: Option<Micros>| {
        let time_us = time_us.filter(|_| used.work[of].calls > 0);
        time_us.map_or(UNKNOWN_TIME, |it| seconds(it.saturating_sub(setting.start_us).max(0)))
    };
    let lasting = |ns: u64| ns as f64 / 1e9;
    [
        &[moment(Activity::Open, used.first_us)][..],
        &[UNKNOWN_TIME; 6], // the other first and last calls
        &[moment(Activity::Close, used.last_us)],
        &times_ns(&used.work).map(lasting),
        &[UNKNOWN_TIME; 2], // the slowest calls
        &shares.map(|share| share.map_or(UNKNOWN_TIME, |it| lasting(it.ns))),
        &[UNKNOWN_TIME; 2], // the variances over ranks
    ]
    .concat()
}
