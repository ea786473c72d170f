//! Reads or writes so small that the calls cost more than the bytes.

use crate::{
    analysis::findings::{
        claim::Claim,
        clues::Clues,
        finding::{Finding, Kind},
        place::Place,
        scene::{Bar, LOCAL_DISKS, Scene},
    },
    counts::{
        Activity::{self, Seek},
        Moved, Op, OpCounters,
        quantile::Scale,
    },
    text::format::{bytes, percent},
};

const LEAST_CALLS: u64 = 1000;
/// Fewer are enough if they take a second.
const LEAST_SLOW_CALLS: u64 = 100;
const MOST_BYTES: u64 = 16 << 10;
/// A call takes about as long as moving this much.
const BYTES_PER_CALL: f64 = (32 << 10) as f64;
/// Bytes per second. Time that they do not explain at this rate is that of the calls.
const SLOWEST_STORAGE: f64 = 10e6;
const FOR_READS: &str =
    "Read 1 MiB or more at a time: enlarge the buffer or block size, or load the file once.";
const FOR_WRITES: &str = "Write 1 MiB or more at a time: enlarge the buffer or block size, and do not flush after \
    each record or open with O_SYNC.";
/// A write to a local disk that takes longer has not stopped at the page cache.
const CACHED_NS: u64 = 200_000;
const IF_SYNCED: &str = "Each write waits for the disk, as with O_SYNC, O_DSYNC or O_DIRECT. Drop the flag and sync once \
    at the end, or write 1 MiB or more at a time.";
const FOR_CHUNKS: &str =
    "Give HDF5 or NetCDF chunks of about 1 MiB, and move whole chunks or many rows in one call.";
const FOR_SQLITE: &str = "Give SQLite larger transactions, and a larger page_size and cache_size.";

/// Rows count sizes up to 10 KiB and then up to 100 KiB, so for those between the mean decides.
fn small(moved: &Moved) -> u64 {
    let ranges = if moved.bytes <= MOST_BYTES * moved.sizes.iter().sum::<u64>() { 4 } else { 3 };
    moved.sizes[..ranges].iter().sum()
}

/// The mean time of a call, without the slowest tenth.
fn usual_seconds(counters: &OpCounters) -> f64 {
    let (mut left, mut seconds) = (0.9 * counters.ops() as f64, 0.0);
    for (bucket, &calls) in counters.latency.iter().enumerate() {
        let taken = left.min(calls as f64);
        seconds += taken * (1.5 * Scale::Latency.range(bucket).start).max(1e-6);
        left -= taken;
    }
    seconds / (0.9 * counters.ops() as f64)
}

pub fn find(scene: &mut Scene, _: &Clues) {
    find_of(scene, Op::Read, (Kind::SmallReads, FOR_READS));
    find_of(scene, Op::Write, (Kind::SmallWrites, FOR_WRITES));
}

fn find_of(scene: &mut Scene, op: Op, (kind, advice): (Kind, &'static str)) {
    let activity = Activity::of(op);
    let claim = |place: &Place| {
        let (moved, calls) = (place.moved(activity), place.calls(activity));
        let small = small(moved) as f64;
        // Every file ends in a short read, and a small one has no other.
        if small < 0.5 * calls || small <= 10.0 * place.opens() || place.is_software {
            return None;
        }
        let mut seconds = place.seconds(activity) * small * BYTES_PER_CALL
            / (calls * BYTES_PER_CALL + moved.bytes as f64);
        // The few that wait for reading ahead or writing back would wait as long if they were large.
        let all = scene.counters(place.mount.as_deref(), op);
        if 2.0 * small >= all.ops() as f64 && all.ops() > 0 {
            let beyond_storage = place.seconds(activity) - moved.bytes as f64 / SLOWEST_STORAGE;
            seconds = seconds.min(beyond_storage.max(small * usual_seconds(&all)));
        }
        Some(
            Claim::default()
                .calls(place, &[activity, Seek], small / calls)
                .seconds(place, activity, seconds),
        )
    };
    for case in scene.cases(|it| it.program.clone(), claim) {
        let (spent, work) = (case.work[activity], &case.work);
        let moved = if op == Op::Read { &work.read } else { &work.written };
        if small(moved) < if spent.ns >= 1_000_000_000 { LEAST_SLOW_CALLS } else { LEAST_CALLS } {
            continue;
        }
        let evidence = format!(
            "{} made {} {}s on {}, {} of them of 16 KiB or less{}. The mean was {}, and took {}.",
            case.subject(),
            case.calls(activity),
            op.name(),
            case.object(),
            percent(small(moved) as f64 / spent.calls as f64),
            if moved.forward + moved.backward > moved.sequential {
                " and most at random places"
            } else {
                ""
            },
            bytes(moved.bytes as f64 / spent.calls as f64),
            case.each(activity),
        );
        // Buffers of a few KiB are what libraries have by default.
        let bar = if moved.bytes < 2048 * spent.calls { Bar::Usual } else { Bar::High };
        let is_synced = op == Op::Write
            && spent.ns >= CACHED_NS * spent.calls
            && scene.is_on(case.mount.as_deref(), LOCAL_DISKS);
        let advice =
            case.top.advice(if is_synced { IF_SYNCED } else { advice }, FOR_CHUNKS, FOR_SQLITE);
        scene.tell(case, bar, Finding::new(kind, evidence, advice));
    }
}
