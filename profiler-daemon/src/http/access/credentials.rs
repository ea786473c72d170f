//! The TCP port's certificate and what it accepts from operators, loaded together or not at all.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, anyhow};
use tokio_rustls::{
    TlsAcceptor, TlsConnector,
    rustls::{
        self, ClientConfig, RootCertStore, ServerConfig,
        crypto::{CryptoProvider, ring},
        pki_types::{CertificateDer, PrivateKeyDer, UnixTime, pem::PemObject},
        server::{NoServerSessionStorage, WebPkiClientVerifier, danger::ClientCertVerifier},
    },
};

use super::{
    files::{self, Readers},
    token::Token,
};

/// Where the credentials are.
#[derive(Clone, Debug, Default)]
pub struct Files {
    pub tls: Option<TlsFiles>,
    pub token: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct TlsFiles {
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub client_ca: Option<PathBuf>,
}

impl Files {
    /// Whether callers must say who they are.
    pub fn authenticate(&self) -> bool {
        self.token.is_some() || self.tls.as_ref().is_some_and(|tls| tls.client_ca.is_some())
    }
}

/// It holds secrets, and so has no `Debug`.
#[derive(Default)]
pub struct Credentials {
    pub(super) tls: Option<TlsAcceptor>,
    pub(super) token: Option<Token>,
    client_ca: Option<Arc<dyn ClientCertVerifier>>,
}

impl Credentials {
    pub fn load(files: &Files) -> anyhow::Result<Self> {
        let token = files.token.as_ref().map(|path| named("token_file", path, Token::read));
        let token = token.transpose()?;
        let Some(tls) = &files.tls else { return Ok(Self { token, ..Self::default() }) };
        let client_ca = tls.client_ca.as_ref().map(|path| named("client_ca_file", path, verifier));
        let client_ca = client_ca.transpose()?;
        Ok(Self { tls: Some(acceptor(tls, client_ca.clone())?), token, client_ca })
    }

    pub(super) fn are_required(&self) -> bool {
        self.token.is_some() || self.client_ca.is_some()
    }

    /// Whether the certificates that a client proved to be its own are good at this moment.
    pub(super) fn vouch_for(&self, chain: &[CertificateDer]) -> bool {
        let (Some(ca), [own, issuers @ ..]) = (&self.client_ca, chain) else { return false };
        ca.verify_client_cert(own, issuers, UnixTime::now()).is_ok()
    }
}

fn named<T>(key: &str, path: &Path, load: fn(&Path) -> anyhow::Result<T>) -> anyhow::Result<T> {
    load(path).with_context(|| format!("cannot use {} as web.{key}", path.display()))
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is far lighter to build")]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

fn acceptor(
    files: &TlsFiles,
    client_ca: Option<Arc<dyn ClientCertVerifier>>,
) -> anyhow::Result<TlsAcceptor> {
    let chain = named("cert_file", &files.certificate, certificates)?;
    let key = named("key_file", &files.key, private_key)?;
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(client_ca.unwrap_or_else(WebPkiClientVerifier::no_client_auth))
        .with_single_cert(chain, key)
        .map_err(|error| misfit(&files.key, &files.certificate, &error))?;
    // Scrapers keep their connections, so resumption would only keep secrets for longer.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config).into())
}

/// For a client that trusts the CAs in one file, and may have a certificate and its key.
pub fn connector(ca: &Path, identity: Option<(&Path, &Path)>) -> anyhow::Result<TlsConnector> {
    let unusable = |path: &Path| format!("cannot use {}", path.display());
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots(ca).with_context(|| unusable(ca))?);
    let config = match identity {
        None => config.with_no_client_auth(),
        Some((own, key)) => {
            let chain = certificates(own).with_context(|| unusable(own))?;
            let secret = private_key(key).with_context(|| unusable(key))?;
            config.with_client_auth_cert(chain, secret).map_err(|it| misfit(key, own, &it))?
        }
    };
    Ok(Arc::new(config).into())
}

fn misfit(key: &Path, certificate: &Path, error: &rustls::Error) -> anyhow::Error {
    let (key, certificate) = (key.display(), certificate.display());
    let remedy = match error {
        rustls::Error::InconsistentKeys(_) => "give the key that it was issued for",
        _ => "use an X.509 v3 certificate with an RSA, ECDSA or Ed25519 key",
    };
    anyhow!("cannot use {key} with the certificate {certificate}: {error}; {remedy}")
}

fn roots(path: &Path) -> anyhow::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(path)? {
        roots.add(certificate).map_err(|error| anyhow!("{error}; give a CA's certificate"))?;
    }
    Ok(roots)
}

/// A client may come without a certificate, to present a token or a munge credential instead.
fn verifier(path: &Path) -> anyhow::Result<Arc<dyn ClientCertVerifier>> {
    Ok(WebPkiClientVerifier::builder_with_provider(roots(path)?.into(), provider())
        .allow_unauthenticated()
        .build()?)
}

// The parser's errors quote the file, which may hold a key, so neither of these passes them on.

fn certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let pem = files::read(path, Readers::Anyone)?;
    let all = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>();
    all.ok().filter(|all| !all.is_empty()).context("expected certificates in PEM form")
}

fn private_key(path: &Path) -> anyhow::Result<PrivateKeyDer<'static>> {
    let key = PrivateKeyDer::from_pem_slice(&files::read(path, Readers::Group)?);
    key.ok().context("expected a private key in PEM form, without a passphrase")
}
