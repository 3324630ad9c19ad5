//! The way from a client to a service, over the network or within the process.

use std::task::{Context, Poll};
use std::time::Duration;

use arrow_flight::flight_service_client::FlightServiceClient;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use tonic::body::Body;
use tonic::service::Routes;
use tonic::transport::Endpoint;
use tower::{BoxError, Service};
use url::Url;

use crate::{Error, Result, describe_error};

/// The largest gRPC message that any Quadlake client or server accepts: 1 GiB.
pub const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// How much of one stream may be in flight. HTTP/2's default of 64 KiB stalls record batches.
pub(crate) const STREAM_WINDOW_BYTES: u32 = 8 << 20;
/// Far above the stream window, so that streams nobody reads yet do not block the others.
pub(crate) const CONNECTION_WINDOW_BYTES: u32 = 1 << 30;
pub(crate) const FRAME_BYTES: u32 = 1 << 20;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// What every generated client is built on. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Channel(Transport);

#[derive(Debug, Clone)]
enum Transport {
    Network(tonic::transport::Channel),
    InProcess(Routes),
}

impl Channel {
    /// Calls these services directly, with no socket.
    pub fn in_process(routes: Routes) -> Self {
        Self(Transport::InProcess(routes.prepare()))
    }

    /// Connects to `grpc://HOST:PORT` now, and again whenever the connection is lost.
    pub async fn connect(address: &str) -> Result<Self> {
        let channel = network_endpoint(address)?
            .connect()
            .await
            .map_err(|error| {
                Error::Unavailable(format!(
                    "cannot reach {address}: {}",
                    describe_error(&error)
                ))
            })?;
        Ok(Self(Transport::Network(channel)))
    }

    /// Like [`Self::connect`], but not before the first call.
    pub fn connect_lazy(address: &str) -> Result<Self> {
        let channel = network_endpoint(address)?.connect_lazy();
        Ok(Self(Transport::Network(channel)))
    }
}

impl Service<http::Request<Body>> for Channel {
    type Response = http::Response<Body>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        match &mut self.0 {
            Transport::Network(channel) => channel.poll_ready(context).map_err(Into::into),
            Transport::InProcess(_) => Poll::Ready(Ok(())),
        }
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        match &mut self.0 {
            Transport::Network(channel) => channel.call(request).err_into().boxed(),
            Transport::InProcess(routes) => routes.call(request).err_into().boxed(),
        }
    }
}

/// The settings of a connection to `grpc://HOST:PORT`, for libraries that need tonic's own channel.
pub fn network_endpoint(address: &str) -> Result<Endpoint> {
    let invalid = || {
        Error::InvalidArgument(format!(
            "{address:?} is not an address of the form grpc://HOST:PORT"
        ))
    };
    let url = Url::parse(address).map_err(|_| invalid())?;
    let ("grpc", Some(host), Some(port), "" | "/") =
        (url.scheme(), url.host_str(), url.port(), url.path())
    else {
        return Err(invalid());
    };
    Ok(Endpoint::from_shared(format!("http://{host}:{port}"))
        .map_err(|_| invalid())?
        .tcp_nodelay(true)
        .connect_timeout(CONNECT_TIMEOUT)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES))
}

/// A Flight client that accepts messages up to [`MAX_MESSAGE_BYTES`].
pub fn flight_client(channel: Channel) -> FlightServiceClient<Channel> {
    FlightServiceClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_need_scheme_host_and_port() {
        for good in [
            "grpc://127.0.0.1:1",
            "grpc://[::1]:1",
            "grpc://localhost:80/",
        ] {
            assert!(network_endpoint(good).is_ok(), "{good}");
        }
        for bad in ["localhost:1", "http://localhost:1", "grpc://localhost", ""] {
            let error = network_endpoint(bad).unwrap_err();
            assert!(error.to_string().contains("grpc://HOST:PORT"), "{bad}");
        }
    }
}
