//! Slow spells, staged for real. docs/blame.md describes the trial.

mod cast;
mod dataset;
mod live;
mod portal;
mod stage;
mod trial;
