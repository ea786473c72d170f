//! Certificates and keys, for a server and for a client.

use std::{path::Path, sync::Arc};

use anyhow::{Context, anyhow};
use tokio_rustls::{
    TlsAcceptor, TlsConnector,
    rustls::{
        self, ClientConfig, RootCertStore, ServerConfig,
        client::verify_server_name,
        crypto::{CryptoProvider, ring},
        pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
        server::{
            NoServerSessionStorage, ParsedCertificate, WebPkiClientVerifier,
            danger::ClientCertVerifier,
        },
    },
};

use super::files::{self, Readers};

/// A server's own.
pub struct Certificate(pub(super) CertificateDer<'static>);

impl Certificate {
    pub(super) fn names(&self, host: &str) -> bool {
        let both = ParsedCertificate::try_from(&self.0).ok().zip(ServerName::try_from(host).ok());
        both.is_some_and(|(own, name)| verify_server_name(&own, &name).is_ok())
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but is far lighter to build")]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

pub fn acceptor(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
    client_roots: RootCertStore,
) -> Result<TlsAcceptor, rustls::Error> {
    // It fails only for want of roots.
    let clients = verifier(client_roots).unwrap_or_else(|_| WebPkiClientVerifier::no_client_auth());
    let mut config = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_single_cert(chain, key)?;
    // Scrapers keep their connections, so resumption would only keep secrets for longer.
    config.session_storage = Arc::new(NoServerSessionStorage {});
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config).into())
}

/// For a client that trusts the CAs in one file, or else the system's, and may have a certificate and its key.
pub fn connector(
    ca: Option<&Path>,
    identity: Option<(&Path, &Path)>,
) -> anyhow::Result<TlsConnector> {
    let unusable = |path: &Path| format!("cannot use {}", path.display());
    let mut trusted = RootCertStore::empty();
    match ca {
        Some(ca) => trusted = roots(ca).with_context(|| unusable(ca))?,
        None => {
            _ = trusted.add_parsable_certificates(rustls_native_certs::load_native_certs().certs)
        }
    }
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(trusted);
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

pub fn misfit(key: &Path, certificate: &Path, error: &rustls::Error) -> anyhow::Error {
    let (key, certificate) = (key.display(), certificate.display());
    let remedy = match error {
        rustls::Error::InconsistentKeys(_) => "give the key that it was issued for",
        _ => "use an X.509 v3 certificate with an RSA, ECDSA or Ed25519 key",
    };
    anyhow!("cannot use {key} with the certificate {certificate}: {error}; {remedy}")
}

pub fn roots(path: &Path) -> anyhow::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(path)? {
        roots.add(certificate).map_err(|error| anyhow!("{error}; give a CA's certificate"))?;
    }
    Ok(roots)
}

/// A client may come without a certificate, to present a token or a munge credential instead.
pub fn verifier(roots: RootCertStore) -> anyhow::Result<Arc<dyn ClientCertVerifier>> {
    Ok(WebPkiClientVerifier::builder_with_provider(roots.into(), provider())
        .allow_unauthenticated()
        .build()?)
}

// The parser's errors quote the file, which may hold a key, so neither of these passes them on.

pub fn certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let pem = files::read(path, Readers::Anyone)?;
    let all = CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>();
    all.ok().filter(|all| !all.is_empty()).context("expected certificates in PEM form")
}

pub fn private_key(path: &Path) -> anyhow::Result<PrivateKeyDer<'static>> {
    let key = PrivateKeyDer::from_pem_slice(&files::read(path, Readers::Group)?);
    key.ok().context("expected a private key in PEM form, without a passphrase")
}
