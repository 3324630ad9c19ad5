//! The gRPC face of a load.

use futures::StreamExt;
use futures::stream::BoxStream;
use quadlake_rpc::v1::ingest_server::{Ingest, IngestServer};
use quadlake_rpc::v1::load_response::Event;
use quadlake_rpc::v1::{LoadProgress, LoadRequest, LoadResponse};
use quadlake_rpc::{CatalogClient, Error, MAX_MESSAGE_BYTES, Warehouse, in_current_call};
use tokio::sync::watch;
use tokio_stream::wrappers::WatchStream;
use tonic::{Request, Response, Status, Streaming};

use crate::Access;

/// What the operator decides.
#[derive(Debug, Clone)]
pub struct IngestConfig {
    /// The bytes of rows that one load may hold; past them its sort spills to disk.
    pub memory_limit: Option<usize>,
    /// The sources that clients may have the service read.
    pub access: Access,
}

#[derive(Debug, Clone)]
pub struct IngestService {
    pub(crate) catalog: CatalogClient,
    pub(crate) warehouse: Warehouse,
    pub(crate) config: IngestConfig,
}

impl IngestService {
    pub fn new(catalog: CatalogClient, warehouse: Warehouse, config: IngestConfig) -> Self {
        Self {
            catalog,
            warehouse,
            config,
        }
    }

    pub fn into_server(self) -> IngestServer<Self> {
        IngestServer::new(self).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }
}

#[tonic::async_trait]
impl Ingest for IngestService {
    type LoadStream = BoxStream<'static, Result<LoadResponse, Status>>;

    async fn load(
        &self,
        request: Request<Streaming<LoadRequest>>,
    ) -> Result<Response<Self::LoadStream>, Status> {
        // Only the latest progress is kept, so a client that reads none holds nothing up.
        let (progress, latest) = watch::channel(LoadProgress::default());
        // A task of its own, so that a hang-up cannot stop a load between commit and clean-up.
        let load = self.clone().run(request.into_inner(), progress);
        let load = tokio::spawn(in_current_call(load));
        let outcome = async {
            match load.await {
                Ok(Ok(summary)) => Ok(Event::Summary(summary)),
                Ok(Err(failure)) => Err(Status::from(failure.0)),
                Err(panic) => Err(Error::Internal(format!("the load stopped: {panic}")).into()),
            }
        };
        let events = WatchStream::from_changes(latest)
            .map(|so_far| Ok(Event::Progress(so_far)))
            .chain(futures::stream::once(outcome));
        let responses = events.map(|event| event.map(|event| LoadResponse { event: Some(event) }));
        Ok(Response::new(responses.boxed()))
    }
}
