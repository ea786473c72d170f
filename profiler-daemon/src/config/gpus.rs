//! The `[gpus]` table.

use std::path::PathBuf;

use serde::{Deserialize, Deserializer, de::Error};

use crate::gpus::Settings;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [gpus]")]
pub struct Gpus {
    enabled: bool,
    #[serde(deserialize_with = "library_key")]
    library: Option<PathBuf>,
}

impl Default for Gpus {
    fn default() -> Self {
        Self { enabled: true, library: None }
    }
}

impl Gpus {
    pub fn settings(&self) -> Option<Settings> {
        self.enabled.then(|| Settings { library: self.library.clone() })
    }
}

/// `iolens run` reads the file too, and must not load code from its caller's folder.
fn library_key<'de, D: Deserializer<'de>>(value: D) -> Result<Option<PathBuf>, D::Error> {
    match String::deserialize(value)? {
        path if path.is_empty() => Ok(None),
        path if path.starts_with('/') => Ok(Some(path.into())),
        _ => Err(Error::custom(r#"expected an absolute path, or """#)),
    }
}
