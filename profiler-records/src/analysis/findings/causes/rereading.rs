//! Data that is read again and again. From storage that costs waiting, and from the cache it costs
//! the CPU time of whatever goes through it.

use std::{collections::HashSet, ops::RangeInclusive};

use crate::{
    analysis::{
        findings::{
            case::shown,
            claim::Claim,
            clues::Clues,
            finding::{Finding, Kind},
            place::Place,
            scene::{Bar, Scene},
        },
        wall::on_cpu_seconds,
    },
    counts::Activity::{Close, Open, Read, Seek, Stat},
    text::format::{bytes, count, percent},
};

/// Of what was fetched, the share that must have come before.
const LEAST_REFETCHED: f64 = 0.25;
const LEAST_REFAULT_BYTES: u64 = 16 << 20;
/// A few passes over a cached file are ordinary.
const LEAST_CACHED_PASSES: f64 = 4.0;
/// A program that is started for each pass only scans its input if it computes, for each byte, under a
/// nanosecond for each pass, up to this many. The more passes, the less likely it is that each does new work.
const SCANNING_PASSES: RangeInclusive<f64> = 8.0..=100.0;
/// The same limits for a program that makes all the passes itself. More is likely its own work, as in epochs of training.
const SEARCHING_NS: f64 = 5.0;
const DECOMPRESSING_NS: f64 = 20.0;
/// What it may take beside that to start.
const SECONDS_PER_PROCESS: f64 = 0.02;
const FROM_STORAGE: &str = "Keep the data in memory or on a local disk, ask for enough memory for it to stay cached, \
    or do all passes over one part before the next.";
const FROM_CACHE: &str = "Read the file once: do all the searches in one pass (grep -f, awk), or load it before \
    the loop and keep the result.";
const FOR_CHUNKS: &str = "HDF5 and NetCDF read a whole chunk for any part of it. Choose chunks that match the reads, \
    enlarge the chunk cache (rdcc_nbytes), or read the array once.";
const FOR_SQLITE: &str =
    "Give SQLite an index, so that a query does not scan the table, or a larger cache_size.";

/// What had to be read: each rank or node may need it all, and what was written anew may be read anew.
fn needed(file: &Place) -> f64 {
    (file.size_bytes as f64 * file.nodes.max(file.ranks).max(1) as f64)
        .max(file.written_bytes as f64)
}

/// Of what was fetched, the share that had come before. Threads that wait for the same pages each count them.
fn refetched(scene: &Scene, file: &Place) -> f64 {
    let (wall, mut fetched) = (scene.facts.wall, file.work.fetched_bytes as f64);
    if fetched <= needed(file) {
        return 0.0;
    }
    // The kernel's own count has them once, but not on every filesystem.
    match scene.facts.total.fetched_bytes.filter(|&it| it >= file.size_bytes / 2) {
        Some(all) => fetched = fetched.min(all as f64),
        None if file.nodes.max(file.ranks) <= 1 => {
            fetched *= wall.pace(Some(Read), &file.window.clone().unwrap_or_else(|| wall.whole()));
        }
        None => {}
    }
    (1.0 - needed(file) / fetched).max(0.0)
}

pub fn find(scene: &mut Scene, _: &Clues) {
    // A file that is replaced by renaming was written under another name.
    let drafts = scene.places.iter().filter(|it| it.is_file() && it.calls(Read) == 0.0);
    let drafts = HashSet::<_>::from_iter(drafts.map(|it| it.written_bytes));
    let is_judged = |it: &Place| {
        it.size_bytes > 0 && !it.is_incidental() && !drafts.contains(&it.work.read.bytes)
    };
    for case in scene.cases(|it| it.program.clone(), |it| is_judged(it).then(|| claim(scene, it))?)
    {
        let (top, is_refetched) = (&case.top, refetched(scene, &case.top) >= LEAST_REFETCHED);
        let evidence = format!(
            "{} read {} of {}, which holds {}: {} times over{}{}.",
            case.subject(),
            bytes(top.work.read.bytes as f64),
            shown(&top.path),
            bytes(top.size_bytes as f64),
            count((top.work.read.bytes as f64 / top.size_bytes as f64 * 10.0).round() / 10.0),
            if is_refetched {
                format!(", {} of it from storage", bytes(top.work.fetched_bytes as f64))
            } else {
                String::new()
            },
            case.others(),
        );
        let (title, advice) = match is_refetched {
            true => ("Rereading from storage", FROM_STORAGE),
            false => ("Rereading a cached file", FROM_CACHE),
        };
        let advice = top.advice(advice, FOR_CHUNKS, FOR_SQLITE);
        let is_plain = top.work.read.bytes as f64 >= 20.0 * needed(top);
        let bar = if is_plain {
            Bar::Low
        } else if is_refetched {
            Bar::Usual
        } else {
            Bar::High
        };
        scene.tell(case, bar, Finding::new(Kind::Rereading, evidence, advice).titled(title));
    }
    find_evicted(scene);
}

fn claim(scene: &Scene, file: &Place) -> Option<Claim> {
    let (work, read) = (&file.work, file.work.read.bytes as f64);
    let (passes, refetched) = (read / needed(file), refetched(scene, file));
    if passes < LEAST_CACHED_PASSES && refetched < LEAST_REFETCHED {
        return None;
    }
    let (vain, seconds) = (1.0 - 1.0 / passes, file.seconds(Read));
    let cached = match work.fetched_bytes {
        0 => seconds,
        fetched => on_cpu_seconds(0, work.read.bytes.saturating_sub(fetched), 0).min(seconds),
    };
    let saved = vain * cached + refetched * (seconds - cached);

    let cpu = scene.computing_on(file);
    let processes = scene.program_of(file).and_then(|it| it.own.processes).unwrap_or(0) as f64;
    let per_byte = match (file.is_chunked(), 2.0 * processes >= passes) {
        (true, _) => DECOMPRESSING_NS,
        (false, true) => passes.min(*SCANNING_PASSES.end()),
        (false, false) => SEARCHING_NS,
    };
    let scans = passes >= *SCANNING_PASSES.start()
        && cpu <= read * per_byte * 1e-9 + processes.min(file.opens()) * SECONDS_PER_PROCESS;
    let claim = Claim::default().calls(file, &[Read, Open, Close, Stat, Seek], vain);
    Some(claim.seconds(file, Read, saved).computing(if scans { vain * cpu } else { 0.0 }))
}

/// A cgroup counts the pages that were wanted again after they had been evicted. That also tells of unlisted files.
fn find_evicted(scene: &mut Scene) {
    if scene.found.iter().any(|it| it.kind == Kind::Rereading && it.advice == FROM_STORAGE) {
        return;
    }
    let unlisted = |it: &Place| !it.is_file() && it.work.fetched_bytes > 0;
    let fetched =
        scene.places.iter().filter(|it| unlisted(it)).map(|it| it.work.fetched_bytes).sum::<u64>();
    let again = scene.facts.total.refault_bytes.min(fetched);
    let share = again as f64 / fetched as f64;
    if again >= LEAST_REFAULT_BYTES && share >= LEAST_REFETCHED {
        let case =
            scene.one_case(|it| unlisted(it).then(|| Claim::default().time(it, &[Read], share)));
        let evidence = format!(
            "{} fetched {} again that had been evicted from the page cache, {} of what it read from {}.",
            case.subject(),
            bytes(again as f64),
            percent(share),
            case.object(),
        );
        scene.tell(
            case,
            Bar::Usual,
            Finding::new(Kind::Rereading, evidence, FROM_STORAGE).titled("Rereading from storage"),
        );
    }
}
