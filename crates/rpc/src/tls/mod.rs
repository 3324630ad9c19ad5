//! Certificates and keys, from PEM files that may be renewed at any time.
//!
//! tonic's own TLS keeps what it was started with, so `handshake` does that step.

mod handshake;

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use tokio_rustls::rustls::crypto::{CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};

use crate::follow::{Followed, follow};
use crate::{Error, Outbound, Result};
pub(crate) use handshake::{Connector, accept};

const HTTP_2: &[u8] = b"h2";
/// For probes and scrapers.
const HTTP_1: &[u8] = b"http/1.1";

/// A certificate chain and its private key.
#[derive(Debug, Clone)]
pub struct KeyPair {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl KeyPair {
    fn files(&self) -> [PathBuf; 2] {
        [self.certificate.clone(), self.key.clone()]
    }

    fn read(&self) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>)> {
        let chain = read_pem(&self.certificate, "CERTIFICATE")?;
        Ok((chain, read_pem(&self.key, "PRIVATE KEY")?.swap_remove(0)))
    }

    fn refusal(&self, action: &str, cause: impl Display) -> Error {
        let (certificate, key) = (self.certificate.display(), self.key.display());
        Error::InvalidArgument(format!(
            "cannot {action} TLS with {certificate} and {key}: {cause}"
        ))
    }
}

/// A server's side of TLS.
#[derive(Debug, Clone)]
pub struct ServerTls {
    pub identity: KeyPair,
    /// With it, only clients that this authority has certified get past the health checks.
    pub client_authority: Option<PathBuf>,
}

impl ServerTls {
    pub(crate) fn follow(&self) -> Result<Followed<ServerConfig>> {
        let files = self.identity.files().into_iter();
        let (files, tls) = (files.chain(self.client_authority.clone()), self.clone());
        follow("server's certificates", files.collect(), move || {
            tls.config()
        })
    }

    fn config(&self) -> Result<ServerConfig> {
        let verifier = match &self.client_authority {
            None => WebPkiClientVerifier::no_client_auth(),
            // A kubelet's probe has no certificate, so the gate asks for it call by call.
            Some(path) => {
                WebPkiClientVerifier::builder_with_provider(authority(path)?.into(), provider())
                    .allow_unauthenticated()
                    .build()
                    .map_err(|error| unusable(path, error))?
            }
        };
        let (chain, key) = self.identity.read()?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|builder| {
                (builder.with_client_cert_verifier(verifier)).with_single_cert(chain, key)
            })
            .map_err(|error| self.identity.refusal("serve", error))?;
        config.alpn_protocols = vec![HTTP_2.into(), HTTP_1.into()];
        Ok(config)
    }
}

/// What all of this process's channels present and trust.
fn client() -> Result<Followed<ClientConfig>> {
    static CLIENT: LazyLock<Result<Followed<ClientConfig>>> = LazyLock::new(|| {
        let outbound = Outbound::get();
        let files = outbound.identity.iter().flat_map(KeyPair::files);
        let files = files.chain(outbound.authority.clone()).collect();
        follow("client's certificates", files, move || {
            client_config(outbound)
        })
    });
    CLIENT.clone()
}

fn client_config(outbound: &Outbound) -> Result<ClientConfig> {
    let trusted = (outbound.authority.as_deref()).map_or_else(system_authorities, authority)?;
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| Error::Internal(format!("cannot set up TLS: {error}")))?
        .with_root_certificates(trusted);
    let mut config = match &outbound.identity {
        None => builder.with_no_client_auth(),
        Some(identity) => {
            let (chain, key) = identity.read()?;
            (builder.with_client_auth_cert(chain, key))
                .map_err(|error| identity.refusal("set up", error))?
        }
    };
    config.alpn_protocols = vec![HTTP_2.into()];
    Ok(config)
}

#[allow(
    deprecated,
    reason = "it is the one that tonic, sqlx and object_store are built with"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

fn authority(path: &Path) -> Result<RootCertStore> {
    roots(read_pem(path, "CERTIFICATE")?)
        .ok_or_else(|| unusable(path, "none of its certificates is well formed"))
}

fn system_authorities() -> Result<RootCertStore> {
    roots(rustls_native_certs::load_native_certs().certs).ok_or_else(|| {
        Error::InvalidArgument("this system trusts no authority; name one with --tls-ca".into())
    })
}

fn roots(certificates: Vec<CertificateDer>) -> Option<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    (!roots.is_empty()).then_some(roots)
}

/// The file's sections of one kind, of which there is at least one.
fn read_pem<T: PemObject>(path: &Path, label: &str) -> Result<Vec<T>> {
    if path.to_string_lossy().contains("-----") {
        let message = format!("give the path of the {label}'s file, not its content");
        return Err(Error::InvalidArgument(message));
    }
    let pem = std::fs::read(path).map_err(|error| unusable(path, error))?;
    // The parser's own error may quote a line of the key.
    let sections: Option<Vec<T>> = T::pem_slice_iter(&pem).map(|item| item.ok()).collect();
    (sections.filter(|sections| !sections.is_empty()))
        .ok_or_else(|| unusable(path, format!("it holds no {label} in PEM form")))
}

fn unusable(path: &Path, cause: impl Display) -> Error {
    Error::InvalidArgument(format!("cannot use {}: {cause}", path.display()))
}
