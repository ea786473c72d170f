//! The load of one record on one mount in one hour. Its beats stay packed, since a long job has many.

use std::{iter, ops::Range};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use super::demand::{Demand, Need};
use crate::record::time::Micros;

pub const HOUR_US: Micros = 3_600_000_000;
pub(super) const MOST_FOLDERS: usize = 16;
pub(super) const MOST_FOLDER_BYTES: usize = 300;
/// Only a node that was suspended, or a point of an earlier format, makes one of over an hour.
pub(super) const LONGEST_BEAT_US: Micros = 24 * HOUR_US;
/// Far more than one beat for each second.
const MOST_PACKED_BYTES: usize = 1 << 20;

/// The beginning of the hour in which a time lies.
pub fn hour_of(time_us: Micros) -> Micros {
    time_us - time_us.rem_euclid(HOUR_US)
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hour {
    /// Its place in the record's mounts.
    pub mount: u32,
    /// A whole hour, until the record's clock is corrected.
    pub start_us: Micros,
    /// Those that its beats name.
    pub folders: Vec<String>,
    #[serde(serialize_with = "to_text", deserialize_with = "from_text")]
    pub beats: Vec<u8>,
}

/// From the first to the last sample with any load, within one step of the clock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Beat {
    pub time: Range<Micros>,
    /// The one that had most of its load, by its place in the hour's.
    pub folder: Option<u8>,
    /// One at most for each need.
    pub demands: Vec<Demand>,
}

impl Beat {
    pub fn demand(&self, need: Need) -> Option<&Demand> {
        self.demands.iter().find(|it| it.need == need)
    }

    pub fn middle_us(&self) -> Micros {
        self.time.start.midpoint(self.time.end)
    }

    pub(super) fn add(&mut self, more: &Demand) {
        match self.demands.iter_mut().find(|it| it.need == more.need) {
            Some(own) => own.add(more),
            None => self.demands.push(*more),
        }
    }
}

/// Its start in the hour and its length, both in milliseconds, and the rest.
type Packed<Demands> = (i32, u32, Option<u8>, Demands);

impl Hour {
    pub fn beats(&self) -> impl Iterator<Item = Beat> {
        self.unpack().map_while(Result::ok)
    }

    fn unpack(&self) -> impl Iterator<Item = postcard::Result<Beat>> {
        let mut rest = &self.beats[..];
        iter::from_fn(move || {
            let taken = std::mem::take(&mut rest);
            let next =
                (!taken.is_empty()).then(|| postcard::take_from_bytes::<Packed<_>>(taken))?;
            Some(next.map(|((start_ms, length_ms, folder, demands), left)| {
                rest = left;
                let start_us = self.start_us + Micros::from(start_ms) * 1000;
                let end_us = start_us + Micros::from(length_ms.max(1)) * 1000;
                Beat { time: start_us..end_us, folder, demands }
            }))
        })
    }

    pub fn push(&mut self, Beat { time, folder, demands }: &Beat) {
        let [start_ms, end_ms] = [time.start, time.end].map(|it| (it - self.start_us) / 1000);
        let packed: Packed<_> = (start_ms as i32, (end_ms - start_ms) as u32, *folder, demands);
        let more = postcard::to_extend(&packed, std::mem::take(&mut self.beats));
        self.beats = more.expect("a vector takes any numbers");
    }

    pub fn folder(&self, beat: &Beat) -> Option<&str> {
        self.folders.get(usize::from(beat.folder?)).map(String::as_str).filter(|it| !it.is_empty())
    }

    /// They keep their places, by which the beats know them.
    pub fn forget_folders(&mut self) {
        self.folders.iter_mut().for_each(String::clear);
    }

    /// The whole hour that it is of, also after its clock has been corrected.
    pub fn nominal_us(&self) -> Micros {
        hour_of(self.start_us + HOUR_US / 2)
    }

    /// About the room that it takes.
    pub fn bytes(&self) -> usize {
        self.folders.iter().map(|it| it.len() + 4).sum::<usize>() + self.beats.len() + 40
    }

    pub(in crate::record) fn is_possible(&self) -> bool {
        let is_near = |beat: Beat| {
            (beat.time.start - self.start_us).abs() <= HOUR_US
                && beat.time.end - beat.time.start <= LONGEST_BEAT_US + 1000
                && beat.demands.len() <= Need::ALL.len()
        };
        self.beats.len() <= MOST_PACKED_BYTES
            && self.folders.len() <= MOST_FOLDERS
            && self.folders.iter().all(|it| it.len() <= MOST_FOLDER_BYTES)
            && self.unpack().all(|beat| beat.is_ok_and(is_near))
    }
}

fn to_text<S: Serializer>(bytes: &[u8], out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&BASE64_STANDARD.encode(bytes))
}

fn from_text<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
    BASE64_STANDARD.decode(String::deserialize(from)?).map_err(D::Error::custom)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_beat_is_packed_as_the_manual_says() {
        let [calls, bytes, waits, wait_us, stored, pending_us] = [1, 2, 3, 300, 5, 6];
        let demand = Demand { need: Need::Fsync, calls, bytes, waits, wait_us, stored, pending_us };
        let beat = Beat { time: 4000..6000, folder: Some(7), demands: vec![demand] };
        let mut hour = Hour::default();
        hour.push(&beat);
        assert_eq!(hour.beats, [8, 2, 1, 7, 1, 2, 1, 2, 3, 0xac, 2, 5, 6]);
        assert_eq!(Vec::from_iter(hour.beats()), [beat]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_bytes_are_refused_or_are_beats(beats in prop::collection::vec(prop_oneof![0..3_u8, any::<u8>()], 0..24)) {
            let hour = Hour { beats, ..Hour::default() };
            if hour.is_possible() {
                let mut again = Hour::default();
                hour.beats().for_each(|it| again.push(&it));
                prop_assert!(again.beats().eq(hour.beats()));
                prop_assert_eq!(again.beats.is_empty(), hour.beats.is_empty());
            }
        }
    }
}
