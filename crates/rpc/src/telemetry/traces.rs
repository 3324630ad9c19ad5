//! Traces: W3C `traceparent` between services, and OTLP to a collector.

use std::collections::HashMap;
use std::time::Duration;

use http::HeaderMap;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{TraceContextExt, TracerProvider};
use opentelemetry_otlp::{SpanExporter, WithTonicConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracerProvider, Tracer};
use tonic::transport::Endpoint;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

use crate::{Error, Result, describe_error};

const TRACEPARENT: &str = "traceparent";

const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);
/// A collector that is away must not keep a server from ending.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// Sends spans to a collector, in batches, from a thread of its own. A full queue drops them.
pub struct TraceExport(SdkTracerProvider);

impl TraceExport {
    /// Starts to export over OTLP/gRPC, within a tokio runtime. The sampler and the batches follow
    /// the standard `OTEL_*` variables, and `OTEL_SERVICE_NAME` beats `service`.
    pub fn start(collector: &str, service: String) -> Result<Self> {
        let failed = |error: &dyn std::error::Error| {
            let cause = describe_error(error);
            Error::InvalidArgument(format!("cannot send traces to {collector}: {cause}"))
        };
        if !collector.starts_with("http://") && !collector.starts_with("https://") {
            return Err(failed(&std::io::Error::other("use http[s]://HOST:PORT")));
        }
        let endpoint = Endpoint::new(collector.to_owned()).map_err(|error| failed(&error))?;
        let exporter = SpanExporter::builder()
            .with_tonic()
            .with_channel(endpoint.timeout(EXPORT_TIMEOUT).connect_lazy())
            .build()
            .map_err(|error| failed(&error))?;
        let service = std::env::var("OTEL_SERVICE_NAME").unwrap_or(service);
        let provider = SdkTracerProvider::builder()
            .with_resource(Resource::builder().with_service_name(service).build())
            .with_batch_exporter(exporter);
        Ok(Self(provider.build()))
    }

    pub fn tracer(&self) -> Tracer {
        self.0.tracer("quadlake")
    }

    /// Sends what is left. Blocks, and needs the runtime still running.
    pub fn finish(self) {
        if let Err(error) = self.0.shutdown_with_timeout(FLUSH_TIMEOUT) {
            tracing::warn!(%error, "the last spans were not sent");
        }
    }
}

/// The `traceparent` of the running span, if it is traced.
pub fn current_trace() -> Option<String> {
    let span = Some(Span::current()).filter(|span| !span.is_disabled())?;
    let mut fields = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut fields);
    fields.remove(TRACEPARENT)
}

/// Makes a span that has not been entered a child of the one that `traceparent` names.
pub fn continue_trace(span: &Span, traceparent: &str) {
    if !span.is_disabled() {
        let fields = HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]);
        // This fails only if nothing exports traces.
        let _ = span.set_parent(TraceContextPropagator::new().extract(&fields));
    }
}

pub(crate) fn inject_trace(headers: &mut HeaderMap) {
    if let Some(value) = current_trace().and_then(|trace| trace.try_into().ok()) {
        headers.insert(TRACEPARENT, value);
    }
}

pub(crate) fn adopt_trace(span: &Span, headers: &HeaderMap) {
    if let Some(Ok(traceparent)) = headers.get(TRACEPARENT).map(|value| value.to_str()) {
        continue_trace(span, traceparent);
    }
}

pub(crate) fn trace_id(span: &Span) -> Option<String> {
    let context = span.context();
    let span = context.span();
    (span.span_context().is_valid()).then(|| span.span_context().trace_id().to_string())
}
