//! What every request to a listener goes through: who sent it, and whether they may.

use std::convert::Infallible;
use std::task::{Context, Poll};

use axum::response::IntoResponse;
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD as BASE64;
use futures::FutureExt;
use futures::future::BoxFuture;
use http::header::{AUTHORIZATION, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Version};
use tonic::Status;
use tonic::body::Body;
use tonic::service::Routes;
use tonic::transport::server::{TcpConnectInfo, TlsConnectInfo};
use tower::Service;

use crate::auth::{Tokens, policy};
use crate::call::Call;
use crate::follow::Followed;
use crate::{Caller, telemetry};

/// Names the client that a service is calling for, and that client's rights.
pub(crate) const ON_BEHALF_OF: HeaderName = HeaderName::from_static("quadlake-on-behalf-of-bin");

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Request = http::Request<Body>;
type Response = http::Response<Body>;

#[derive(Clone)]
pub(crate) struct Gate {
    pub routes: Routes,
    /// Absent if the listener asks for none.
    pub tokens: Option<Followed<Tokens>>,
    pub needs_certificate: bool,
}

impl Gate {
    fn identify(&self, request: &Request) -> Result<Caller, Status> {
        let tls = request.extensions().get::<TlsConnectInfo<TcpConnectInfo>>();
        if self.needs_certificate && tls.and_then(TlsConnectInfo::peer_certs).is_none() {
            return Err(Status::unauthenticated(
                "this server needs a client certificate (--tls-client-cert)",
            ));
        }
        let caller = match &self.tokens {
            None => Caller::unrestricted(),
            Some(tokens) => {
                let token = presented_token(request.headers()).ok_or_else(|| {
                    Status::unauthenticated(
                        "this server needs a token: send `authorization: Bearer TOKEN` (--token)",
                    )
                })?;
                let caller = tokens.borrow().find(&token).cloned();
                caller.ok_or_else(|| Status::unauthenticated("the token is not valid here"))?
            }
        };
        match request.headers().get(ON_BEHALF_OF) {
            None => Ok(caller),
            // Only one who may do anything can name another, so this never adds a right.
            Some(header) => (represented(header).filter(|_| caller.is_admin())).ok_or_else(|| {
                Status::permission_denied(
                    "only a token with admin on all tables can act for others",
                )
            }),
        }
    }

    fn metrics(&self, request: &Request) -> Response {
        match self.identify(request) {
            Ok(_) => plain(([(CONTENT_TYPE, OPEN_METRICS)], telemetry::render_metrics())),
            Err(refusal) => plain((
                StatusCode::UNAUTHORIZED,
                [(WWW_AUTHENTICATE, "Bearer")],
                refusal.message().to_owned(),
            )),
        }
    }

    fn grpc(&mut self, request: Request) -> BoxFuture<'static, Response> {
        let caller = self.identify(&request);
        let call = Call::begin(&request, caller.as_ref().ok());
        let admitted = caller.and_then(|caller| {
            policy::authorize(&caller, request.uri().path())?;
            Ok(caller)
        });
        match admitted {
            Ok(caller) => call.run(caller, self.routes.call(request)).boxed(),
            Err(refusal) => std::future::ready(call.refuse(refusal)).boxed(),
        }
    }
}

impl Service<Request> for Gate {
    type Response = Response;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let response = match request.uri().path() {
            "/healthz" => plain("ok"),
            "/metrics" => self.metrics(&request),
            // A web page can make a browser send HTTP/1 to a server on loopback that has no tokens.
            _ if request.version() != Version::HTTP_2 => plain((
                StatusCode::NOT_FOUND,
                "this is a gRPC server; plain HTTP has only /healthz and /metrics",
            )),
            path if path.starts_with("/grpc.health.v1.Health/") => {
                return self.routes.call(request).boxed();
            }
            _ => return self.grpc(request).map(Ok).boxed(),
        };
        std::future::ready(Ok(response)).boxed()
    }
}

/// The bearer token of a request. Clients that only know logins give it as the password.
pub fn presented_token(headers: &HeaderMap) -> Option<Vec<u8>> {
    let (scheme, value) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.trim().into());
    }
    let login = BASE64.decode(value.trim().trim_end_matches('=')).ok()?;
    let colon = login.iter().position(|&byte| byte == b':')?;
    (scheme.eq_ignore_ascii_case("basic")).then(|| login[colon + 1..].to_vec())
}

pub(crate) fn on_behalf_of(caller: &Caller) -> HeaderValue {
    let encoded = BASE64.encode(format!("{} {}", caller.name(), caller.rights()));
    encoded.try_into().expect("base64 is ASCII")
}

fn represented(header: &HeaderValue) -> Option<Caller> {
    let text = String::from_utf8(BASE64.decode(header).ok()?).ok()?;
    let (name, rights) = text.split_once(' ')?;
    Caller::new(name, rights).ok()
}

fn plain(answer: impl IntoResponse) -> Response {
    answer.into_response().map(Body::new)
}
