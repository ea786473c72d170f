//! Putting records of several nodes on one clock.

use crate::record::{Micros, Record};

/// How far a clock is ahead that read `theirs` between our two readings. One that could be right is taken to be.
pub fn offset(asked: Micros, theirs: Micros, answered: Micros) -> Micros {
    if (asked..=answered).contains(&theirs) {
        0
    } else {
        theirs.saturating_sub(asked.midpoint(answered))
    }
}

/// Takes `offset_us` off every time, for a node whose clock is that far ahead.
pub fn correct(record: &mut Record, offset_us: Micros) {
    let Record { header, marks, gaps, losses, points, rows, load, setbacks, .. } = record;
    ([&mut header.start_us, &mut header.end_us].into_iter())
        .chain(marks.iter_mut().map(|mark| &mut mark.time_us))
        .chain(losses.iter_mut().map(|loss| &mut loss.since_us))
        .chain(gaps.iter_mut().flat_map(|gap| [&mut gap.start_us, &mut gap.end_us]))
        .chain(points.iter_mut().flat_map(|it| [&mut it.start_us, &mut it.end_us]))
        .chain(rows.files.iter_mut().flat_map(|it| it.first_us.iter_mut().chain(&mut it.last_us)))
        .chain(rows.ranks.iter_mut().filter_map(|it| Some(&mut it.over_time.as_mut()?.start_us)))
        .chain(load.iter_mut().map(|hour| &mut hour.start_us))
        .chain(setbacks.iter_mut().flat_map(|it| [&mut it.start_us, &mut it.end_us]))
        .for_each(|time| *time = time.saturating_sub(offset_us));
    header.clock_offset_us = header.clock_offset_us.saturating_add(offset_us);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        counts::Op,
        record::testing::{SECOND, START},
    };

    #[test]
    fn a_files_and_a_ranks_times_move_with_the_records() {
        let mut record = Record::of_job("1", "a");
        record.use_file("/a", ("sh", Some(0)), &[(Op::Read, 1, 1, 1)]);
        correct(&mut record, SECOND);
        let file = &record.rows.files[0];
        assert_eq!([file.first_us, file.last_us], [Some(START - SECOND), Some(START)]);
        assert_eq!(record.rows.ranks[0].over_time.as_ref().unwrap().end_us(), START);
    }

    #[test]
    fn only_a_clock_that_cannot_be_right_is_corrected() {
        assert_eq!(
            [1002, 1009, 5005, -995].map(|theirs| offset(1000, theirs, 1010)),
            [0, 0, 4000, -2000]
        );
    }
}
