//! The `[history]` table, and the tags of records.

use std::time::Duration;

use serde::Deserialize;

use super::{Config, values};
use crate::history::{Settings, Storage};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [history]")]
pub struct History {
    pub enabled: bool,
    #[serde(deserialize_with = "values::keep_key")]
    pub max_age: Duration,
    #[serde(deserialize_with = "values::size_key")]
    pub max_size: u64,
}

impl Default for History {
    fn default() -> Self {
        Self { enabled: true, max_age: Duration::from_secs(90 * 86_400), max_size: 64 << 20 }
    }
}

impl Config {
    pub fn history_settings(&self) -> anyhow::Result<Settings> {
        let History { enabled, max_age, max_size } = self.history;
        let storage = Storage { folder: self.state_dir.clone(), max_age, max_bytes: max_size };
        let tags = self.tag.iter().cloned().collect();
        Ok(Settings { storage: enabled.then_some(storage), node: self.node_name()?, tags })
    }
}
