//! The worker role: runs the tasks that query nodes send.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Context, Poll};

use datafusion::common::DataFusionError;
use futures::future::BoxFuture;
use futures::{FutureExt, TryFutureExt};
use http_body_util::BodyExt;
use quadlake_engine::distributed::{with_task_end, worker_service};
use quadlake_rpc::{Result, Warehouse};
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::body::Body;
use tonic::server::NamedService;
use tonic::service::Routes;
use tower::Service;

use crate::error::from_engine;
use crate::pools::Pools;
use crate::weight::Weight;

/// A worker's gRPC service. Plans name files, so only query nodes and workers may reach it.
#[derive(Clone)]
pub struct WorkerService {
    tasks: Routes,
    pools: Arc<Pools>,
}

impl WorkerService {
    /// All tasks together hold `memory_limit` bytes before they spill to disk.
    pub fn new(warehouse: &Warehouse, memory_limit: Option<usize>) -> Result<Self> {
        let explain = |error: DataFusionError| from_engine(error);
        let tasks = worker_service(warehouse.store(), memory_limit, explain);
        Ok(Self {
            tasks: tasks.map_err(from_engine)?.prepare(),
            pools: Arc::new(Pools::new()?),
        })
    }
}

impl NamedService for WorkerService {
    const NAME: &'static str = "worker.WorkerService";
}

impl Service<http::Request<Body>> for WorkerService {
    type Response = http::Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: http::Request<Body>) -> Self::Future {
        // A busy worker must not seem to be gone.
        if request.uri().path().ends_with("/GetWorkerInfo") {
            return self.tasks.call(request).boxed();
        }
        let Self { mut tasks, pools } = self.clone();
        let end = CancellationToken::new();
        // The call that sets a task up stays open for as long as its query runs. The threads must
        // outlive a response, or its rows would end early as if they were whole.
        let held = (end.clone().drop_guard(), Arc::clone(&pools));
        let call = with_task_end(end, async move {
            let Ok(response) = tasks.call(request).await;
            Ok(response)
        });
        let hold = move |frame| {
            let _ = &held;
            frame
        };
        async move { pools.run(Weight::Heavy, call).await }
            .map_ok(|response| response.map(|body| Body::new(body.map_frame(hold))))
            .or_else(async |error| Ok(Status::from(error).into_http()))
            .boxed()
    }
}
