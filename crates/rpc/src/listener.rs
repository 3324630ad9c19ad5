//! The server's end of the network: what it takes to listen, health, reflection and shutdown.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::{TcpListener, lookup_host};
use tokio_rustls::rustls::ServerConfig;
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;
use tonic_reflection::server::Builder as Reflection;

use crate::auth::Tokens;
use crate::follow::Followed;
use crate::gate::Gate;
use crate::network::{CONNECTION_WINDOW_BYTES, FRAME_BYTES, UPLOAD_WINDOW_BYTES};
use crate::{Error, Result, ServerTls, TokenSources, describe_error, tls};

const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

/// Long, as a client's program may keep its network thread busy.
const PING_TIME: Duration = Duration::from_secs(60);

/// What stands between a listener and its clients. The default, nothing, is only for loopback.
#[derive(Debug, Clone, Default)]
pub struct Protection {
    pub tokens: TokenSources,
    pub tls: Option<ServerTls>,
    /// The operator's word that a service mesh encrypts the connections.
    pub tls_by_mesh: bool,
}

/// A bound port.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    server: Server,
    tokens: Option<Followed<Tokens>>,
    tls: Option<Followed<ServerConfig>>,
    needs_certificate: bool,
    services: Vec<&'static str>,
}

impl Listener {
    /// Binds a loopback `HOST:PORT` for anyone to call. Port 0 picks a free one.
    pub async fn bind(address: &str) -> Result<Self> {
        Self::bind_protected(address, Protection::default()).await
    }

    /// Binds `HOST:PORT`. An address off loopback is refused without tokens and encryption.
    pub async fn bind_protected(address: &str, protection: Protection) -> Result<Self> {
        let candidates: Vec<SocketAddr> = lookup_host(address)
            .await
            .map_err(|error| {
                Error::InvalidArgument(format!(
                    "{address:?} is not an address of the form HOST:PORT: {error}"
                ))
            })?
            .collect();
        let tokens = protection.tokens.follow()?;
        if !candidates.iter().all(|address| address.ip().is_loopback()) {
            let is_encrypted = protection.tls.is_some() || protection.tls_by_mesh;
            check_exposure(address, tokens.is_some(), is_encrypted)?;
        }
        let tls = protection.tls.as_ref().map(ServerTls::follow).transpose()?;
        let failed = |error| Error::Unavailable(format!("cannot listen on {address}: {error}"));
        let socket = TcpListener::bind(&candidates[..]).await.map_err(failed)?;
        let listener = Self {
            address: socket.local_addr().map_err(failed)?,
            socket,
            server: Server::builder()
                .accept_http1(true)
                .initial_stream_window_size(UPLOAD_WINDOW_BYTES)
                .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
                .max_frame_size(FRAME_BYTES),
            tokens,
            tls,
            needs_certificate: (protection.tls).is_some_and(|tls| tls.client_authority.is_some()),
            services: Vec::new(),
        };
        Ok(listener.pinging_after(PING_TIME))
    }

    /// Names the services that health checks may ask about and that reflection lists.
    pub fn offering(self, services: Vec<&'static str>) -> Self {
        Self { services, ..self }
    }

    /// Hangs up on a client that has frozen or vanished, and so frees its work, after twice `time`.
    pub fn pinging_after(self, time: Duration) -> Self {
        let server = self.server.http2_keepalive_interval(Some(time));
        let server = server.http2_keepalive_timeout(Some(time));
        Self { server, ..self }
    }

    /// The address that clients connect to: `grpc[+tls]://HOST:PORT`.
    pub fn url(&self) -> String {
        let tls = self.tls.as_ref().map_or("", |_| "+tls");
        format!("grpc{tls}://{}", self.address)
    }

    /// Serves `routes`, health, reflection and metrics, until `shutdown` is ready and the open
    /// calls have ended.
    pub async fn serve(self, routes: Routes, shutdown: impl Future<Output = ()>) -> Result<()> {
        let (mut reporter, health) = tonic_health::server::health_reporter();
        for name in &self.services {
            (reporter.set_service_status(name, ServingStatus::Serving)).await;
        }
        let shutdown = async {
            shutdown.await;
            for name in self.services.iter().chain(&[""]) {
                (reporter.set_service_status(name, ServingStatus::NotServing)).await;
                // This ends the streams of those who watch, which would hold up the drain.
                reporter.clear_service_status(name).await;
            }
        };
        let gate = Gate {
            routes: with_reflection(routes.add_service(health), &self.services)?.prepare(),
            needs_certificate: self.needs_certificate,
            tokens: self.tokens,
        };
        // The builder's own `tcp_nodelay` does not reach a listener that is handed to it.
        let incoming = TcpIncoming::from(self.socket).with_nodelay(Some(true));
        let served = match self.tls {
            None => {
                (self
                    .server
                    .serve_with_incoming_shutdown(gate, incoming, shutdown))
                .await
            }
            Some(config) => {
                let incoming = tls::accept(incoming, config);
                (self
                    .server
                    .serve_with_incoming_shutdown(gate, incoming, shutdown))
                .await
            }
        };
        served.map_err(|error| Error::Internal(describe_error(&error)))
    }
}

fn check_exposure(address: &str, has_tokens: bool, is_encrypted: bool) -> Result<()> {
    let tokens = "tokens (--tokens-file, QUADLAKE_TOKENS or --token)";
    let tls = "TLS (--tls-cert and --tls-key, or --tls-by-mesh if a service mesh provides it)";
    let missing = match (has_tokens, is_encrypted) {
        (true, true) => return Ok(()),
        (false, true) => tokens.into(),
        (true, false) => tls.into(),
        (false, false) => format!("{tokens} and {tls}"),
    };
    Err(Error::PermissionDenied(format!(
        "refusing to listen on {address}, which is not a loopback address, without {missing}"
    )))
}

fn with_reflection(routes: Routes, services: &[&str]) -> Result<Routes> {
    let reflection = || {
        let described = (services.iter().copied()).filter(|name| name.starts_with("quadlake."));
        let builder = Reflection::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .with_service_name("grpc.health.v1.Health");
        described.fold(builder, Reflection::with_service_name)
    };
    let failed = |error| Error::Internal(format!("cannot describe the services: {error}"));
    Ok(routes
        .add_service(reflection().build_v1().map_err(failed)?)
        .add_service(reflection().build_v1alpha().map_err(failed)?))
}

#[cfg(test)]
mod tests;
