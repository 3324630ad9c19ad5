//! The way from a client to a service, over the network or within the process.

use std::sync::Arc;
use std::task::{Context, Poll};

use arrow_flight::flight_service_client::FlightServiceClient;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use http_body_util::BodyExt;
use tonic::Status;
use tonic::body::Body;
use tonic::service::Routes;
use tower::{BoxError, Service, ServiceExt};

use crate::auth::policy;
use crate::network::unreachable;
use crate::{Caller, Error, NetworkChannel, Result, retry};

/// The largest gRPC message that any Quadlake client or server accepts: 1 GiB.
pub const MAX_MESSAGE_BYTES: usize = 1 << 30;

/// What every generated client is built on. Cheap to clone.
#[derive(Debug, Clone)]
pub struct Channel(Transport);

#[derive(Debug, Clone)]
enum Transport {
    Network(NetworkChannel),
    InProcess(Routes),
}

impl Channel {
    /// Calls these services directly, with no socket.
    pub fn in_process(routes: Routes) -> Self {
        Self(Transport::InProcess(routes.prepare()))
    }

    /// Connects to `grpc[+tls]://HOST:PORT` now, and again whenever the connection is lost.
    pub async fn connect(address: &str) -> Result<Self> {
        let channel = NetworkChannel::connect(address).await?;
        Ok(Self(Transport::Network(channel)))
    }

    /// Like [`Self::connect`], but not before the first call.
    pub fn connect_lazy(address: &str) -> Result<Self> {
        let channel = NetworkChannel::lazy(address, None)?;
        Ok(Self(Transport::Network(channel)))
    }

    /// Makes one attempt at a call.
    pub(crate) async fn send(self, request: http::Request<Body>) -> Result<http::Response<Body>> {
        match self.0 {
            Transport::Network(channel) => {
                let address = Arc::clone(&channel.address);
                let response = channel.oneshot(request).await;
                let response = response.map_err(|error| unreachable(&address, &error))?;
                let lost = move |cause: Status| {
                    let message = format!("lost the connection to {address}: {}", cause.message());
                    Status::from(Error::Unavailable(message))
                };
                Ok(response.map(|body| Body::new(body.map_err(lost))))
            }
            Transport::InProcess(mut routes) => {
                // What the other side's gate would do.
                if policy::acts_for_caller(request.uri().path()) {
                    policy::authorize(&Caller::current(), request.uri().path())?;
                }
                let Ok(response) = routes.call(request).await;
                Ok(response)
            }
        }
    }
}

impl Service<http::Request<Body>> for Channel {
    type Response = http::Response<Body>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let failed = |error: Error| BoxError::from(Status::from(error));
        // A catalog in this process waits for its database by itself.
        if matches!(self.0, Transport::Network(_)) && retry::is_repeatable(request.uri().path()) {
            return retry::send(self.clone(), request).map_err(failed).boxed();
        }
        self.clone().send(request).map_err(failed).boxed()
    }
}

/// A Flight client that accepts messages up to [`MAX_MESSAGE_BYTES`].
pub fn flight_client(channel: Channel) -> FlightServiceClient<Channel> {
    FlightServiceClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES)
}
