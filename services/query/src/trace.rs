//! Keeping all the work of a query in one trace, across calls and tasks.

use std::any::Any;

use datafusion::common::runtime::{JoinSetTracer, set_join_set_tracer};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use quadlake_rpc::{Result, in_current_call, telemetry};
use tracing::Instrument;

use crate::running::MessageStream;

type Output = Box<dyn Any + Send>;

/// Has the tasks that DataFusion spawns stay in the call that they work for. It costs each task a
/// little, so it is for processes that export traces.
pub fn trace_engine_tasks() {
    struct InCurrentCall;

    impl JoinSetTracer for InCurrentCall {
        fn trace_future(&self, task: BoxFuture<'static, Output>) -> BoxFuture<'static, Output> {
            in_current_call(task).boxed()
        }

        fn trace_block(
            &self,
            task: Box<dyn FnOnce() -> Output + Send>,
        ) -> Box<dyn FnOnce() -> Output + Send> {
            task
        }
    }

    // It fails only if this has been done already.
    let _ = set_join_set_tracer(&InCurrentCall);
}

/// Runs a ticket in the trace of the call that issued it. To a client that traces nothing, those
/// are two unrelated calls.
pub(crate) async fn execute(
    traceparent: Option<&str>,
    start: impl Future<Output = Result<MessageStream>>,
) -> Result<MessageStream> {
    let Some(traceparent) = traceparent else {
        return start.await;
    };
    let span = tracing::debug_span!("execute");
    telemetry::continue_trace(&span, traceparent);
    let mut rows = start.instrument(span.clone()).await?;
    Ok(stream::poll_fn(move |context| span.in_scope(|| rows.poll_next_unpin(context))).boxed())
}
