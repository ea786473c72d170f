//! The `[producer]` table: how the daemon presents itself to LDMS, and to whom.

use std::path::PathBuf;

use anyhow::Context;
use serde::Deserialize;

use super::{Config, values};
use crate::{ldms, munge::Munge, snapshot::Op};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [producer]")]
pub struct Producer {
    /// Empty for the host name.
    #[serde(deserialize_with = "values::producer_key")]
    name: String,
    #[serde(deserialize_with = "values::id_key")]
    component_id: u64,
    #[serde(deserialize_with = "values::ops_key")]
    sampler_ops: Vec<Op>,
    #[serde(skip)]
    auth: Method,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Method {
    #[default]
    None,
}

impl Default for Producer {
    fn default() -> Self {
        let sampler_ops = vec![Op::Read, Op::Write];
        Self { name: String::new(), component_id: 0, sampler_ops, auth: Method::None }
    }
}

impl Config {
    pub fn munge(&self) -> Munge {
        Munge::new(
            Some(PathBuf::from(&self.munge_socket)).filter(|_| !self.munge_socket.is_empty()),
        )
    }

    /// Whether LDMS shows a user only the sets of their own jobs.
    pub fn ldms_hides_sets(&self) -> bool {
        self.producer.auth != Method::None
    }

    pub fn ldms_settings(&self) -> anyhow::Result<ldms::Settings> {
        let Producer { name: mut host, component_id, sampler_ops, .. } = self.producer.clone();
        if host.is_empty() {
            let name = nix::unistd::gethostname()
                .context("cannot read the host name; set `name` under [producer]")?;
            host = name.to_string_lossy().into_owned();
        }
        Ok(ldms::Settings { host, component_id, sampler_ops })
    }
}
