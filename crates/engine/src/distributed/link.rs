//! The connections to workers, from a query node and from other workers.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use datafusion::common::{DataFusionError, Result, internal_err};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion_distributed::grpc::{BoxCloneSyncChannel, create_worker_client};
use datafusion_distributed::{
    ChannelResolver, CoordinatorToWorkerMsg, ExecuteTaskRequest, GetWorkerInfoRequest,
    GetWorkerInfoResponse, MaybeEncoded, SetPlanRequest, WorkerChannel, WorkerToCoordinatorMsg,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use http::HeaderMap;
use moka::sync::Cache;
use quadlake_rpc::{Error, NetworkChannel};
use tokio::runtime::Handle;
use url::Url;

use super::attempt::Watch;
use super::stage::StageExec;
use super::{codec, fault};
use crate::catalog::external;

/// How long a process keeps the connection to a worker that it no longer calls.
const KEEP_IDLE: Duration = Duration::from_secs(300);

/// One connection to each worker.
#[derive(Debug)]
pub(super) struct Channels {
    open: Cache<Url, NetworkChannel>,
    /// On a query's threads, a connection would miss its pings.
    runtime: Handle,
}

impl Channels {
    /// The connections will live on the current runtime.
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            open: Cache::builder().time_to_idle(KEEP_IDLE).build(),
            runtime: Handle::current(),
        })
    }

    pub fn client(&self, url: &Url) -> quadlake_rpc::Result<Box<dyn WorkerChannel>> {
        let open = || {
            let _entered = self.runtime.enter();
            NetworkChannel::lazy(&url[..url::Position::AfterPort], url.fragment())
        };
        let channel = self.open.try_get_with_by_ref(url, open);
        let channel = channel.map_err(Arc::unwrap_or_clone)?;
        Ok(create_worker_client(BoxCloneSyncChannel::new(channel)))
    }
}

/// Gives datafusion-distributed its clients.
pub(super) struct Links {
    pub channels: Arc<Channels>,
    /// Only on a query node, which alone sends plans.
    pub watch: Option<Arc<Watch>>,
}

#[async_trait]
impl ChannelResolver for Links {
    async fn get_worker_client_for_url(&self, url: &Url) -> Result<Box<dyn WorkerChannel>> {
        Ok(Box::new(Link {
            url: url.clone(),
            client: self.channels.client(url).map_err(external)?,
            watch: self.watch.clone(),
        }))
    }
}

struct Link {
    url: Url,
    client: Box<dyn WorkerChannel>,
    watch: Option<Arc<Watch>>,
}

impl Link {
    /// Tells a lost worker from a failed task.
    fn explain(&self) -> impl Fn(DataFusionError) -> DataFusionError + Clone + use<> {
        let (url, watch) = (self.url.clone(), self.watch.clone());
        move |error| {
            let Some(why) = fault::transport(&error) else {
                return error;
            };
            watch.iter().for_each(|watch| watch.lose_worker());
            external(Error::Unavailable(format!("lost the worker {url}: {why}")))
        }
    }
}

#[async_trait]
impl WorkerChannel for Link {
    async fn coordinator_channel(
        &mut self,
        headers: HeaderMap,
        mut request: SetPlanRequest,
        messages: BoxStream<'static, CoordinatorToWorkerMsg>,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<BoxStream<'static, Result<WorkerToCoordinatorMsg>>> {
        let (Some(watch), MaybeEncoded::Decoded(plan)) = (self.watch.clone(), request.plan) else {
            return internal_err!("only a query node sends plans");
        };
        // The library would see these errors only after the last row, which may never come.
        let (explain, watching) = (self.explain(), Arc::clone(&watch));
        let fail = move |error| watching.fail(explain(error));

        // A stage that shuffles its rows has the exchange as its root.
        let (key, shuffles) = (request.task_key, !plan.is::<StageExec>());
        let encoded = codec::encode(plan, key.task_number).map_err(&fail)?;
        request.plan = MaybeEncoded::Encoded(encoded);
        let call = (self.client).coordinator_channel(headers, request, messages, metrics, context);
        let answers = call.await.map_err(&fail)?;
        let url = self.url.clone();
        let record = move |answer: &WorkerToCoordinatorMsg| {
            if let WorkerToCoordinatorMsg::TaskMetrics(metrics) = answer {
                watch.record(key.stage_id, &url, shuffles, metrics);
            }
        };
        Ok(answers.inspect_ok(record).map_err(fail).boxed())
    }

    async fn execute_task(
        &mut self,
        headers: HeaderMap,
        request: ExecuteTaskRequest,
        metrics: ExecutionPlanMetricsSet,
        context: &Arc<TaskContext>,
    ) -> Result<Vec<BoxStream<'static, Result<RecordBatch>>>> {
        let explain = self.explain();
        let call = self.client.execute_task(headers, request, metrics, context);
        let streams = call.await.map_err(&explain)?.into_iter();
        Ok(streams
            .map(|rows| rows.map_err(explain.clone()).boxed())
            .collect())
    }

    async fn get_worker_info(
        &mut self,
        request: GetWorkerInfoRequest,
    ) -> Result<GetWorkerInfoResponse> {
        self.client.get_worker_info(request).await
    }
}
