//! The root of a task on a worker.
//!
//! datafusion-distributed ends a task's rows as if they were whole when the task panics, and keeps
//! a task's plan, with all that its joins hold, for some time after the query. This node turns the
//! first into an error, and frees the plan as soon as the query node hangs up.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;
use datafusion::common::runtime::SpawnedTask;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use quadlake_rpc::Error;
use quadlake_rpc::v1::StageNode;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::report::Output;
use super::{Plan, broadcast, fault};
use crate::catalog::external;

/// Words an error for the client, and finds its kind.
pub(super) type Explain = fn(DataFusionError) -> Error;

tokio::task_local! {
    static TASK_END: CancellationToken;
}

/// Serves a call to a worker. A task that the call sets up stops, and is freed, at `end`.
pub fn with_task_end<F: Future>(
    end: CancellationToken,
    call: F,
) -> impl Future<Output = F::Output> {
    TASK_END.scope(end, call)
}

#[derive(Debug)]
pub(super) struct TaskExec {
    /// Gone once the task has ended.
    plan: Arc<Mutex<Option<Plan>>>,
    properties: Arc<PlanProperties>,
    end: CancellationToken,
    explain: Explain,
    /// Counted only if it is to be reported.
    output: Option<Arc<Output>>,
    is_broadcast: bool,
}

impl TaskExec {
    pub fn new(plan: Plan, stage: StageNode, explain: Explain) -> Result<Self> {
        let end = TASK_END.try_with(Clone::clone);
        let end = end.map_err(|_| internal_datafusion_err!("a task came without a call"))?;
        let properties = Arc::clone(plan.properties());
        let plan = Arc::new(Mutex::new(Some(plan)));
        let (ended, held) = (end.clone().cancelled_owned(), Arc::clone(&plan));
        tokio::spawn(async move {
            ended.await;
            held.lock().take();
        });
        Ok(Self {
            plan,
            properties,
            end,
            explain,
            output: stage.reports.then(Arc::default),
            is_broadcast: stage.is_broadcast,
        })
    }
}

fn ended() -> DataFusionError {
    external(Error::Unavailable(
        "a worker has lost the query node".into(),
    ))
}

async fn forward(
    mut rows: SendableRecordBatchStream,
    sender: mpsc::Sender<RecordBatch>,
    output: Option<Arc<Output>>,
) -> Result<()> {
    let began = Instant::now();
    while let Some(batch) = rows.try_next().await? {
        output.iter().for_each(|output| output.add(&batch, began));
        if sender.send(batch).await.is_err() {
            break;
        }
    }
    output.iter().for_each(|output| output.note_time(began));
    Ok(())
}

impl DisplayAs for TaskExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for TaskExec {
    fn name(&self) -> &str {
        Self::static_name()
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        Vec::new()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (plan, output) = (self.plan.lock().clone(), self.output.clone());
        let (sender, mut receiver) = mpsc::channel(1);
        let pool = self.is_broadcast.then(|| Arc::clone(context.memory_pool()));
        let work = async move {
            let plan = plan.ok_or_else(ended)?;
            let mut rows = plan.execute(partition, context)?;
            if let Some(pool) = pool {
                rows = broadcast::within_limit(rows, pool);
            }
            forward(rows, sender, output).await
        };
        let work = SpawnedTask::spawn(self.end.clone().run_until_cancelled_owned(work));
        let explain = self.explain;
        let verdict = stream::once(work.join()).filter_map(move |joined| {
            let error = match joined {
                Ok(Some(outcome)) => outcome.err(),
                Ok(None) => Some(ended()),
                Err(panic) => Some(external(panic)),
            };
            let error = error.map(|error| fault::for_sending(explain(fault::received(error))));
            std::future::ready(error.map(Err))
        });
        let rows = stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok);
        let rows = RecordBatchStreamAdapter::new(self.schema(), rows.chain(verdict));
        Ok(Box::pin(rows))
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let plan = self.plan.lock().clone()?;
        Some(self.output.as_ref()?.report(&plan))
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::DataType;
    use datafusion::logical_expr::{Volatility, create_udf};
    use datafusion::physical_plan::collect;
    use datafusion::prelude::SessionContext;

    use super::*;

    async fn task(session: &SessionContext, sql: &str, end: &CancellationToken) -> (Plan, Plan) {
        let query = session.sql(sql).await.unwrap();
        let plan = query.create_physical_plan().await.unwrap();
        let explain: Explain = |error| Error::Internal(error.to_string());
        let task =
            async { TaskExec::new(Arc::clone(&plan), StageNode::default(), explain).unwrap() };
        let task = with_task_end(end.clone(), task).await;
        (Arc::new(task), plan)
    }

    #[tokio::test]
    async fn a_panic_is_an_error_and_not_the_end_of_the_rows() {
        let session = SessionContext::new();
        let kernel = Arc::new(|_: &[_]| panic!("out of cheese"));
        let fault = create_udf(
            "fault",
            vec![],
            DataType::Int64,
            Volatility::Volatile,
            kernel,
        );
        session.register_udf(fault);
        let (task, _) = task(&session, "SELECT fault()", &CancellationToken::new()).await;

        let error = collect(task, session.task_ctx()).await.unwrap_err();
        assert!(error.to_string().contains("out of cheese"), "{error}");
    }

    #[tokio::test]
    async fn a_task_that_has_ended_frees_its_plan_and_gives_no_short_answer() {
        let (session, end) = (SessionContext::new(), CancellationToken::new());
        let (task, plan) = task(&session, "SELECT * FROM range(1000000)", &end).await;
        let mut rows = task.execute(0, session.task_ctx()).unwrap();
        assert!(rows.try_next().await.unwrap().is_some());

        end.cancel();
        assert!(rows.try_collect::<Vec<_>>().await.is_err());
        assert_eq!(Arc::strong_count(&plan), 1);
    }
}
