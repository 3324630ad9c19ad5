//! A connection to another process, with this one's credentials on every call.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use http::HeaderValue;
use http::header::AUTHORIZATION;
use tonic::body::Body;
use tonic::transport::{self, Endpoint};
use tower::Service;
use url::{Host, Url};

use crate::auth::policy;
use crate::gate::{ON_BEHALF_OF, on_behalf_of};
use crate::tls::Connector;
use crate::{Caller, Error, Outbound, Result, describe_error, telemetry};

/// How much of one stream may be in flight. HTTP/2's default of 64 KiB stalls record batches.
const STREAM_WINDOW_BYTES: u32 = 8 << 20;
/// The same towards a server, which holds this much for each upload that waits.
pub(crate) const UPLOAD_WINDOW_BYTES: u32 = 2 << 20;
/// Far above the stream window, so that streams nobody reads yet do not block the others.
pub(crate) const CONNECTION_WINDOW_BYTES: u32 = 1 << 30;
pub(crate) const FRAME_BYTES: u32 = 1 << 20;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Pings end the calls to a server that has frozen or vanished, which would otherwise hang.
const PING_AFTER: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(15);

/// For libraries that need tonic's own transport errors. Others use [`Channel`](crate::Channel).
#[derive(Debug, Clone)]
pub struct NetworkChannel {
    channel: transport::Channel,
    authorization: Option<HeaderValue>,
    pub(crate) address: Arc<str>,
}

impl NetworkChannel {
    /// Connects to `grpc[+tls]://HOST:PORT` at the first call, and again whenever the connection is
    /// lost. The server's certificate must be for `tls_name`, or without one for the host.
    pub fn lazy(address: &str, tls_name: Option<&str>) -> Result<Self> {
        let channel = match endpoint(address, tls_name, Outbound::get())? {
            (endpoint, None) => endpoint.connect_lazy(),
            (endpoint, Some(name)) => endpoint.connect_with_connector_lazy(Connector::new(&name)?),
        };
        Self::new(channel, address)
    }

    pub(crate) async fn connect(address: &str) -> Result<Self> {
        let channel = match endpoint(address, None, Outbound::get())? {
            (endpoint, None) => endpoint.connect().await,
            (endpoint, Some(name)) => {
                endpoint
                    .connect_with_connector(Connector::new(&name)?)
                    .await
            }
        };
        Self::new(channel.map_err(|e| unreachable(address, &e))?, address)
    }

    fn new(channel: transport::Channel, address: &str) -> Result<Self> {
        let token = Outbound::get().token.as_ref();
        let authorization = token.map(|token| {
            let mut header = HeaderValue::try_from(format!("Bearer {}", token.reveal()))
                .map_err(|_| Error::InvalidArgument("the token has a control character".into()))?;
            header.set_sensitive(true);
            Ok::<_, Error>(header)
        });
        Ok(Self {
            channel,
            authorization: authorization.transpose()?,
            address: address.into(),
        })
    }
}

impl Service<http::Request<Body>> for NetworkChannel {
    type Response = http::Response<Body>;
    type Error = transport::Error;
    type Future = transport::channel::ResponseFuture;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.channel.poll_ready(context)
    }

    fn call(&mut self, mut request: http::Request<Body>) -> Self::Future {
        let caller = Caller::current();
        let is_delegated = !caller.is_admin() && policy::acts_for_caller(request.uri().path());
        let headers = request.headers_mut();
        if let Some(authorization) = &self.authorization {
            headers.insert(AUTHORIZATION, authorization.clone());
        }
        if is_delegated {
            headers.insert(ON_BEHALF_OF, on_behalf_of(&caller));
        }
        telemetry::inject_trace(headers);
        self.channel.call(request)
    }
}

pub(crate) fn unreachable(address: &str, cause: &dyn std::error::Error) -> Error {
    let mut cause = describe_error(cause);
    // What each protocol makes of the other's first bytes.
    if cause.contains("frame with invalid size") || cause.contains("InvalidContentType") {
        cause.push_str(" (a server with TLS is grpc+tls://, and one without is grpc://)");
    } else if cause.contains("UnknownIssuer") {
        cause.push_str(" (name the server's authority with --tls-ca)");
    }
    Error::Unavailable(format!("cannot reach {address}: {cause}"))
}

/// With TLS, also the name that the server's certificate must be for.
fn endpoint(
    address: &str,
    tls_name: Option<&str>,
    outbound: &Outbound,
) -> Result<(Endpoint, Option<String>)> {
    let invalid = || {
        Error::InvalidArgument(format!(
            "{address:?} is not an address of the form grpc://HOST:PORT or grpc+tls://HOST:PORT"
        ))
    };
    let url = Url::parse(address).map_err(|_| invalid())?;
    let (Some(host), Some(port), "" | "/") = (url.host_str(), url.port(), url.path()) else {
        return Err(invalid());
    };
    let (scheme, tls_name) = match url.scheme() {
        "grpc" if outbound.token.is_some() && !outbound.tls_by_mesh && !is_loopback(host) => {
            return Err(Error::InvalidArgument(format!(
                "refusing to send a token to {address} in the clear: use grpc+tls://, or \
                 --tls-by-mesh if a service mesh encrypts the connection"
            )));
        }
        "grpc" => ("http", None),
        "grpc+tls" => ("https", Some(tls_name.unwrap_or(host).to_owned())),
        _ => return Err(invalid()),
    };
    let origin = format!("{scheme}://{host}:{port}").parse();
    // To tonic every connection is plain, since TLS is the connector's work.
    let endpoint = Endpoint::from_shared(format!("http://{host}:{port}"))
        .map_err(|_| invalid())?
        .origin(origin.map_err(|_| invalid())?)
        .tcp_nodelay(true)
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(PING_AFTER)
        .keep_alive_timeout(PING_TIMEOUT)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES);
    Ok((endpoint, tls_name))
}

fn is_loopback(host: &str) -> bool {
    match Host::parse(host) {
        Ok(Host::Ipv4(address)) => address.is_loopback(),
        Ok(Host::Ipv6(address)) => address.is_loopback(),
        _ => host == "localhost",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_need_scheme_host_and_port() {
        for bad in ["localhost:1", "http://localhost:1", "grpc://localhost", ""] {
            let error = endpoint(bad, None, &Outbound::default()).unwrap_err();
            assert!(error.to_string().contains("grpc://HOST:PORT"), "{bad}");
        }
    }

    /// An endpoint is only settings: nothing is resolved or connected to.
    #[test]
    fn a_token_leaves_the_machine_only_encrypted() {
        let mut outbound = Outbound {
            token: Some("0123456789abcdef".into()),
            ..Outbound::default()
        };
        for near in [
            "grpc://127.0.0.2:1",
            "grpc://[::1]:1",
            "grpc://localhost:80/",
        ] {
            assert!(endpoint(near, None, &outbound).is_ok(), "{near}");
        }
        let error = endpoint("grpc://lake.invalid:1", None, &outbound).unwrap_err();
        assert!(error.to_string().contains("--tls-by-mesh"), "{error}");
        outbound.tls_by_mesh = true;
        assert!(endpoint("grpc://lake.invalid:1", None, &outbound).is_ok());
    }
}
