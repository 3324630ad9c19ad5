//! One gRPC call on a server, to its last message: its scope, its panics, and the record of it.

use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Instant;

use bytes::Bytes;
use futures::FutureExt;
use http::{HeaderMap, Uri};
use http_body::Frame;
use tonic::body::Body;
use tonic::{Code, Status};
use tracing::{Instrument, Span, field};

use crate::{Caller, telemetry};

/// Logs and counts the call when dropped.
pub(crate) struct Call {
    uri: Uri,
    caller: Option<Caller>,
    span: Span,
    began: Instant,
    was_admitted: bool,
    /// Absent if the client hung up first.
    outcome: Option<Status>,
}

impl Call {
    pub fn begin(request: &http::Request<Body>, caller: Option<&Caller>) -> Self {
        let span = tracing::debug_span!(
            "call",
            otel.name = request.uri().path().trim_start_matches('/'),
            otel.kind = "server",
            otel.status_code = field::Empty,
            rpc.system = "grpc",
            rpc.grpc.status_code = field::Empty,
            caller = caller.map(Caller::name),
        );
        telemetry::adopt_trace(&span, request.headers());
        telemetry::count_call_begun();
        Self {
            uri: request.uri().clone(),
            caller: caller.cloned(),
            span,
            began: Instant::now(),
            was_admitted: false,
            outcome: None,
        }
    }

    pub fn refuse(mut self, refusal: Status) -> http::Response<Body> {
        self.outcome.insert(refusal).clone().into_http()
    }

    pub async fn run(
        mut self,
        caller: Caller,
        handler: impl Future<Output = Result<http::Response<Body>, Infallible>>,
    ) -> http::Response<Body> {
        self.was_admitted = true;
        let handler = caller.clone().scope(handler.instrument(self.span.clone()));
        let Ok(Ok(response)) = AssertUnwindSafe(handler).catch_unwind().await else {
            return self.refuse(fault());
        };
        self.outcome = Status::from_header_map(response.headers());
        if self.outcome.is_some() {
            return response;
        }
        let call = self;
        response.map(|body| Body::new(Messages { body, caller, call }))
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let code = self.outcome.as_ref().map_or(Code::Cancelled, Status::code);
        let (method, seconds) = (self.uri.path(), self.began.elapsed().as_secs_f64());
        // Anyone can make up paths, and each would be a new series.
        let is_real = self.was_admitted && code != Code::Unimplemented;
        telemetry::count_call_ended(if is_real { method } else { "other" }, code, seconds);

        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(
                    method,
                    ?code,
                    seconds,
                    caller = self.caller.as_ref().map(Caller::name),
                    error = (self.outcome.as_ref().map(Status::message)).filter(|m| !m.is_empty()),
                    trace_id = telemetry::trace_id(&self.span),
                    "call ended"
                )
            };
        }
        self.span.record("rpc.grpc.status_code", code as i32);
        match code {
            // Drivers try optional calls as a matter of course.
            Code::Ok | Code::Cancelled | Code::NotFound | Code::Unimplemented => log!(debug),
            Code::Internal | Code::Unavailable | Code::Unknown | Code::DataLoss => {
                self.span.record("otel.status_code", "error");
                log!(warn)
            }
            _ => log!(info),
        }
    }
}

/// The panic itself is in the log.
fn fault() -> Status {
    Status::internal("the call met a fault in the server; see its log")
}

/// A response's body. Streaming handlers do their work while it is polled.
struct Messages {
    body: Body,
    caller: Caller,
    call: Call,
}

impl http_body::Body for Messages {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Self { body, caller, call } = self.get_mut();
        let _entered = call.span.enter();
        let poll = AssertUnwindSafe(|| Pin::new(&mut *body).poll_frame(context));
        let outcome = caller.clone().sync_scope(|| catch_unwind(poll));
        let poll = outcome.unwrap_or_else(|_| {
            *body = Body::empty();
            let mut trailers = HeaderMap::new();
            let written = fault().add_header(&mut trailers);
            Poll::Ready(Some(written.map(|()| Frame::trailers(trailers))))
        });
        match &poll {
            Poll::Ready(Some(Ok(frame))) => {
                call.outcome = frame.trailers_ref().and_then(Status::from_header_map);
            }
            Poll::Ready(Some(Err(status))) => call.outcome = Some(status.clone()),
            _ => {}
        }
        poll
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
