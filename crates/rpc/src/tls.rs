//! Certificates and keys, from PEM files.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

use crate::{Error, Result};

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// A certificate chain and its private key.
#[derive(Debug, Clone)]
pub struct KeyPair {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl KeyPair {
    fn read(&self) -> Result<Identity> {
        Ok(Identity::from_pem(
            read_pem(&self.certificate, "CERTIFICATE")?,
            read_pem(&self.key, "PRIVATE KEY")?,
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
    pub(crate) fn config(&self) -> Result<ServerTlsConfig> {
        let config = ServerTlsConfig::new()
            .identity(self.identity.read()?)
            .timeout(HANDSHAKE_TIMEOUT);
        Ok(match &self.client_authority {
            None => config,
            // A kubelet's probe has no certificate, so the gate asks for it call by call.
            Some(path) => (config.client_ca_root(authority(path)?)).client_auth_optional(true),
        })
    }
}

/// Trusts `trusted` alone, or without it the system's authorities.
pub(crate) fn client_config(
    trusted: Option<&Path>,
    identity: Option<&KeyPair>,
) -> Result<ClientTlsConfig> {
    let config = ClientTlsConfig::new().timeout(HANDSHAKE_TIMEOUT);
    let config = match trusted {
        Some(path) => config.ca_certificate(authority(path)?),
        None => config.with_native_roots(),
    };
    Ok(match identity {
        Some(identity) => config.identity(identity.read()?),
        None => config,
    })
}

fn authority(path: &Path) -> Result<Certificate> {
    read_pem(path, "CERTIFICATE").map(Certificate::from_pem)
}

fn read_pem(path: &Path, label: &str) -> Result<Vec<u8>> {
    if path.to_string_lossy().contains("-----") {
        let message = format!("give the path of the {label}'s file, not its content");
        return Err(Error::InvalidArgument(message));
    }
    let failed = |cause| Error::InvalidArgument(format!("cannot use {}: {cause}", path.display()));
    let pem = std::fs::read(path).map_err(|error| failed(error.to_string()))?;
    if !String::from_utf8_lossy(&pem).contains(&format!("{label}-----")) {
        return Err(failed(format!("it holds no {label} in PEM form")));
    }
    Ok(pem)
}
