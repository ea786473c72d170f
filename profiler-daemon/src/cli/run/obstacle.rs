//! Why there will be no profile.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub enum Obstacle {
    /// `--output` names a file that cannot be one. The command is not run, as under `time -o`.
    WrongOutput(String),
    NoProfile(String),
}

impl From<anyhow::Error> for Obstacle {
    fn from(error: anyhow::Error) -> Self {
        Self::NoProfile(format!("{error:#}"))
    }
}
