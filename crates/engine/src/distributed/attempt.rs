//! One try at a query, on the workers that are there at the time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion_distributed::{
    DistributedExt, RouteTasksEvent, RouteTasksEventResponse, RouteTasksHandler, TaskMetrics,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use url::Url;
use uuid::Uuid;

use super::link::Links;
use super::members::Member;
use super::report::TaskReport;
use super::split::Splitter;
use super::{Cluster, Plan, fault};

#[derive(Debug)]
pub(super) struct Attempt {
    id: Uuid,
    pub workers: Vec<Url>,
    /// The query node's part, with the stages under it. It has one partition.
    pub plan: Plan,
    pub watch: Arc<Watch>,
}

impl Attempt {
    pub fn new(plan: &Plan, cluster: &Cluster, members: &[Member], reports: bool) -> Result<Self> {
        let workers: Vec<Url> = members.iter().map(|member| member.url.clone()).collect();
        let (id, plan) = (Uuid::new_v4(), reset_plan_states(Arc::clone(plan))?);
        let plan = Splitter::new(id, &workers, cluster.least_bytes, reports).split(plan)?;
        Ok(Self {
            id,
            workers,
            plan,
            watch: Arc::default(),
        })
    }

    /// The query's rows, or the first error of any task. Dropping the stream ends all tasks.
    pub fn run(
        &self,
        cluster: &Cluster,
        context: &TaskContext,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let rows = self.plan.execute(0, self.context(cluster, context))?;
        let watch = Arc::clone(&self.watch);
        let rows = rows.take_until(watch.failed.clone().cancelled_owned());
        let verdict = stream::iter([watch]).filter_map(async |watch| {
            let error = Arc::clone(watch.failure.get()?);
            Some(Err(DataFusionError::Shared(error)))
        });
        Ok(rows.chain(verdict).map_err(fault::received).boxed())
    }

    fn context(&self, cluster: &Cluster, context: &TaskContext) -> Arc<TaskContext> {
        let mut config = context.session_config().clone();
        config.set_distributed_channel_resolver(Links {
            channels: Arc::clone(&cluster.members.channels),
            watch: Some(Arc::clone(&self.watch)),
        });
        config.set_distributed_route_tasks_handler(InTurn {
            workers: self.workers.clone(),
            first: self.id.as_u64_pair().1 as u32 as usize,
        });
        Arc::new(TaskContext::new(
            context.task_id(),
            context.session_id(),
            config,
            context.scalar_functions().clone(),
            context.higher_order_functions().clone(),
            context.aggregate_functions().clone(),
            context.window_functions().clone(),
            context.runtime_env(),
        ))
    }
}

/// Gives a stage's nth task to the nth worker, for which its shares were cut. A stage of a single
/// task goes to a worker that differs from query to query.
struct InTurn {
    workers: Vec<Url>,
    first: usize,
}

impl RouteTasksHandler for InTurn {
    fn handle(&self, stage: RouteTasksEvent) -> Option<Result<RouteTasksEventResponse>> {
        let urls = match stage.task_count {
            1 => vec![self.workers[self.first.checked_rem(self.workers.len())?].clone()],
            _ => self.workers.clone(),
        };
        Some(Ok(RouteTasksEventResponse::new(urls)))
    }
}

/// What the connections of an attempt have seen.
#[derive(Debug, Default)]
pub(super) struct Watch {
    failure: OnceLock<Arc<DataFusionError>>,
    failed: CancellationToken,
    lost_worker: AtomicBool,
    reports: Mutex<Vec<TaskReport>>,
}

impl Watch {
    /// Ends the attempt with this error, unless another came first.
    pub fn fail(&self, error: DataFusionError) -> DataFusionError {
        let error = Arc::clone(self.failure.get_or_init(|| Arc::new(error)));
        self.failed.cancel();
        DataFusionError::Shared(error)
    }

    pub fn lose_worker(&self) {
        self.lost_worker.store(true, Ordering::Release);
    }

    pub fn has_lost_worker(&self) -> bool {
        self.lost_worker.load(Ordering::Acquire)
    }

    pub fn record(&self, stage: usize, worker: &Url, shuffles: bool, metrics: &TaskMetrics) {
        let report = TaskReport::read(stage, worker, shuffles, metrics);
        self.reports.lock().extend(report);
    }

    /// Those of the tasks that have ended.
    pub fn reports(&self) -> Vec<TaskReport> {
        self.reports.lock().clone()
    }
}
