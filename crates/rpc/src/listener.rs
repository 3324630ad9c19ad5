//! The server's end of the network: the loopback rule, health, and shutdown.

use std::net::SocketAddr;

use tokio::net::{TcpListener, lookup_host};
use tonic::service::Routes;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;

use crate::channel::{CONNECTION_WINDOW_BYTES, FRAME_BYTES, STREAM_WINDOW_BYTES};
use crate::{Error, Result, describe_error};

/// A bound loopback port.
#[derive(Debug)]
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    /// Binds `HOST:PORT`, where port 0 picks a free one. Nothing authenticates clients, so any
    /// address but a loopback one is refused.
    pub async fn bind(address: &str) -> Result<Self> {
        let candidates: Vec<SocketAddr> = lookup_host(address)
            .await
            .map_err(|error| {
                Error::InvalidArgument(format!(
                    "{address:?} is not an address of the form HOST:PORT: {error}"
                ))
            })?
            .collect();
        if !candidates.iter().all(|address| address.ip().is_loopback()) {
            return Err(Error::PermissionDenied(format!(
                "refusing to listen on {address}: the server does not authenticate clients, so it \
                 listens only on a loopback address such as 127.0.0.1"
            )));
        }
        let failed = |error| Error::Unavailable(format!("cannot listen on {address}: {error}"));
        let socket = TcpListener::bind(&candidates[..]).await.map_err(failed)?;
        let address = socket.local_addr().map_err(failed)?;
        Ok(Self { socket, address })
    }

    /// The address that clients connect to: `grpc://HOST:PORT`.
    pub fn url(&self) -> String {
        format!("grpc://{}", self.address)
    }

    /// Serves `routes` and `grpc.health.v1` until `shutdown` is ready and the open calls have ended.
    pub async fn serve(self, routes: Routes, shutdown: impl Future<Output = ()>) -> Result<()> {
        let (_reporter, health) = tonic_health::server::health_reporter();
        // The builder's own `tcp_nodelay` does not reach a listener that is handed to it.
        let incoming = TcpIncoming::from(self.socket).with_nodelay(Some(true));
        Server::builder()
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES)
            .add_routes(routes.add_service(health))
            .serve_with_incoming_shutdown(incoming, shutdown)
            .await
            .map_err(|error| Error::Internal(describe_error(&error)))
    }
}

#[cfg(test)]
mod tests {
    use tonic_health::pb::HealthCheckRequest;
    use tonic_health::pb::health_check_response::ServingStatus;
    use tonic_health::pb::health_client::HealthClient;

    use super::*;
    use crate::Channel;

    #[tokio::test]
    async fn only_loopback_addresses_are_bound() {
        for address in ["0.0.0.0:0", "[::]:0"] {
            let error = Listener::bind(address).await.unwrap_err();
            assert!(matches!(error, Error::PermissionDenied(_)), "{error}");
        }
    }

    #[tokio::test]
    async fn a_server_reports_its_health() {
        let listener = Listener::bind("127.0.0.1:0").await.unwrap();
        let url = listener.url();
        tokio::spawn(listener.serve(Routes::default(), std::future::pending()));

        let mut client = HealthClient::new(Channel::connect(&url).await.unwrap());
        let health = client.check(HealthCheckRequest::default()).await.unwrap();
        assert_eq!(health.get_ref().status(), ServingStatus::Serving);
    }
}
