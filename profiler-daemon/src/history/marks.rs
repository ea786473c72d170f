//! Phases: their names, their limits, and the marks that come too early or are not heard.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use profiler_records::{names::OVERFLOW, record::Lack};

use super::{
    answers::Error,
    caller::Whereabouts,
    live::{Live, MOST_TOTALS},
};
use crate::uptime::Uptime;

const MOST_NAME_BYTES: usize = 256;
/// In one record.
const MOST_PHASES: usize = 8192;
const MOST_MARKS: usize = 65_536;

const MOST_HELD_PER_USER: usize = 256;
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
pub fn is_present(live: &Live, name: &str) -> bool {
    live.record.phases[live.phase() as usize] == name
}

pub fn mark(live: &mut Live, name: &str) -> Result<(), Error> {
    let record = &live.record;
    let is_new = !record.phases.iter().any(|it| it == name);
    let limit = if record.marks.len() >= MOST_MARKS {
        format!("a record can have {MOST_MARKS} marks")
    } else if is_new && record.phases.len() > MOST_PHASES {
        format!("a record can have {MOST_PHASES} phases; use a name again, rather than number them")
    } else if is_new && record.totals.len() >= MOST_TOTALS {
        format!("a record can have {MOST_TOTALS} totals; use a name again, rather than number them")
    } else {
        live.mark(name);
        return Ok(());
    };
    refuse(live, live.end());
    Err(Error::Limit(limit))
}

/// A phase should have begun at this moment. Its calls must not pass for those of the one before.
pub fn refuse(live: &mut Live, since: Uptime) {
    live.lose(Lack::Phases, since);
    if !is_present(live, OVERFLOW) {
        live.mark(OVERFLOW);
    }
}

#[derive(Clone)]
pub struct Wish {
    pub place: Whereabouts,
    pub name: String,
    pub time: Uptime,
}

/// The oldest first. One user cannot push out another's.
#[derive(Default)]
struct Wishes(VecDeque<Wish>);

impl Wishes {
    fn of_user(&self, uid: u32) -> Vec<usize> {
        (0..self.0.len()).filter(|&at| self.0[at].place.process.uid == uid).collect()
    }
}

/// The last mark from each place that has no record yet. One that begins there begins in that phase.
#[derive(Default)]
pub struct Early(Wishes);

impl Early {
    pub fn hold(&mut self, wish: Wish) {
        let stays =
            |it: &Wish| !it.place.is_beside(&wish.place) && wish.time - it.time < EARLY_PATIENCE;
        self.0.0.retain(stays);
        let own = self.0.of_user(wish.place.process.uid);
        if own.len() >= MOST_HELD_PER_USER {
            self.0.0.remove(own[0]);
        }
        self.0.0.push_back(wish);
    }

    pub fn take(&mut self, fits: impl Fn(&Whereabouts) -> bool) -> Option<String> {
        let name = self.0.0.iter().rev().find(|wish| fits(&wish.place))?.name.clone();
        self.0.0.retain(|wish| !fits(&wish.place));
        Some(name)
    }
}

/// The marks that never reached the recorder: they were too many, or it took too long.
#[derive(Clone, Default)]
pub struct Unheard(Arc<Mutex<Wishes>>);

impl Unheard {
    fn lock(&self) -> MutexGuard<'_, Wishes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, wish: Wish) {
        let mut all = self.lock();
        if all.of_user(wish.place.process.uid).len() < MOST_HELD_PER_USER {
            all.0.push_back(wish);
        }
    }

    pub fn take(&self) -> VecDeque<Wish> {
        std::mem::take(&mut self.lock().0)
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
