//! Running a plan into a stream of Flight messages, and stopping it.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Weak};

use arrow::datatypes::SchemaRef;
use arrow_flight::FlightData;
use bytes::Bytes;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use quadlake_rpc::{Error, Result};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::encode::{Messages, schema_message};
use crate::error::{from_engine, from_panic};
use crate::pools::Pools;
use crate::weight::Weight;

/// How far a query may run ahead of its client.
const BUFFERED_MESSAGES: usize = 4;

pub(crate) type MessageStream = BoxStream<'static, Result<FlightData>>;

/// A plan that has not run yet.
#[derive(Clone)]
pub(crate) struct Planned {
    pub(crate) plan: Arc<dyn ExecutionPlan>,
    /// The result's columns, as the client gets them.
    pub(crate) schema: SchemaRef,
    pub(crate) weight: Weight,
}

impl Planned {
    /// Runs the plan until it ends or fails, `cancel` fires, or the stream is dropped.
    pub(crate) fn run(
        self,
        pools: &Pools,
        context: Arc<TaskContext>,
        cancel: Arc<CancellationToken>,
    ) -> MessageStream {
        let partitions = self.plan.output_partitioning().partition_count();
        let messages = |index| partition_messages(&self, index, Arc::clone(&context));
        let rows = if self.weight == Weight::Light {
            stream::select_all((0..partitions).map(|index| Box::pin(messages(index)))).boxed()
        } else {
            // Each partition encodes its own batches, so that this too uses all cores.
            let (sender, mut receiver) = mpsc::channel(BUFFERED_MESSAGES);
            let tasks: Vec<_> = (0..partitions)
                .map(|index| {
                    let work = forward(messages(index), sender.clone());
                    let work = CancellationToken::clone(&cancel).run_until_cancelled_owned(work);
                    pools.spawn(self.weight, work)
                })
                .collect();
            stream::poll_fn(move |context| {
                let _abort_on_drop = &tasks;
                receiver.poll_recv(context)
            })
            .boxed()
        };
        // A cancelled query ends with an error, so that no client takes a part for the whole.
        let rows = rows.take_until(CancellationToken::clone(&cancel).cancelled_owned());
        let verdict = stream::iter([cancel]).filter_map(|cancel| {
            std::future::ready(cancel.is_cancelled().then(|| Err(cancelled())))
        });
        stream::iter([Ok(schema_message(&self.schema))])
            .chain(rows)
            .chain(verdict)
            .boxed()
    }
}

pub(crate) fn cancelled() -> Error {
    Error::Cancelled("the query was cancelled".into())
}

/// Starts the partition when first polled, since operators spawn tasks on the runtime at hand.
fn partition_messages(
    planned: &Planned,
    index: usize,
    context: Arc<TaskContext>,
) -> impl Stream<Item = Result<FlightData>> + Send + use<> {
    let (plan, schema) = (Arc::clone(&planned.plan), Arc::clone(&planned.schema));
    let messages = stream::once(async move { plan.execute(index, context) })
        .try_flatten()
        .map_err(from_engine)
        .map_ok(move |batch| stream::iter(Messages::new(batch, Arc::clone(&schema))))
        .try_flatten();
    AssertUnwindSafe(messages)
        .catch_unwind()
        .map(|outcome| outcome.unwrap_or_else(|payload| Err(from_panic(payload))))
}

async fn forward(
    messages: impl Stream<Item = Result<FlightData>>,
    sender: mpsc::Sender<Result<FlightData>>,
) {
    let mut messages = std::pin::pin!(messages);
    while let Some(message) = messages.next().await {
        let failed = message.is_err();
        if sender.send(message).await.is_err() || failed {
            return;
        }
    }
}

/// The queries that this node runs, by the id in their ticket.
#[derive(Default)]
pub(crate) struct Running(Mutex<HashMap<Bytes, Weak<CancellationToken>>>);

impl Running {
    /// Lists a query for as long as the token is kept.
    pub(crate) fn register(&self, id: Bytes) -> Arc<CancellationToken> {
        let mut running = self.0.lock();
        running.retain(|_, token| token.strong_count() > 0);
        let entry = running.entry(id).or_default();
        let token = entry.upgrade().unwrap_or_default();
        *entry = Arc::downgrade(&token);
        token
    }

    /// Cancels a query, and says whether it was running.
    pub(crate) fn cancel(&self, id: &Bytes) -> bool {
        let token = self.0.lock().get(id).and_then(Weak::upgrade);
        token.inspect(|token| token.cancel()).is_some()
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::DataType;
    use datafusion::logical_expr::{Volatility, create_udf};
    use datafusion::prelude::SessionContext;

    use super::*;

    #[tokio::test]
    async fn a_panic_is_the_querys_error() {
        let session = SessionContext::new();
        let fault = Arc::new(|_: &[_]| panic!("out of cheese"));
        session.register_udf(create_udf(
            "fault",
            vec![],
            DataType::Int64,
            Volatility::Volatile,
            fault,
        ));
        let pools = Pools::new().unwrap();

        for weight in [Weight::Light, Weight::Medium, Weight::Heavy] {
            let query = session
                .sql("SELECT sum(fault()) FROM range(100000)")
                .await
                .unwrap();
            let plan = query.create_physical_plan().await.unwrap();
            let planned = Planned {
                schema: plan.schema(),
                plan,
                weight,
            };
            let messages = planned.run(&pools, session.task_ctx(), Arc::default());
            let error = messages.try_collect::<Vec<_>>().await.unwrap_err();
            assert!(
                matches!(&error, Error::Internal(why) if why.contains("out of cheese")),
                "{error}"
            );
        }
    }
}
