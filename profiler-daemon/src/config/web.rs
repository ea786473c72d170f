//! The `[web]` table: TLS and authentication on the HTTP port.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::{bail, ensure};
use profiler_net::credentials::{Files, RoleFiles, TlsFiles};
use serde::Deserialize;

/// An empty path means none.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table, [web]")]
pub struct Web {
    cert_file: PathBuf,
    key_file: PathBuf,
    client_ca_file: PathBuf,
    token_file: PathBuf,
    allow_unauthenticated: bool,
}

impl Web {
    /// The credentials' files, if they make sense together and are enough to listen on `address`.
    pub fn files(&self, address: SocketAddr) -> anyhow::Result<Files> {
        let operators =
            RoleFiles { token: given(&self.token_file), client_ca: given(&self.client_ca_file) };
        let tls = tls_files(&self.cert_file, &self.key_file, operators.client_ca.is_some())?;
        let files = Files { tls, operators, ..Files::default() };
        if !address.ip().to_canonical().is_loopback() && !self.allow_unauthenticated {
            ensure!(
                files.operators.has_any(),
                "http on {address} would show every workload to whoever reaches it; under [web], \
                 set up TLS with `token_file` or `client_ca_file`, or set `allow_unauthenticated = true`"
            );
            ensure!(
                files.tls.is_some(),
                "http on {address} would have its token cross the network in the clear; under \
                 [web], set `cert_file` and `key_file`, or `allow_unauthenticated = true`"
            );
        }
        Ok(files)
    }
}

/// None if the path is empty.
pub fn given(path: &Path) -> Option<PathBuf> {
    (!path.as_os_str().is_empty()).then(|| path.into())
}

pub fn tls_files(
    certificate: &Path,
    key: &Path,
    is_needed: bool,
) -> anyhow::Result<Option<TlsFiles>> {
    match (given(certificate), given(key), is_needed) {
        (Some(certificate), Some(key), _) => Ok(Some(TlsFiles { certificate, key })),
        (None, None, false) => Ok(None),
        _ => bail!("TLS is half configured; set both `cert_file` and `key_file` under [web]"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TLS: &str = "cert_file = 'c'\nkey_file = 'k'\n";

    fn fault(address: &str, table: &str) -> Option<String> {
        let web: Web = toml::from_str(table).unwrap();
        web.files(address.parse().unwrap()).err().map(|fault| fault.to_string())
    }

    #[test]
    fn beyond_loopback_takes_tls_with_a_credential_or_the_explicit_setting() {
        for address in ["0.0.0.0:1", "[::]:1", "192.0.2.1:1"] {
            for (table, advice) in
                [("", "whoever"), (TLS, "whoever"), ("token_file = 't'\n", "in the clear")]
            {
                assert!(fault(address, table).unwrap().contains(advice), "{table}");
                assert_eq!(fault(address, &format!("{table}allow_unauthenticated = true")), None);
            }
            for credential in ["token_file = 't'", "client_ca_file = 'a'"] {
                assert_eq!(fault(address, &format!("{TLS}{credential}")), None);
            }
        }
        for address in ["127.0.0.1:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
            assert_eq!(fault(address, ""), None);
        }
    }

    #[test]
    fn half_of_tls_is_refused() {
        for table in ["cert_file = 'c'", "key_file = 'k'", "client_ca_file = 'a'"] {
            assert!(fault("127.0.0.1:1", table).unwrap().contains("half configured"));
        }
    }
}
