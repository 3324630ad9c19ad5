//! Offering another server's service on a server's own port.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use tonic::Status;
use tonic::body::Body;
use tonic::server::NamedService;
use tower::Service;

use crate::{Channel, Error};

/// Stands in for the service `S`, and passes its calls on to a channel.
#[derive(Clone)]
pub struct Forward<S> {
    target: Channel,
    only: Option<&'static [&'static str]>,
    service: PhantomData<fn() -> S>,
}

impl<S> Forward<S> {
    pub fn to(target: Channel) -> Self {
        Self {
            target,
            only: None,
            service: PhantomData,
        }
    }

    /// Refuses all methods but these, spelled as in the `.proto` file.
    pub fn only(self, methods: &'static [&'static str]) -> Self {
        Self {
            only: Some(methods),
            ..self
        }
    }
}

impl<S: NamedService> NamedService for Forward<S> {
    const NAME: &'static str = S::NAME;
}

impl<S: NamedService> Service<http::Request<Body>> for Forward<S> {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: http::Request<Body>) -> Self::Future {
        let path = request.uri().path();
        let is_called = |method| path == format!("/{}/{method}", S::NAME);
        if self
            .only
            .is_some_and(|methods| !methods.iter().any(is_called))
        {
            let refusal = Error::PermissionDenied(format!("{path} is not open to clients"));
            return Box::pin(std::future::ready(Ok(Status::from(refusal).into_http())));
        }
        // The target hears from this server who the caller is, and never sees the client's token.
        request.headers_mut().remove(http::header::AUTHORIZATION);
        let response = self.target.clone().send(request);
        Box::pin(async move {
            Ok(response
                .await
                .unwrap_or_else(|error| Status::from(error).into_http()))
        })
    }
}
