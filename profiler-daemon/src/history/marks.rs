//! Phases: their names, their limits, and the marks that come before a job's first I/O.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::{Error, gauges::Whereabouts, live::Live};

const MOST_NAME_BYTES: usize = 256;
/// In one record.
const MOST_PHASES: usize = 1024;
const MOST_MARKS: usize = 65_536;
/// Each phase has totals of its own. This many of one user's running records take some 40 MiB.
const MOST_TOTALS_PER_USER: usize = 65_536;

const MOST_EARLY_PER_USER: usize = 256;
const EARLY_PATIENCE: Duration = Duration::from_secs(3600);

/// The name as it is recorded, without empty levels.
pub fn phase_name(name: &str) -> Result<String, &'static str> {
    let levels: Vec<_> = name.split('/').filter(|level| !level.is_empty()).collect();
    match levels.join("/") {
        name if name.is_empty() => Err("a phase needs a name"),
        name if name.len() > MOST_NAME_BYTES => Err("a phase's name can have at most 256 bytes"),
        name => Ok(name),
    }
}

/// Marking the present phase again changes nothing, so every rank of a job may do it.
pub fn mark(live: &mut Live, name: &str, owners_totals: usize) -> Result<(), Error> {
    let record = &live.record;
    let limit = if record.phases[live.phase() as usize] == name {
        return Ok(());
    } else if record.marks.len() >= MOST_MARKS {
        format!("a record can have {MOST_MARKS} marks")
    } else if record.phases.len() > MOST_PHASES && !record.phases.iter().any(|it| it == name) {
        format!("a record can have {MOST_PHASES} phases; use a name again, rather than number them")
    } else if owners_totals >= MOST_TOTALS_PER_USER {
        format!("a user's running records can have {MOST_TOTALS_PER_USER} totals, over all phases")
    } else {
        live.mark(name);
        return Ok(());
    };
    Err(Error::Limit(limit))
}

/// The last mark from each place that has no record yet. One that begins there begins in that phase.
#[derive(Default)]
pub struct Early(VecDeque<(Whereabouts, String, Instant)>);

impl Early {
    pub fn hold(&mut self, place: Whereabouts, name: String, now: Instant) {
        self.0.retain(|(other, _, when)| *other != place && now - *when < EARLY_PATIENCE);
        let own: Vec<_> = (0..self.0.len()).filter(|&at| self.0[at].0.uid == place.uid).collect();
        if own.len() >= MOST_EARLY_PER_USER {
            self.0.remove(own[0]);
        }
        self.0.push_back((place, name, now));
    }

    pub fn take(&mut self, fits: impl Fn(&Whereabouts) -> bool) -> Option<String> {
        let name = self.0.iter().rev().find(|(place, ..)| fits(place))?.1.clone();
        self.0.retain(|(place, ..)| !fits(place));
        Some(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_no_empty_level_and_a_bounded_size() {
        assert_eq!(phase_name("/solve//step 1/").as_deref(), Ok("solve/step 1"));
        assert!(phase_name(&"é".repeat(128)).is_ok());
        for name in ["", "//", &"x".repeat(257)] {
            assert!(phase_name(name).is_err(), "{name}");
        }
    }
}
