//! The bytes that each rank read and wrote over time, in bins of one width.

use std::{collections::BTreeMap, io};

use super::layout::{Region, signed};
use crate::{
    counts::Class,
    record::{Micros, Record},
    text::time::seconds,
};

/// PyDarshan knows the map by this number, and not by its name.
pub const ID: u64 = 16_592_106_915_301_738_621;
pub const NAME: &str = "heatmap:POSIX";
/// As many as Darshan itself keeps.
const MOST_BINS: u64 = 200;

/// One record's timeline.
pub struct Series {
    resolution_us: Micros,
    stretches: Vec<Stretch>,
}

struct Stretch {
    start_us: Micros,
    end_us: Micros,
    /// Written, then read.
    bytes: [u64; 2],
}

impl Series {
    pub fn of(record: &Record) -> Self {
        let stretches = record.points.iter().map(|point| {
            let bytes = [Class::Write, Class::Read].map(|class| {
                let flows = point.flows.iter().filter(|flow| flow.key.op.class() == Some(class));
                flows.map(|flow| flow.bytes).sum()
            });
            Stretch { start_us: point.start_us, end_us: point.end_us, bytes }
        });
        let stretches = stretches.filter(|it| it.bytes != [0; 2]).collect();
        Self { resolution_us: record.header.resolution_us, stretches }
    }
}

/// None if no byte was moved: PyDarshan cannot draw that.
pub fn region(
    all: &[(u32, Series)],
    start_us: Micros,
    end_us: Micros,
) -> io::Result<Option<Region>> {
    let busy = || all.iter().filter(|(_, series)| !series.stretches.is_empty());
    let Some(resolution_us) = busy().map(|(_, series)| series.resolution_us).max() else {
        return Ok(None);
    };
    // PyDarshan stretches the bins over the job's length, so they must end where it does.
    let length_us = end_us - start_us;
    let count = length_us.unsigned_abs().div_ceil(resolution_us.unsigned_abs()).min(MOST_BINS);
    let ends = (1..=count).map(|it| i128::from(length_us) * i128::from(it) / i128::from(count));
    let ends = Vec::from_iter(ends.map(|it| start_us + it as Micros));

    let mut ranks = BTreeMap::new();
    for (rank, series) in busy() {
        let bins = ranks.entry(*rank).or_insert_with(|| [(); 2].map(|()| vec![0; ends.len()]));
        for stretch in &series.stretches {
            for (bins, bytes) in bins.iter_mut().zip(stretch.bytes) {
                spread(stretch, bytes, &ends, bins);
            }
        }
    }
    let mut region = Region::default();
    for (rank, bins) in ranks {
        region.integers([ID.cast_signed(), rank.into()])?;
        region.floats([seconds(length_us) / count as f64])?;
        // The zeros are the room of two pointers.
        region.integers([signed(count), 0, 0])?;
        region.integers(bins.into_iter().flatten().map(signed))?;
    }
    Ok(Some(region))
}

/// Shares `bytes` among the bins by the time that each has of the stretch, and loses none to rounding.
fn spread(stretch: &Stretch, bytes: u64, ends: &[Micros], bins: &mut [u64]) {
    let length_us = stretch.end_us - stretch.start_us;
    let mut given = 0;
    for at in ends.partition_point(|&end_us| end_us <= stretch.start_us)..ends.len() {
        let passed_us = (ends[at] - stretch.start_us).min(length_us);
        let due = (i128::from(bytes) * i128::from(passed_us) / i128::from(length_us)) as u64;
        bins[at] += due - given;
        given = due;
        if passed_us == length_us {
            break;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_point_is_shared_by_the_bins_that_it_overlaps_and_keeps_every_byte() {
        let mut bins = [0; 5];
        let stretch = Stretch { start_us: 15, end_us: 40, bytes: [0; 2] };
        spread(&stretch, 101, &[10, 20, 30, 40, 50], &mut bins);
        assert_eq!(bins, [0, 20, 40, 41, 0]);
    }
}
