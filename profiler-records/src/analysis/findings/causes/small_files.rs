//! Data that is kept in many small files, each of which costs a lookup, an open and a seek.

use std::collections::HashMap;

use crate::{
    analysis::findings::{
        claim::Claim,
        clues::Clues,
        finding::{Finding, Kind},
        place::Place,
        scene::{Bar, Scene},
    },
    counts::Activity::{Close, Descriptor, Fault, Lock, Metadata, Open, Read, Seek, Stat, Write},
    record::path::parent,
    text::format::{bytes, count, duration},
};

const LEAST_FILES: u64 = 200;
const MOST_BYTES_EACH: f64 = (1 << 20) as f64;
/// Getting to a file's data takes about as long as moving this much.
const BYTES_PER_VISIT: f64 = (256 << 10) as f64;
const FOR_READING: &str = "Pack the data set into an archive or a few large shards (tar or WebDataset, HDF5, \
    SquashFS), and read those in order.";
const FOR_WRITING: &str = "Write one archive or a few large shards (tar, HDF5, SQLite) instead. Leave an archive \
    packed, or unpack it on a local disk.";

fn is_written(place: &Place) -> bool {
    place.work.written.bytes > place.work.read.bytes
}

pub fn find(scene: &mut Scene, _: &Clues) {
    let each = |it: &Place| it.work.bytes() as f64 / it.opens().max(it.files as f64);
    let is_small = |it: &Place| {
        it.files > 0 && it.work.bytes() > 0 && each(it) <= MOST_BYTES_EACH && !it.is_software
    };
    // Listing and creating count for the folder, also if all its files have rows of their own.
    let files = scene.places.iter().filter(|it| it.is_file() && is_small(it));
    let homes = HashMap::<_, _>::from_iter(files.map(|it| (parent(&it.path), is_written(it))));
    let home = |it: &Place| homes.get(&*it.path).copied().filter(|_| it.work.bytes() == 0);
    let claim = |place: &Place| {
        // A small file that is used in very many calls has another trouble.
        let is_plain =
            place.work.transfers() as f64 <= 300.0 * place.opens().max(place.files as f64);
        (is_small(place) && is_plain || home(place).is_some()).then(|| {
            let bytes = if place.files > 0 { each(place) } else { 0.0 };
            let around = [Open, Close, Stat, Seek, Metadata, Descriptor, Lock];
            let share = BYTES_PER_VISIT / (BYTES_PER_VISIT + bytes);
            Claim::default().calls(place, &around, 1.0).calls(place, &[Read, Write, Fault], share)
        })
    };
    let cases = scene.cases(|it| home(it).unwrap_or_else(|| is_written(it)), claim);
    for case in cases.into_iter().filter(|it| it.files >= LEAST_FILES) {
        let work = &case.work;
        let (verb, advice) = if work.written.bytes > work.read.bytes {
            ("wrote", FOR_WRITING)
        } else {
            ("read", FOR_READING)
        };
        let opens = work[Open].calls.saturating_sub(work.failed_lookups).max(case.files) as f64;
        let evidence = format!(
            "{} {verb} {} files in {}, opening them {} times for {} each. That took {} for each.",
            case.subject(),
            count(case.files as f64),
            case.name(),
            count(opens),
            bytes(work.bytes() as f64 / opens),
            duration(work.ns() as f64 / 1e9 / opens),
        );
        scene.tell(case, Bar::High, Finding::new(Kind::ManySmallFiles, evidence, advice));
    }
}
