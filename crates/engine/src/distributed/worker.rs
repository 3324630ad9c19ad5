//! The service that runs tasks.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::Result;
use datafusion::execution::SessionState;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion_distributed::{
    DistributedExt, DistributedTaskContext, LocalWorkerContext, Worker, WorkerQueryContext,
    WorkerSessionBuilder,
};
use object_store::ObjectStore;
use quadlake_layout::read::Reader;
use quadlake_rpc::MAX_MESSAGE_BYTES;
use tonic::service::Routes;

use super::codec::Decoder;
use super::link::{Channels, Links};
use super::members::introduction;
use super::task::Explain;
use crate::session;

/// A worker that reads the warehouse in `store`, and needs no catalog. Its connections to other
/// workers live on the current runtime. Serve each call [`with_task_end`](super::with_task_end).
pub fn worker_service(
    store: Arc<dyn ObjectStore>,
    memory_limit: Option<usize>,
    explain: Explain,
) -> Result<Routes> {
    let runtime = session::runtime(memory_limit)?;
    // With it, a plan could name any file of this machine.
    runtime.deregister_object_store(ObjectStoreUrl::local_filesystem().as_ref())?;
    let reader = Arc::new(Reader::new(store, session::cache_bytes(memory_limit)));

    let mut state = session::builder(Arc::clone(&runtime)).build();
    let config = state.config_mut();
    config.set_distributed_user_codec(Decoder { reader, explain });
    config.set_distributed_channel_resolver(Links {
        channels: Channels::new(),
        watch: None,
    });
    // Coordinates and partial sums shrink too little to pay for the time.
    config.set_distributed_compression(None)?;

    let worker = Worker::from_session_builder(Sessions(state))
        .with_runtime_env(runtime)
        .with_version(introduction());
    let server = worker.into_worker_server();
    Ok(Routes::new(
        server.max_decoding_message_size(MAX_MESSAGE_BYTES),
    ))
}

/// Makes each task's session from this one, which takes no setting from the call.
struct Sessions(SessionState);

#[async_trait]
impl WorkerSessionBuilder for Sessions {
    async fn build_session_state(&self, mut task: WorkerQueryContext) -> Result<SessionState> {
        let mut state = self.0.clone();
        let given = task.builder.config().get_or_insert_default();
        if let Some(place) = given.get_extension::<DistributedTaskContext>() {
            state.config_mut().set_extension(place);
        }
        if let Some(worker) = given.get_extension::<LocalWorkerContext>() {
            state.config_mut().set_extension(worker);
        }
        Ok(state)
    }
}
