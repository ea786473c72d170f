//! Slow spells, staged for real. docs/blame.md describes the trial.

mod cast;
mod portal;
mod stage;
mod trial;
