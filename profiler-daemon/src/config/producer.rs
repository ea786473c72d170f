//! The `[producer]` table: how the daemon presents itself to LDMS, and to whom.

use std::path::PathBuf;

use profiler_records::counts::Op;
use serde::Deserialize;

use super::{values, workloads::Account};
use crate::ldms::Ownership;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [producer]")]
pub struct Producer {
    /// Empty for the host name.
    #[serde(deserialize_with = "values::producer_key")]
    pub name: String,
    #[serde(deserialize_with = "values::id_key")]
    pub component_id: u64,
    #[serde(deserialize_with = "values::ops_key")]
    pub sampler_ops: Vec<Op>,
    pub extra_sets: bool,
    pub auth: Method,
    pub secret_file: PathBuf,
    pub aggregator_accounts: Vec<Account>,
    pub allow_unauthenticated: bool,
    pub uid: u32,
    pub gid: u32,
    pub perm: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Method {
    None,
    Ovis,
    Munge,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Mode(pub u32);

impl TryFrom<toml::Value> for Mode {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        let bits = value.as_str().and_then(|text| u32::from_str_radix(text, 8).ok());
        let expected = r#"expected permission bits in octal and in quotes, such as "0440""#;
        bits.filter(|&bits| bits <= 0o777).map(Self).ok_or(expected)
    }
}

impl Default for Producer {
    fn default() -> Self {
        let Ownership { uid, gid, mode, .. } = Ownership::default();
        Self {
            name: String::new(),
            component_id: 0,
            sampler_ops: vec![Op::Read, Op::Write],
            extra_sets: true,
            auth: Method::None,
            secret_file: PathBuf::new(),
            aggregator_accounts: Vec::new(),
            allow_unauthenticated: false,
            uid,
            gid,
            perm: Mode(mode),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::*;
    use crate::{
        config::Config,
        ldms::{self, Access},
    };

    fn load(text: &str) -> Result<(ldms::Settings, Access), String> {
        let config: Config = toml::from_str(text).map_err(|error| error.to_string())?;
        config.ldms_settings().map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn an_address_beyond_loopback_takes_auth_or_consent() {
        let with = |key| load(&format!("ldms = '0.0.0.0:411'\n[producer]\n{key}"));
        assert!(with("").unwrap_err().contains("allow_unauthenticated = true"));
        assert!(with("allow_unauthenticated = true").is_ok() && with("auth = 'munge'").is_ok());
        assert!(load("ldms = '[::1]:411'").is_ok());
    }

    #[test]
    fn a_secret_must_be_private_long_enough_and_in_use_and_is_never_shown() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let with = |auth, word, mode| {
            fs::write(&file, format!("# site\nsecretword={word} # note\n")).unwrap();
            fs::set_permissions(&file, fs::Permissions::from_mode(mode)).unwrap();
            let text = format!("[producer]\nauth = '{auth}'\nsecret_file = {:?}", file.path());
            let shown = format!("{:?}", load(&text));
            assert!(!shown.contains(word), "{shown}");
            shown
        };
        assert!(with("ovis", "hunter22", 0o600).contains("Ovis(Secret)"));
        assert!(with("ovis", "hunter22", 0o640).contains("chmod 600"));
        assert!(with("ovis", "hunter2", 0o600).contains("at least 8"));
        assert!(with("none", "hunter22", 0o600).contains("go together"));
    }

    #[test]
    fn owner_and_permissions_reach_the_sets() {
        let Ownership { uid, gid, mode, .. } =
            load("[producer]\nuid = 5\ngid = 6\nperm = '0444'").unwrap().0.ownership;
        assert_eq!((uid, gid, mode), (5, 6, 0o444));
        assert!(load("[producer]\nperm = 440").unwrap_err().contains("octal"));
    }
}
