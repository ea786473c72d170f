//! How a client proves itself to a site server or to other nodes, and how it knows them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use profiler_net::{
    credentials::{Purpose, TlsConnector, connector, read_token},
    munge::Munge,
    remote::Credential,
};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Credentials")]
pub struct Credentials {
    /// The CA of the servers' certificates [default: site.ca_file, else /etc/iolens/ca.crt if it exists]
    #[arg(long, env = "IOLENS_CA", value_name = "FILE")]
    pub ca: Option<PathBuf>,

    /// An operator's client certificate, in place of munge
    #[arg(long, value_name = "FILE", requires = "key")]
    pub cert: Option<PathBuf>,

    /// Its private key
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,

    /// A file with the operators' token, in place of munge
    #[arg(long, value_name = "FILE")]
    pub token_file: Option<PathBuf>,

    /// Where munged listens [default: munge's own]
    #[arg(long, value_name = "PATH")]
    pub munge_socket: Option<PathBuf>,
}

impl Credentials {
    pub fn connector(&self, ca: Option<&Path>) -> Result<TlsConnector> {
        connector(ca, self.cert.as_deref().zip(self.key.as_deref()))
    }

    pub fn credential(&self, purpose: Purpose) -> Result<Credential> {
        Ok(match &self.token_file {
            Some(path) => Credential::Token(read_token(path)?),
            None if self.cert.is_some() => Credential::Certificate,
            None => Credential::Munge(Munge::new(self.munge_socket.clone()), purpose),
        })
    }
}
