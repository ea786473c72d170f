//! A port's certificate and what it accepts from clients, loaded together or not at all.

mod audience;
mod files;
mod refusal;
mod tls;
mod token;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use axum::http::HeaderValue;
use tokio_rustls::rustls::{
    RootCertStore,
    pki_types::{CertificateDer, UnixTime},
    server::danger::ClientCertVerifier,
};
pub use tokio_rustls::{TlsAcceptor, TlsConnector};

pub(crate) use self::audience::is_loopback;
use self::token::Token;
pub use self::{
    audience::{Audience, Purpose},
    refusal::Refusal,
    tls::{Certificate, connector},
    token::read_token,
};

/// Where the credentials are.
#[derive(Clone, Debug, Default)]
pub struct Files {
    pub tls: Option<TlsFiles>,
    pub operators: RoleFiles,
    /// Of the site server alone.
    pub nodes: RoleFiles,
}

#[derive(Clone, Debug)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone, Debug, Default)]
pub struct RoleFiles {
    pub token: Option<PathBuf>,
    pub client_ca: Option<PathBuf>,
}

impl RoleFiles {
    pub fn has_any(&self) -> bool {
        self.token.is_some() || self.client_ca.is_some()
    }
}

/// It holds secrets, and so has no `Debug`.
#[derive(Default)]
pub struct Credentials {
    pub tls: Option<TlsAcceptor>,
    pub certificate: Option<Certificate>,
    pub operators: Role,
    pub nodes: Role,
}

/// What proves that a client is one of some kind.
#[derive(Default)]
pub struct Role {
    token: Option<Token>,
    client_ca: Option<Arc<dyn ClientCertVerifier>>,
}

impl Credentials {
    pub fn load(files: &Files) -> anyhow::Result<Self> {
        let mut all_roots = RootCertStore::empty();
        let operators = Role::load("web", &files.operators, &mut all_roots)?;
        let nodes = Role::load("nodes", &files.nodes, &mut all_roots)?;
        anyhow::ensure!(
            nodes.token.is_none() || nodes.token != operators.token,
            "nodes.token_file has the token of web.token_file, with which every node could read all jobs; make another"
        );
        let Some(tls) = &files.tls else { return Ok(Self { operators, nodes, ..Self::default() }) };
        let chain = named("web.cert_file", &tls.certificate, tls::certificates)?;
        let key = named("web.key_file", &tls.key, tls::private_key)?;
        let certificate = chain.first().cloned().map(Certificate);
        let acceptor = tls::acceptor(chain, key, all_roots)
            .map_err(|error| tls::misfit(&tls.key, &tls.certificate, &error))?;
        Ok(Self { tls: Some(acceptor), certificate, operators, nodes })
    }
}

impl Role {
    fn load(table: &str, files: &RoleFiles, all_roots: &mut RootCertStore) -> anyhow::Result<Self> {
        let token = |path: &PathBuf| named(&format!("{table}.token_file"), path, Token::read);
        let ca = |path: &PathBuf| named(&format!("{table}.client_ca_file"), path, tls::roots);
        let token = files.token.as_ref().map(token).transpose()?;
        let roots = files.client_ca.as_ref().map(ca).transpose()?;
        all_roots.roots.extend(roots.iter().flat_map(|it| it.roots.clone()));
        Ok(Self { token, client_ca: roots.map(tls::verifier).transpose()? })
    }

    pub fn has_any(&self) -> bool {
        self.token.is_some() || self.client_ca.is_some()
    }

    /// Whether that is its token. None if it has none.
    pub fn has_token(&self, presented: &str) -> Option<bool> {
        self.token.as_ref().map(|token| token.is(presented))
    }

    /// Whether the certificates that a client proved to be its own are good at this moment.
    pub fn vouches_for(&self, chain: &[CertificateDer]) -> bool {
        let (Some(ca), [own, issuers @ ..]) = (&self.client_ca, chain) else { return false };
        ca.verify_client_cert(own, issuers, UnixTime::now()).is_ok()
    }
}

/// What an `Authorization` header has under this scheme.
pub fn presented<'a>(authorization: Option<&'a HeaderValue>, wanted: &str) -> Option<&'a str> {
    let (scheme, value) = authorization?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case(wanted).then(|| value.trim())
}

fn named<T>(key: &str, path: &Path, load: fn(&Path) -> anyhow::Result<T>) -> anyhow::Result<T> {
    load(path).with_context(|| format!("cannot use {} as {key}", path.display()))
}
