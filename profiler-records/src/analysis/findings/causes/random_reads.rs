//! Small reads that jump about in a file, so that storage cannot read ahead.

use crate::{
    analysis::findings::{
        claim::Claim,
        clues::Clues,
        finding::{Finding, Kind},
        place::Place,
        scene::{Bar, Scene},
    },
    counts::{
        Activity::{Read, Seek},
        Work,
    },
    text::format::{bytes, percent},
};

const LEAST_JUMPS: u64 = 100;
const MOST_BYTES_EACH: f64 = (128 << 10) as f64;
/// A read that takes longer has waited for storage, also where the filesystem does not tell.
const CACHED_SECONDS: f64 = 30e-6;
/// Bytes per second at which they would come in order.
const ORDERLY_RATE: f64 = 500e6;
const ADVICE: &str = "Read in the order of the file and in large pieces: sort the offsets, shuffle blocks and not \
    records, or load the file once into memory.";
const FOR_CHUNKS: &str = "Choose HDF5 or NetCDF chunks that match what is read together, enlarge the chunk cache, \
    or read along the chunks.";
const FOR_SQLITE: &str = "Give SQLite an index that covers the query and a larger cache_size, or copy the database \
    to a local disk first.";

fn jumps(work: &Work) -> u64 {
    work.read.forward + work.read.backward
}

pub fn find(scene: &mut Scene, _: &Clues) {
    let claim = |place: &Place| {
        let (work, reads, seconds) = (&place.work, place.calls(Read), place.seconds(Read));
        let (read, fetched) = (work.read.bytes as f64, work.fetched_bytes as f64);
        let is_random = jumps(work) > work.read.sequential && read <= MOST_BYTES_EACH * reads;
        let waits = fetched >= 0.25 * read || seconds >= CACHED_SECONDS * reads + read * 1e-9;
        (is_random && waits && !place.is_software).then(|| {
            Claim::default().calls(place, &[Read, Seek], 1.0).seconds(
                place,
                Read,
                seconds - read / ORDERLY_RATE,
            )
        })
    };
    let cases = scene.cases(|it| it.program.clone(), claim);
    for case in cases.into_iter().filter(|it| jumps(&it.work) >= LEAST_JUMPS) {
        let work = &case.work;
        let evidence = format!(
            "{} made {} reads of {} each in {}, {} of them at random places. A read took {}.",
            case.subject(),
            case.calls(Read),
            bytes(work.read.bytes as f64 / work[Read].calls.max(1) as f64),
            case.object(),
            percent(jumps(work) as f64 / (jumps(work) + work.read.sequential) as f64),
            case.each(Read),
        );
        let advice = case.top.advice(ADVICE, FOR_CHUNKS, FOR_SQLITE);
        scene.tell(case, Bar::Usual, Finding::new(Kind::RandomReads, evidence, advice));
    }
}
