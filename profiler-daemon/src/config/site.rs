//! The `[site]` table: the server that a node sends to, and that clients ask.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use profiler_net::{munge::Munge, remote::Url};
use serde::Deserialize;

use super::{file, flags::DEFAULT_FILE, values, web::given};
use crate::sender;

const DEFAULT_CA: &str = "/etc/iolens/ca.crt";

/// An empty path means none.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [site]")]
pub struct Site {
    #[serde(deserialize_with = "values::url_key")]
    pub url: Option<Url>,
    pub ca_file: PathBuf,
    pub token_file: PathBuf,
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
    #[serde(deserialize_with = "values::sending_key")]
    pub interval: Duration,
}

impl Default for Site {
    fn default() -> Self {
        let [ca_file, token_file, cert_file, key_file] = Default::default();
        Self {
            url: None,
            ca_file,
            token_file,
            cert_file,
            key_file,
            interval: Duration::from_secs(120),
        }
    }
}

impl Site {
    pub fn settings(&self, munge: Munge) -> Result<Option<sender::Settings>> {
        let identity = match [&self.cert_file, &self.key_file].map(|it| given(it)) {
            [Some(certificate), Some(key)] => Some((certificate, key)),
            [None, None] => None,
            _ => bail!("set both `cert_file` and `key_file` under [site], or neither"),
        };
        let (ca, token) = (given(&self.ca_file).or_else(default_ca), given(&self.token_file));
        let settings =
            |url| sender::Settings { url, ca, identity, token, munge, interval: self.interval };
        Ok(self.url.clone().map(settings))
    }
}

pub fn default_ca() -> Option<PathBuf> {
    Path::new(DEFAULT_CA).exists().then(|| DEFAULT_CA.into())
}

/// What a client takes from the node's file. The rest of that is none of its business.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ForClients {
    pub site: Site,
    pub munge_socket: PathBuf,
}

impl ForClients {
    /// A file that the user may not read is as good as none.
    pub fn load() -> Result<Self> {
        match fs::File::open(DEFAULT_FILE) {
            Ok(_) => {
                file::read(DEFAULT_FILE.as_ref()).context("cannot tell which site server to ask")
            }
            Err(_) => Ok(Self::default()),
        }
    }
}
