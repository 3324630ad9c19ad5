//! What a server tells its operator: Prometheus metrics and OpenTelemetry traces.

mod metrics;
mod traces;

pub use metrics::register_gauge;
pub(crate) use metrics::{
    count_call_begun, count_call_ended, count_catalog_retry, count_store_request, render_metrics,
};
pub use traces::{TraceExport, continue_trace, current_trace};
pub(crate) use traces::{adopt_trace, inject_trace, trace_id};
