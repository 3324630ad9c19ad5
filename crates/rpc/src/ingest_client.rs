//! The ingest service's client, which hides the protocol of a load from its callers.

use std::future::ready;
use std::pin::pin;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow_flight::FlightData;
use arrow_flight::encode::FlightDataEncoderBuilder;
use arrow_flight::error::FlightError;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use crate::v1::load_request::Step;
use crate::v1::load_response::Event;
use crate::v1::{self, LoadOptions, LoadProgress, LoadSummary, ingest_client};
use crate::{Channel, Error, MAX_MESSAGE_BYTES, Result};

/// A client of the ingest service. Cheap to clone. Dropping the future of a load cancels it.
#[derive(Debug, Clone)]
pub struct IngestClient(ingest_client::IngestClient<Channel>);

impl IngestClient {
    pub fn new(channel: Channel) -> Self {
        Self(ingest_client::IngestClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES))
    }

    /// Has the server read these files, folders, globs or URLs.
    pub async fn load_sources(
        &self,
        options: LoadOptions,
        sources: Vec<String>,
        progress: impl FnMut(LoadProgress),
    ) -> Result<LoadSummary> {
        let steps = stream::iter([start(options, sources)]);
        self.load(steps, progress).await
    }

    /// Sends batches. If the stream fails, nothing is committed and its error is returned.
    pub async fn load_batches(
        &self,
        options: LoadOptions,
        schema: SchemaRef,
        batches: impl Stream<Item = Result<RecordBatch>> + Send + 'static,
        progress: impl FnMut(LoadProgress),
    ) -> Result<LoadSummary> {
        let batches = batches.map_err(|error| FlightError::ExternalError(error.into()));
        let encoder = FlightDataEncoderBuilder::new().with_schema(schema);
        let data = encoder.build(batches).map_err(Error::from);
        self.load_flight_data(options, data, progress).await
    }

    /// Like [`Self::load_batches`], for the messages of a Flight stream.
    pub async fn load_flight_data(
        &self,
        options: LoadOptions,
        data: impl Stream<Item = Result<FlightData>>,
        progress: impl FnMut(LoadProgress),
    ) -> Result<LoadSummary> {
        let data = data
            .try_filter(|data| ready(!data.data_header.is_empty()))
            .map_ok(|data| {
                let (header, body) = (data.data_header, data.data_body);
                Step::Data(v1::ArrowData { header, body })
            });
        self.load_steps(options, data, progress).await
    }

    /// Sends files as they are, for the server to read.
    pub async fn load_files(
        &self,
        options: LoadOptions,
        parts: impl Stream<Item = Result<v1::FilePart>>,
        progress: impl FnMut(LoadProgress),
    ) -> Result<LoadSummary> {
        self.load_steps(options, parts.map_ok(Step::File), progress)
            .await
    }

    async fn load_steps(
        &self,
        options: LoadOptions,
        data: impl Stream<Item = Result<Step>>,
        progress: impl FnMut(LoadProgress),
    ) -> Result<LoadSummary> {
        let steps = stream::iter([start(options, Vec::new())])
            .chain(data)
            .chain(stream::iter([Ok(Step::End(v1::LoadEnd {}))]));
        self.load(steps, progress).await
    }

    /// Drops, renames or restores a table, or changes its columns.
    pub async fn alter(&self, table: &str, change: v1::alter_request::Change) -> Result<v1::Table> {
        let (table, change) = (table.into(), Some(change));
        let response = self
            .0
            .clone()
            .alter(v1::AlterRequest { table, change })
            .await?;
        Ok(response.into_inner())
    }

    pub async fn compact(&self, table: &str, full: bool) -> Result<v1::CompactResponse> {
        let table = table.into();
        let response = self
            .0
            .clone()
            .compact(v1::CompactRequest { table, full })
            .await?;
        Ok(response.into_inner())
    }

    pub async fn vacuum(&self, request: v1::VacuumRequest) -> Result<v1::VacuumResponse> {
        Ok(self.0.clone().vacuum(request).await?.into_inner())
    }

    pub async fn files(&self, table: &str, snapshot: Option<u64>) -> Result<v1::ListFilesResponse> {
        let table = table.into();
        let request = v1::ListFilesRequest { table, snapshot };
        Ok(self.0.clone().list_files(request).await?.into_inner())
    }

    async fn load(
        &self,
        steps: impl Stream<Item = Result<Step>>,
        mut progress: impl FnMut(LoadProgress),
    ) -> Result<LoadSummary> {
        let (sender, requests) = mpsc::channel(1);
        let send = async move {
            let mut steps = pin!(steps);
            while let Some(step) = steps.try_next().await? {
                // A server that no longer listens says why in its response.
                if (sender.send(v1::LoadRequest { step: Some(step) }).await).is_err() {
                    break;
                }
            }
            Ok::<(), Error>(())
        };
        let mut receive = pin!(async {
            let response = self.0.clone().load(ReceiverStream::new(requests)).await?;
            let mut responses = response.into_inner();
            while let Some(response) = responses.message().await? {
                match response.event {
                    Some(Event::Progress(so_far)) => progress(so_far),
                    Some(Event::Summary(summary)) => return Ok(summary),
                    None => {}
                }
            }
            Err(Error::Unavailable(
                "the server did not say whether the load was committed".into(),
            ))
        });
        let sent = tokio::select! {
            sent = send => sent,
            outcome = &mut receive => return outcome,
        };
        // Even after a failure of ours, the server's answer means that it has cleaned up.
        let outcome = receive.await;
        sent.and(outcome)
    }
}

fn start(options: LoadOptions, sources: Vec<String>) -> Result<Step> {
    let options = Some(options);
    Ok(Step::Start(v1::LoadStart { options, sources }))
}

impl From<FlightError> for Error {
    fn from(error: FlightError) -> Self {
        match error {
            FlightError::Tonic(status) => (*status).into(),
            FlightError::ExternalError(cause) => match cause.downcast::<Self>() {
                Ok(own) => *own,
                Err(cause) => Self::Internal(cause.to_string()),
            },
            other => Self::InvalidArgument(format!("invalid Arrow data: {other}")),
        }
    }
}
