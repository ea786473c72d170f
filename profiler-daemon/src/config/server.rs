//! The flags and the file of `iolens serve`. `deploy/site.toml` describes every key.

use std::{
    env,
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use nix::unistd::{User, geteuid};
use profiler_net::{
    credentials::{Files, RoleFiles},
    munge::Munge,
    remote::Url,
};
use profiler_site::{Operators, Proxy, Retention, Settings};
use serde::Deserialize;

use super::{
    file, values,
    web::{given, tls_files},
    workloads::Account,
};

const DEFAULT_FILE: &str = "/etc/iolens/site.toml";
/// The one that a node's unit runs as.
const NODE_ACCOUNT: &str = "iolens";

#[derive(Clone, Debug, clap::Args)]
#[group(id = "server")]
pub struct Flags {
    /// The configuration file, which flags override [default: /etc/iolens/site.toml if it exists]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Where to listen for nodes, clients and browsers [default: 127.0.0.1:9479]
    #[arg(long, value_name = "ADDR", value_parser = values::address)]
    http: Option<SocketAddr>,

    /// Where to keep the database [default: /var/lib/iolens-site; for a user, ~/.local/state/iolens-site]
    #[arg(long, value_name = "DIR")]
    state_dir: Option<PathBuf>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    #[serde(deserialize_with = "values::address_key")]
    pub http: SocketAddr,
    state_dir: PathBuf,
    munge_socket: PathBuf,
    history: History,
    web: Web,
    nodes: Nodes,
    dataset: Dataset,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [dataset]")]
struct Dataset {
    folder: PathBuf,
    #[serde(deserialize_with = "values::sending_key")]
    interval: Duration,
}

impl Default for Dataset {
    fn default() -> Self {
        Self { folder: PathBuf::new(), interval: Duration::from_secs(900) }
    }
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [history]")]
struct History {
    #[serde(deserialize_with = "values::keep_key")]
    max_age: Duration,
    #[serde(deserialize_with = "values::size_key")]
    max_size: u64,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [web]")]
struct Web {
    cert_file: PathBuf,
    key_file: PathBuf,
    client_ca_file: PathBuf,
    token_file: PathBuf,
    operator_users: Vec<String>,
    operator_groups: Vec<String>,
    #[serde(deserialize_with = "values::url_key")]
    public_url: Option<Url>,
    proxy_socket: PathBuf,
    proxy_account: String,
    proxy_header: String,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [nodes]")]
struct Nodes {
    token_file: PathBuf,
    client_ca_file: PathBuf,
    munge_accounts: Option<Vec<Account>>,
}

impl Default for Config {
    fn default() -> Self {
        let (state_dir, munge_socket, history, web, nodes, dataset) = Default::default();
        Self {
            http: ([127, 0, 0, 1], 9479).into(),
            state_dir,
            munge_socket,
            history,
            web,
            nodes,
            dataset,
        }
    }
}

impl Default for History {
    fn default() -> Self {
        Self { max_age: Duration::from_secs(365 * 86_400), max_size: 100 << 30 }
    }
}

impl Flags {
    pub fn load(&self) -> Result<Config> {
        let default = Path::new(DEFAULT_FILE);
        let path =
            self.config.as_deref().or(default.try_exists().unwrap_or(true).then_some(default));
        let file: Config = path.map(file::read).transpose()?.unwrap_or_default();
        let state_dir =
            self.state_dir.clone().or(given(&file.state_dir)).map_or_else(usual_folder, Ok)?;
        Ok(Config { http: self.http.unwrap_or(file.http), state_dir, ..file })
    }
}

fn usual_folder() -> Result<PathBuf> {
    const SYSTEMS: &str = "/var/lib/iolens-site";
    let home = env::home_dir().context("there is no home folder; give --state-dir");
    if geteuid().is_root() || home.as_ref().is_ok_and(|it| it == Path::new(SYSTEMS)) {
        return Ok(SYSTEMS.into());
    }
    let states = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    Ok(states.map_or_else(|| home.map(|it| it.join(".local/state")), Ok)?.join("iolens-site"))
}

impl Config {
    pub fn folder(&self) -> &Path {
        &self.state_dir
    }

    pub fn settings(&self) -> Result<Settings> {
        let Self { http, history, web, nodes, .. } = self;
        let role = |token, ca| RoleFiles { token: given(token), client_ca: given(ca) };
        let operators = role(&web.token_file, &web.client_ca_file);
        let senders = role(&nodes.token_file, &nodes.client_ca_file);
        let has_ca = operators.client_ca.is_some() || senders.client_ca.is_some();
        let tls = tls_files(&web.cert_file, &web.key_file, has_ca)?;
        let is_local = http.ip().to_canonical().is_loopback();
        ensure!(
            is_local || tls.is_some(),
            "http on {http} would have credentials and jobs cross the network in the clear; set `cert_file` and `key_file` under [web]"
        );
        let usual = || [0].into_iter().chain(uid_of(NODE_ACCOUNT)).collect();
        Ok(Settings {
            folder: self.state_dir.clone(),
            retention: Retention { max_age: history.max_age, max_bytes: history.max_size },
            credentials: Files { tls, operators, nodes: senders },
            munge: Munge::new(given(&self.munge_socket)),
            is_local,
            public_url: web.public_url.clone(),
            operators: Operators {
                users: web.operator_users.clone(),
                groups: web.operator_groups.clone(),
            },
            senders: nodes
                .munge_accounts
                .as_ref()
                .map_or_else(usual, |all| all.iter().map(|it| it.0).collect()),
            proxy: web.proxy()?,
            dataset: given(&self.dataset.folder).map(|it| profiler_site::Dataset {
                folder: self.state_dir.join(it),
                interval: self.dataset.interval,
            }),
        })
    }
}

impl Web {
    fn proxy(&self) -> Result<Option<Proxy>> {
        let (account, header) = (self.proxy_account.trim(), self.proxy_header.trim());
        let socket = match (given(&self.proxy_socket), account, header) {
            (None, "", "") => return Ok(None),
            (None, ..) | (_, "", _) | (.., "") => {
                bail!(
                    "set all of `proxy_socket`, `proxy_account` and `proxy_header` under [web], or none"
                )
            }
            (Some(socket), ..) => socket,
        };
        ensure!(
            hyper::header::HeaderName::try_from(header).is_ok(),
            r#"web.proxy_header must be a header's name, such as "X-Remote-User""#
        );
        let uid = account.parse().ok().or_else(|| uid_of(account));
        let uid =
            uid.with_context(|| format!("cannot find the user {account:?} of web.proxy_account"))?;
        Ok(Some(Proxy { socket, uid, header: header.into() }))
    }
}

fn uid_of(name: &str) -> Option<u32> {
    Some(User::from_name(name).ok()??.uid.as_raw())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = include_str!("../../../deploy/site.toml");

    #[test]
    fn the_sample_file_holds_the_defaults_and_it_and_the_manual_have_every_key() {
        assert_eq!(toml::from_str(SAMPLE), Ok(Config::default()));
        let manual = include_str!("../../../docs/server.md");
        for table in ["", "history.", "web.", "nodes.", "dataset."] {
            // The complaint about an unknown key lists the known ones.
            let fault = toml::from_str::<Config>(&format!("{table}x = 1")).unwrap_err();
            let keys =
                fault.message().split_once("expected").unwrap().1.split('`').skip(1).step_by(2);
            for key in keys.filter(|key| !SAMPLE.contains(&format!("[{key}]"))) {
                assert!(SAMPLE.contains(&format!("{key} = ")), "{key}");
                assert!(manual.contains(&format!("| `{table}{key}` |")), "{table}{key}");
            }
        }
    }

    #[test]
    fn what_would_be_unsafe_or_unused_is_refused() {
        for (text, advice) in [
            ("http = '0.0.0.0:1'", "in the clear"),
            ("nodes.client_ca_file = 'a'", "half configured"),
            ("web.proxy_header = 'X-User'", "set all of"),
            (
                "web = { proxy_socket = 's', proxy_account = '0', proxy_header = 'a b' }",
                "a header's name",
            ),
        ] {
            let fault = toml::from_str::<Config>(text).unwrap().settings().unwrap_err().to_string();
            assert!(fault.contains(advice), "{fault}");
        }
    }
}
