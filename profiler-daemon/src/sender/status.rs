//! How the sending goes.

use profiler_net::remote::Url;
use serde::{Deserialize, Serialize};

pub type Statuses = tokio::sync::watch::Receiver<Status>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub url: String,
    /// Why the last round failed.
    pub trouble: Option<String>,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub sent: u64,
    /// Records that will not be sent again.
    pub refused: u64,
    /// Rounds.
    pub failures: u64,
    /// Finished records.
    pub waiting: u64,
    /// Records that had to make room before they were sent.
    pub dropped: u64,
    /// In seconds since 1970, or 0.
    pub last_success: u64,
}

impl Status {
    pub fn new(url: &Url) -> Self {
        Self { url: url.to_string(), trouble: None, counts: Counts::default() }
    }
}
