//! The service's gRPC face, and what its calls share.

use std::collections::HashMap;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::BoxStream;
use parking_lot::Mutex;
use quadlake_layout::read::Reader;
use quadlake_rpc::v1::ingest_server::{Ingest, IngestServer};
use quadlake_rpc::v1::load_response::Event;
use quadlake_rpc::v1::{self, LoadProgress, LoadRequest, LoadResponse};
use quadlake_rpc::{CatalogClient, Error, MAX_MESSAGE_BYTES, Warehouse, in_current_call};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio_stream::wrappers::WatchStream;
use tonic::{Request, Response, Status, Streaming};

use crate::Access;
use crate::failure::Failure;
use crate::group::Queues;
use crate::shares::{Share, Shares};
use crate::snapshot::TableSlot;

/// For the footers and key columns that upserts read again and again.
const CACHE_BYTES: usize = 32 << 20;

type Reply<T> = Result<Response<T>, Status>;

/// What the operator decides.
#[derive(Debug, Clone)]
pub struct IngestConfig {
    /// The bytes of rows that loads may hold; past them their sorts spill to disk.
    pub memory_limit: Option<usize>,
    /// The sources that clients may have the service read.
    pub access: Access,
}

/// Cheap to clone. Any number of processes may write to one warehouse.
#[derive(Clone)]
pub struct IngestService {
    pub(crate) catalog: CatalogClient,
    pub(crate) warehouse: Warehouse,
    pub(crate) config: IngestConfig,
    pub(crate) reader: Arc<Reader>,
    pub(crate) queues: Arc<Queues>,
    pub(crate) tables: Arc<Mutex<HashMap<String, Arc<TableSlot>>>>,
    /// Absent where there is one write at a time, which has the whole limit.
    pub(crate) shares: Option<Arc<Shares>>,
    /// Those of the write which this clone works for.
    pub(crate) place: Option<Arc<OwnedSemaphorePermit>>,
    pub(crate) share: Option<Arc<Share>>,
}

impl IngestService {
    pub fn new(catalog: CatalogClient, warehouse: Warehouse, config: IngestConfig) -> Self {
        Self {
            reader: Arc::new(Reader::new(warehouse.store(), CACHE_BYTES)),
            queues: Arc::default(),
            tables: Arc::default(),
            shares: None,
            place: None,
            share: None,
            catalog,
            warehouse,
            config,
        }
    }

    pub fn into_server(self) -> IngestServer<Self> {
        IngestServer::new(self).max_decoding_message_size(MAX_MESSAGE_BYTES)
    }
}

/// Starts work on a task of its own, so that a hang-up cannot stop it between commit and clean-up.
fn to_the_end<T: Send + 'static>(
    work: impl Future<Output = Result<T, Failure>> + Send + 'static,
) -> impl Future<Output = Result<T, Status>> {
    let task = tokio::spawn(in_current_call(work));
    async {
        let stopped = |panic| Error::Internal(format!("the write stopped: {panic}"));
        Ok(task.await.map_err(stopped)?.map_err(Error::from)?)
    }
}

#[tonic::async_trait]
impl Ingest for IngestService {
    type LoadStream = BoxStream<'static, Result<LoadResponse, Status>>;

    async fn load(&self, request: Request<Streaming<LoadRequest>>) -> Reply<Self::LoadStream> {
        // Only the latest progress is kept, so a client that reads none holds nothing up.
        let (progress, latest) = watch::channel(LoadProgress::default());
        let load = to_the_end(self.clone().run_load(request.into_inner(), progress));
        let outcome = async { load.await.map(Event::Summary) };
        let events = WatchStream::from_changes(latest)
            .map(|so_far| Ok(Event::Progress(so_far)))
            .chain(futures::stream::once(outcome));
        let responses = events.map(|event| event.map(|event| LoadResponse { event: Some(event) }));
        Ok(Response::new(responses.boxed()))
    }

    async fn alter(&self, request: Request<v1::AlterRequest>) -> Reply<v1::Table> {
        Ok(to_the_end(self.clone().run_alter(request.into_inner()))
            .await?
            .into())
    }

    async fn compact(&self, request: Request<v1::CompactRequest>) -> Reply<v1::CompactResponse> {
        Ok(to_the_end(self.clone().run_compact(request.into_inner()))
            .await?
            .into())
    }

    async fn vacuum(&self, request: Request<v1::VacuumRequest>) -> Reply<v1::VacuumResponse> {
        Ok(to_the_end(self.clone().run_vacuum(request.into_inner()))
            .await?
            .into())
    }

    async fn list_files(
        &self,
        request: Request<v1::ListFilesRequest>,
    ) -> Reply<v1::ListFilesResponse> {
        let files = self.locations(request.into_inner()).await;
        Ok(files.map_err(Error::from)?.into())
    }
}
