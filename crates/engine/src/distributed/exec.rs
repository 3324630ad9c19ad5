//! The root of a plan that runs across workers.

use std::fmt;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext, async_try_stream};
use datafusion::physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::TryStreamExt;
use parking_lot::Mutex;
use url::Url;

use super::attempt::Attempt;
use super::{Cluster, Plan, fault, report};

/// A query that itself brings workers down must not get to all of them.
const MOST_ATTEMPTS: usize = 3;

/// Splits a plan among the workers and runs it. If one is lost before the first row, it starts
/// again on those that are left.
#[derive(Debug)]
pub(super) struct OnWorkersExec {
    query: Arc<Query>,
    properties: Arc<PlanProperties>,
}

#[derive(Debug)]
struct Query {
    /// As for one machine. Only copies of it run.
    plan: Plan,
    cluster: Arc<Cluster>,
    reports: bool,
    /// The attempt that succeeded, and its number, if it is to be reported.
    finished: Mutex<Option<(Attempt, usize)>>,
}

impl OnWorkersExec {
    pub fn new(plan: Plan, cluster: Arc<Cluster>, reports: bool) -> Self {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(plan.schema()),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Both,
            Boundedness::Bounded,
        );
        Self {
            query: Arc::new(Query {
                plan,
                cluster,
                reports,
                finished: Mutex::default(),
            }),
            properties: Arc::new(properties),
        }
    }
}

impl Query {
    /// Whether an attempt that found something unavailable may fare better now. It will not if
    /// that was the object store, whose client has tried again already.
    async fn has_lost_worker(&self, attempt: &Attempt) -> bool {
        let live = self.cluster.members.refresh().await;
        let is_gone = |url: &Url| live.iter().all(|member| member.url != *url);
        attempt.watch.has_lost_worker() || attempt.workers.iter().any(is_gone)
    }
}

impl DisplayAs for OnWorkersExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let Query { plan, cluster, .. } = &*self.query;
        let workers = cluster.members.last_seen();
        if format == DisplayFormatType::TreeRender {
            return writeln!(f, "workers={}", workers.len());
        }
        if let Some((attempt, number)) = &*self.query.finished.lock() {
            return report::write_run(f, attempt, *number, format == DisplayFormatType::Verbose);
        }
        match Attempt::new(plan, cluster, &workers, false) {
            Ok(attempt) => report::write_plan(f, &attempt),
            Err(error) => write!(f, "OnWorkersExec: {error}"),
        }
    }
}

impl ExecutionPlan for OnWorkersExec {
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

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let query = Arc::clone(&self.query);
        let rows = async_try_stream(move |mut emitter| async move {
            let (cluster, mut has_sent, mut number) = (&*query.cluster, false, 1);
            loop {
                let workers = cluster.members.last_seen();
                let attempt = Attempt::new(&query.plan, cluster, &workers, query.reports)?;
                let mut rows = attempt.run(cluster, &context)?;
                let error = loop {
                    match rows.try_next().await {
                        Ok(Some(batch)) if batch.num_rows() == 0 => {}
                        Ok(Some(batch)) => {
                            has_sent = true;
                            emitter.emit(batch).await;
                        }
                        Ok(None) => {
                            *query.finished.lock() = query.reports.then_some((attempt, number));
                            return Ok(());
                        }
                        Err(error) => break error,
                    }
                };
                drop(rows);
                let may_retry =
                    !has_sent && number < MOST_ATTEMPTS && fault::is_unavailable(&error);
                if !(may_retry && query.has_lost_worker(&attempt).await) {
                    return Err(error);
                }
                tracing::warn!(error = %error.find_root().strip_backtrace(), "a query starts again");
                number += 1;
            }
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }
}
