//! What is wrong with a profile's I/O, where, what it costs and what to do. docs/findings.md has the rules.
//!
//! The calls are divided into places. Each cause in turn claims the time that its remedy would save
//! in some of them, and what it explains is gone for the causes after it.

mod case;
mod causes;
mod claim;
mod clues;
mod content;
mod finding;
mod place;
mod scene;
mod survey;
#[cfg(test)]
mod tests;

use self::scene::Scene;
pub use self::{
    clues::Clues,
    finding::{Finding, Kind},
    scene::Facts,
};
use super::rows::{Folder, Merged};

/// The costliest first. `folders` are as the records have them, before a report groups them.
pub fn find(facts: Facts, folders: &[Merged<Folder>], clues: &Clues) -> Vec<Finding> {
    let mut scene = Scene::new(facts, survey::places(facts, folders));
    causes::ALL.iter().for_each(|find| find(&mut scene, clues));
    scene.finish()
}
