//! A file that is written several times over.

use crate::{
    analysis::findings::{
        case::shown,
        claim::Claim,
        clues::Clues,
        finding::{Finding, Kind},
        place::Place,
        scene::{Bar, Scene},
    },
    counts::Activity::{Close, Metadata, Open, Read, Seek, Stat, Sync, Write},
    text::format::bytes,
};

const LEAST_PASSES: f64 = 3.0;
/// CPU seconds for each byte that is read back and written again: to decompress and compress a
/// chunk, and to parse and print anything else. What a program takes beyond that is its own work.
const MOST_FOR_CHUNKS: f64 = 300e-9;
const MOST_FOR_OTHERS: f64 = 60e-9;
const FOR_CHUNKS: &str = "Each partial write makes HDF5 or NetCDF read, recompress and rewrite whole chunks. Choose chunks \
    that match the writes (one time step each), enlarge the chunk cache (rdcc_nbytes), or write whole chunks.";
const ADVICE: &str = "Append what is new, or keep the data in memory and write it once. \
    If it is HDF5 or NetCDF, choose chunks that match the writes.";

fn passes(scene: &Scene, place: &Place) -> f64 {
    let copies = if scene.is_local(place) { place.nodes.max(1) } else { 1 };
    place.work.written.bytes as f64 / (place.size_bytes as f64 * copies as f64)
}

fn is_read_back(place: &Place) -> bool {
    place.work.read.bytes >= place.work.written.bytes / 2
}

pub fn find(scene: &mut Scene, clues: &Clues) {
    let has_checkpoints = clues.writes.rhythm().is_some();
    let claim = |place: &Place| {
        // A checkpoint rightly replaces the one before, and a database's journal is made for each commit.
        let is_meant = has_checkpoints && !is_read_back(place) || place.is_database;
        if place.size_bytes == 0 || passes(scene, place) < LEAST_PASSES || is_meant {
            return None;
        }
        let (vain, written) = (1.0 - 1.0 / passes(scene, place), place.work.written.bytes as f64);
        let most = match (place.is_chunked(), is_read_back(place)) {
            (true, _) => MOST_FOR_CHUNKS,
            (false, true) => MOST_FOR_OTHERS,
            (false, false) => 0.0,
        };
        let cpu = scene.computing_on(place).min(written * most);
        let claim =
            Claim::default().calls(place, &[Write, Sync, Seek, Open, Close, Stat, Metadata], vain);
        let read_back = (written / place.work.read.bytes.max(1) as f64).min(1.0);
        Some(claim.calls(place, &[Read], vain * read_back).computing(vain * cpu))
    };
    for case in scene.cases(|it| it.program.clone(), claim) {
        let top = &case.top;
        let evidence = format!(
            "{} wrote {} to {} and read {} of it, though it holds only {}{}.",
            case.subject(),
            bytes(top.work.written.bytes as f64),
            shown(&top.path),
            bytes(top.work.read.bytes as f64),
            bytes(top.size_bytes as f64),
            case.others(),
        );
        let bar = if is_read_back(top) { Bar::Usual } else { Bar::High };
        let advice = if top.is_chunked() { FOR_CHUNKS } else { ADVICE };
        scene.tell(case, bar, Finding::new(Kind::Rewriting, evidence, advice));
    }
}
