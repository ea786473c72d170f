//! The `[workloads]` table: what a site adds to the naming of jobs and containers.

use nix::unistd::User;
use serde::Deserialize;

use crate::identity::{Folders, Rule, Settings};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [workloads]")]
pub struct Workloads {
    scheduler_accounts: Vec<Account>,
    rules: Vec<SiteRule>,
    docker_dirs: Vec<Folder>,
    podman_dirs: Vec<Folder>,
    containerd_dirs: Vec<Folder>,
    crio_dirs: Vec<Folder>,
}

impl Default for Workloads {
    fn default() -> Self {
        let Folders { docker, podman, containerd, crio } = Folders::default();
        let [docker_dirs, podman_dirs, containerd_dirs, crio_dirs] =
            [docker, podman, containerd, crio].map(|list| list.into_iter().map(Folder).collect());
        Self {
            scheduler_accounts: Vec::new(),
            rules: Vec::new(),
            docker_dirs,
            podman_dirs,
            containerd_dirs,
            crio_dirs,
        }
    }
}

impl Workloads {
    pub fn settings(&self) -> Settings {
        let [docker, podman, containerd, crio] =
            [&self.docker_dirs, &self.podman_dirs, &self.containerd_dirs, &self.crio_dirs]
                .map(|list| list.iter().map(|folder| folder.0.clone()).collect());
        Settings {
            scheduler_uids: self.scheduler_accounts.iter().map(|account| account.0).collect(),
            rules: self.rules.iter().map(|rule| rule.0.clone()).collect(),
            folders: Folders { docker, podman, containerd, crio },
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "AccountText")]
pub struct Account(pub u32);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a user's name in quotes, or a uid")]
enum AccountText {
    Uid(u32),
    Name(String),
}

impl TryFrom<AccountText> for Account {
    type Error = String;

    fn try_from(text: AccountText) -> Result<Self, String> {
        match text {
            AccountText::Uid(uid) => Ok(Self(uid)),
            AccountText::Name(name) => match User::from_name(&name) {
                Ok(Some(user)) => Ok(Self(user.uid.as_raw())),
                _ => Err(format!(
                    "cannot find the user {name:?}; correct the name, or give a uid without quotes"
                )),
            },
        }
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "RuleText")]
struct SiteRule(Rule);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a name and a pattern")]
struct RuleText {
    name: String,
    pattern: String,
}

impl TryFrom<RuleText> for SiteRule {
    type Error = String;

    fn try_from(text: RuleText) -> Result<Self, String> {
        Rule::new(text.name, &text.pattern).map(Self)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct Folder(String);

impl TryFrom<String> for Folder {
    type Error = &'static str;

    fn try_from(path: String) -> Result<Self, Self::Error> {
        let is_whole = path.starts_with('/') || path.starts_with("~/");
        is_whole.then_some(Self(path)).ok_or("expected a path that begins with / or ~/")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accounts_are_given_by_name_or_number() {
        let table: Workloads = toml::from_str("scheduler_accounts = ['root', 500]").unwrap();
        assert_eq!(table.settings().scheduler_uids, [0, 500]);
    }

    #[test]
    fn a_fault_comes_with_what_would_be_right() {
        for (text, advice) in [
            ("scheduler_accounts = ['no such user']", "give a uid without quotes"),
            ("podman_dirs = ['storage']", "begins with /"),
            ("rules = [{ name = 'a', pattern = '(' }]", "regular expression"),
            ("rules = [{ name = 'a', pattern = '/a' }]", "(?<job_id>...)"),
            ("rules = [{ name = 'a', pattern = '(?<job>.)' }]", "one of job_id"),
        ] {
            let fault = toml::from_str::<Workloads>(text).unwrap_err().to_string();
            assert!(fault.contains(advice), "{fault}");
        }
    }
}
