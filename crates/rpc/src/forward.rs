//! Offering some of another service's methods on a server's own port.

use std::convert::Infallible;
use std::marker::PhantomData;
use std::task::{Context, Poll};

use futures::future::BoxFuture;
use tonic::Status;
use tonic::body::Body;
use tonic::server::NamedService;
use tower::{Service, ServiceExt};

use crate::{Channel, Error};

/// Stands in for the service `S`: passes calls of the listed methods on, and refuses the others.
#[derive(Clone)]
pub struct Forward<S> {
    target: Channel,
    methods: &'static [&'static str],
    service: PhantomData<fn() -> S>,
}

impl<S> Forward<S> {
    /// `methods` are spelled as in the `.proto` file.
    pub fn new(target: Channel, methods: &'static [&'static str]) -> Self {
        Self {
            target,
            methods,
            service: PhantomData,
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

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        let path = request.uri().path();
        let is_listed = self
            .methods
            .iter()
            .any(|method| path == format!("/{}/{method}", S::NAME));
        if !is_listed {
            let refusal = Error::PermissionDenied(format!("{path} is not open to clients"));
            return Box::pin(std::future::ready(Ok(Status::from(refusal).into_http())));
        }
        let response = self.target.clone().oneshot(request);
        Box::pin(async move {
            Ok(response
                .await
                .unwrap_or_else(|error| Status::from_error(error).into_http()))
        })
    }
}
