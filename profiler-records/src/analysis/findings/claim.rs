//! What following some advice would save in one place.

use super::place::Place;
use crate::counts::Activity;

/// What a program spends around a call, which the call's own time leaves out: entering the kernel,
/// and the library or interpreter above it.
const SECONDS_AROUND_A_CALL: f64 = 1e-6;

/// In seconds of threads.
#[derive(Clone, Default)]
pub struct Claim {
    /// Of each activity that it explains.
    pub io: [Option<f64>; Activity::COUNT],
    /// Of the place's program, outside the calls.
    pub cpu: f64,
    /// Whether the time that it does not claim of those activities may have another cause.
    pub leaves_the_rest: bool,
}

impl Claim {
    pub fn partial() -> Self {
        Self { leaves_the_rest: true, ..Self::default() }
    }

    /// This share of the calls of some activities would not be made.
    pub fn calls(mut self, place: &Place, activities: &[Activity], share: f64) -> Self {
        for &activity in activities {
            self.cpu += share * place.calls(activity) * SECONDS_AROUND_A_CALL;
        }
        self.time(place, activities, share)
    }

    /// The calls would still be made, but this share of their time would not hold the job up.
    pub fn time(mut self, place: &Place, activities: &[Activity], share: f64) -> Self {
        for &activity in activities {
            self.io[activity as usize] = Some(share.clamp(0.0, 1.0) * place.seconds(activity));
        }
        self
    }

    /// In place of what it had for that activity.
    pub fn seconds(self, place: &Place, activity: Activity, seconds: f64) -> Self {
        self.time(place, &[activity], seconds / place.seconds(activity).max(f64::MIN_POSITIVE))
    }

    /// At least so much CPU time would be saved.
    pub fn computing(self, seconds: f64) -> Self {
        Self { cpu: self.cpu.max(seconds), ..self }
    }

    pub fn activities(&self) -> impl Iterator<Item = (Activity, f64)> {
        Activity::ALL.into_iter().filter_map(|it| Some((it, self.io[it as usize]?)))
    }
}
