//! The flags for tokens and TLS.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::BoolishValueParser;
use quadlake_rpc::{KeyPair, Outbound, Protection, Secret, ServerTls, TokenSources};

use crate::settings::parse_duration;

/// What a command, or a service, presents to the servers that it calls.
#[derive(Args)]
#[command(next_help_heading = "Calling servers")]
pub struct ClientFlags {
    /// The bearer token to send. A server also accepts its own, as an admin's
    #[arg(long, global = true, env = "QUADLAKE_TOKEN", hide_env_values = true)]
    token: Option<Secret>,

    /// Trust this authority for grpc+tls:// servers, in place of the system's
    #[arg(long, global = true, env = "QUADLAKE_TLS_CA", value_name = "FILE")]
    tls_ca: Option<PathBuf>,

    /// The certificate to present to servers that ask for one
    #[arg(
        long,
        global = true,
        env = "QUADLAKE_TLS_CLIENT_CERT",
        value_name = "FILE",
        requires = "tls_client_key"
    )]
    tls_client_cert: Option<PathBuf>,

    /// The private key of --tls-client-cert
    #[arg(
        long,
        global = true,
        env = "QUADLAKE_TLS_CLIENT_KEY",
        value_name = "FILE",
        requires = "tls_client_cert",
        hide_env_values = true
    )]
    tls_client_key: Option<PathBuf>,

    /// A service mesh encrypts the network: listen, and send tokens, without TLS
    #[arg(long, global = true, env = "QUADLAKE_TLS_BY_MESH", value_parser = BoolishValueParser::new())]
    tls_by_mesh: bool,

    /// How long to keep trying a catalog or an object store that fails
    #[arg(long, global = true, env = "QUADLAKE_RETRY_FOR", value_name = "TIME", default_value = "45s", value_parser = parse_duration)]
    retry_for: Duration,
}

impl ClientFlags {
    pub fn outbound(&self) -> Outbound {
        Outbound {
            token: self.token.clone(),
            authority: self.tls_ca.clone(),
            identity: key_pair(&self.tls_client_cert, &self.tls_client_key),
            tls_by_mesh: self.tls_by_mesh,
            retry_for: self.retry_for,
        }
    }
}

/// What a server asks of its clients.
#[derive(Args)]
#[command(next_help_heading = "Tokens and TLS")]
pub struct ServerFlags {
    /// Lines of NAME TOKEN RIGHTS, which QUADLAKE_TOKENS may hold too. Changes apply at once
    #[arg(long, env = "QUADLAKE_TOKENS_FILE", value_name = "FILE")]
    tokens_file: Option<PathBuf>,

    /// Serve TLS with this certificate chain
    #[arg(
        long,
        env = "QUADLAKE_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key"
    )]
    tls_cert: Option<PathBuf>,

    /// The private key of --tls-cert
    #[arg(
        long,
        env = "QUADLAKE_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert",
        hide_env_values = true
    )]
    tls_key: Option<PathBuf>,

    /// Mutual TLS: clients need a certificate from this authority, as well as a token
    #[arg(
        long,
        env = "QUADLAKE_TLS_CLIENT_CA",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    tls_client_ca: Option<PathBuf>,
}

impl ServerFlags {
    pub fn protection(&self, client: &ClientFlags) -> Protection {
        // It has no flag, as other users can read a process's arguments.
        let list = std::env::var_os("QUADLAKE_TOKENS").filter(|list| !list.is_empty());
        Protection {
            tokens: TokenSources {
                file: self.tokens_file.clone(),
                list: list.map(|list| list.to_string_lossy().as_ref().into()),
                service: client.token.clone(),
            },
            tls: key_pair(&self.tls_cert, &self.tls_key).map(|identity| ServerTls {
                identity,
                client_authority: self.tls_client_ca.clone(),
            }),
            tls_by_mesh: client.tls_by_mesh,
        }
    }
}

fn key_pair(certificate: &Option<PathBuf>, key: &Option<PathBuf>) -> Option<KeyPair> {
    Some(KeyPair {
        certificate: certificate.clone()?,
        key: key.clone()?,
    })
}
