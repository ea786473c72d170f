//! Makes a record's load from its samples.

use std::{collections::BTreeMap, ops::Range};

use super::{
    demand::{Demand, Need},
    hour::{Beat, Hour, LONGEST_BEAT_US, MOST_FOLDER_BYTES, MOST_FOLDERS, hour_of},
};
use crate::{
    counts::{Activity, Work},
    record::{
        path::{parent, upwards},
        time::Micros,
    },
};

const SECOND: Micros = 1_000_000;
/// Up to each age of a record, the longest that a beat is.
const STEPS: [(Micros, Micros); 3] =
    [(600 * SECOND, 2 * SECOND), (3600 * SECOND, 10 * SECOND), (Micros::MAX, 60 * SECOND)];
/// With more folders in one beat, they count for their parents.
const MOST_VOTES: usize = 64;
/// A folder stands for a beat if it has this share of the load, with all below it.
const MAJORITY: f64 = 0.6;

/// By the place of each mount in the record.
#[derive(Default)]
pub struct Writer(BTreeMap<u32, Track>);

#[derive(Default)]
struct Track {
    /// These two are of the sample at hand.
    next: Beat,
    overwritten_bytes: u64,
    /// The last beat, and where it begins in its hour's bytes.
    open: Option<(Beat, usize)>,
    /// The middle of its last sample, which decides what step that is in.
    middle_us: Micros,
    votes: BTreeMap<String, f64>,
    new_votes: BTreeMap<String, f64>,
}

impl Writer {
    /// Adds calls of the sample at hand.
    pub fn add(&mut self, mount: u32, demand: &Demand) {
        self.0.entry(mount).or_default().next.add(demand);
    }

    /// Some of those were on one file, of this size if that is known, or in one folder.
    pub fn locate(
        &mut self,
        mount: u32,
        folder: Option<&str>,
        work: &Work,
        size: u64,
        wait_ns: u32,
    ) {
        let Some(track) = self.0.get_mut(&mount) else { return };
        let waits = |of: Activity| match work[of] {
            it if it.ns / it.calls.max(1) >= u64::from(wait_ns) => it.calls as f64,
            _ => 0.0,
        };
        // Storage gets a file's pages once for each sync, and for each close that writes them back.
        let versions = 1 + work[Activity::Sync].calls + waits(Activity::Close) as u64;
        let most = if size > 0 { size.saturating_mul(versions) } else { u64::MAX };
        let written = work.written.bytes.min(most);
        track.overwritten_bytes += work.written.bytes - written;

        let metadata = waits(Activity::Open) + waits(Activity::Stat);
        let weight = Need::Read.weigh((work.fetched_bytes + written) as f64, 0.0)
            + Need::Fsync.weigh(waits(Activity::Sync), 0.0)
            + Need::Change.weigh(metadata + work[Activity::Metadata].calls as f64, 0.0);
        if let Some(folder) = folder.filter(|_| weight > 0.0) {
            vote(&mut track.new_votes, folder, weight);
        }
    }

    pub fn forget_folders(&mut self) {
        for track in self.0.values_mut() {
            (track.votes, track.new_votes) = Default::default();
        }
    }

    /// The sample at hand was of this time, in a record that began at `start_us`.
    pub fn close(&mut self, hours: &mut Vec<Hour>, time: Range<Micros>, start_us: Micros) {
        let middle_us = time.start.midpoint(time.end);
        let step_us = STEPS.iter().find(|it| middle_us - start_us < it.0).map_or(SECOND, |it| it.1);
        self.0.retain(|&mount, track| {
            let step_start_us = middle_us - middle_us.rem_euclid(step_us);
            if track.open.take_if(|_| track.middle_us < step_start_us).is_some() {
                track.votes.clear();
            }
            let overwritten = std::mem::take(&mut track.overwritten_bytes);
            for it in track.next.demands.iter_mut().filter(|it| it.is_deferred()) {
                it.stored = it.stored.saturating_sub(overwritten);
            }
            track.next.demands.retain(|it| !it.is_idle());
            if !track.next.demands.is_empty() {
                track.middle_us = middle_us;
                track.write(hours, mount, time.clone());
            }
            track.new_votes.clear();
            track.open.is_some()
        });
    }

    /// About the memory that it takes, in bytes.
    pub fn weight(&self) -> usize {
        self.0.values().map(|it| 1000 + 400 * it.votes.len()).sum()
    }
}

impl Track {
    fn write(&mut self, hours: &mut Vec<Hour>, mount: u32, time: Range<Micros>) {
        let start_us = hour_of(self.middle_us);
        let at = hours.binary_search_by_key(&(start_us, mount), |it| (it.start_us, it.mount));
        let at = at.unwrap_or_else(|at| {
            hours.insert(at, Hour { mount, start_us, ..Hour::default() });
            self.open = None;
            at
        });
        let hour = &mut hours[at];
        let (beat, offset) = self.open.get_or_insert_with(|| {
            let start_us = time.start.max(start_us - 3600 * SECOND);
            (Beat { time: start_us..time.end, ..Beat::default() }, hour.beats.len())
        });
        beat.time.end = time.end.min(beat.time.start + LONGEST_BEAT_US);
        self.next.demands.drain(..).for_each(|it| beat.add(&it));
        self.new_votes.iter().for_each(|(folder, weight)| vote(&mut self.votes, folder, *weight));
        beat.folder = leader(&self.votes).and_then(|it| place(&mut hour.folders, it));
        hour.beats.truncate(*offset);
        hour.push(beat);
    }
}

fn vote(votes: &mut BTreeMap<String, f64>, folder: &str, weight: f64) {
    let Some(folder) = upwards(folder).find(|it| it.len() <= MOST_FOLDER_BYTES) else { return };
    match votes.get_mut(folder) {
        Some(sum) => *sum += weight,
        None => _ = votes.insert(folder.into(), weight),
    }
    if votes.len() > MOST_VOTES {
        let mut all = Vec::from_iter(std::mem::take(votes));
        all.sort_by(|a, b| b.1.total_cmp(&a.1));
        for (at, (folder, weight)) in all.into_iter().enumerate() {
            let folder = if at < MOST_VOTES / 8 { &folder } else { parent(&folder) };
            if votes.len() < MOST_VOTES / 2 || votes.contains_key(folder) {
                *votes.entry(folder.into()).or_default() += weight;
            }
        }
    }
}

/// The deepest folder that has most of the weight.
fn leader(votes: &BTreeMap<String, f64>) -> Option<&str> {
    let (top, _) = votes.iter().max_by(|a, b| a.1.total_cmp(b.1))?;
    let below = |folder: &str| -> f64 {
        votes.iter().filter(|it| upwards(it.0).any(|it| it == folder)).map(|it| it.1).sum()
    };
    let all = votes.values().sum::<f64>();
    upwards(top).find(|it| below(it) >= MAJORITY * all).or(Some(top))
}

/// In a full list, a folder above it must do.
fn place(folders: &mut Vec<String>, folder: &str) -> Option<u8> {
    if folders.len() < MOST_FOLDERS && !folders.iter().any(|it| it == folder) {
        folders.push(folder.into());
    }
    upwards(folder).find_map(|above| folders.iter().position(|it| it == above)).map(|at| at as u8)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        counts::{Op, Spent},
        record::{
            load::{Counted, USUAL_WAIT_NS},
            testing::{START, calls},
        },
    };

    fn write(writer: &mut Writer, folder: &str, bytes: u64, size: u64) {
        let counted = Counted::from(&calls(Op::Write, 1, bytes, 1000));
        writer.add(0, &Demand::of(Op::Write, &counted, USUAL_WAIT_NS).unwrap());
        let mut work = Work::default();
        (work[Activity::Write], work.written.bytes) = (Spent { calls: 1, ns: 1000 }, bytes);
        writer.locate(0, Some(folder), &work, size, USUAL_WAIT_NS);
    }

    #[test]
    fn a_job_of_three_weeks_keeps_every_minute_apart() {
        let (mut writer, mut hours) = (Writer::default(), Vec::new());
        for tenth in 0..21 * 8640 {
            write(&mut writer, "/a", 7, 0);
            // As after the clock has been stepped.
            let time = [tenth, tenth + 1].map(|it| START + it * 10 * SECOND + 4 * SECOND);
            writer.close(&mut hours, time[0]..time[1], START);
        }
        let beats = Vec::from_iter(hours.iter().flat_map(Hour::beats));
        assert!(beats.iter().all(|it| it.time.end - it.time.start <= 60 * SECOND));
        assert_eq!(beats.iter().map(|it| it.demands[0].stored).sum::<u64>(), 7 * 21 * 8640);
        assert_eq!(hours[1..].iter().flat_map(Hour::beats).count(), (21 * 24 - 1) * 60);
        assert!(hours.iter().map(Hour::bytes).sum::<usize>() < 600 << 10);
    }

    #[test]
    fn rewriting_a_cached_file_is_the_load_of_writing_it_once_and_names_no_folder() {
        let (mut writer, mut hours) = (Writer::default(), Vec::new());
        write(&mut writer, "/a/cached", 1 << 30, 4096);
        (0..200).for_each(|at| write(&mut writer, &format!("/a/out/{at}"), 1000, 1000));
        writer.close(&mut hours, START..START + SECOND, START);
        let beat = hours[0].beats().next().unwrap();
        assert_eq!((beat.demands[0].stored, hours[0].folder(&beat)), (204_096, Some("/a/out")));
    }
}
