//! Where a load's rows come from: files that this process opens, or the client's stream.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow_flight::FlightData;
use arrow_flight::decode::{DecodedPayload, FlightDataDecoder};
use arrow_flight::error::FlightError;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use quadlake_formats::{
    Access, Conformer, Dataset, Rejects, find_files, primary_geometry, resolve_schema,
};
use quadlake_rpc::v1::load_request::Step;
use quadlake_rpc::v1::{LoadOptions, LoadRequest};
use quadlake_rpc::{Error, open_url};
use tonic::Streaming;

use crate::failure::{Failure, Result};
use crate::read_options;

/// How many of a client's batches are validated at once.
const BATCHES_IN_FLIGHT: usize = 2;

pub(crate) enum Input {
    Files(Dataset),
    Client {
        /// Resolved.
        schema: SchemaRef,
        messages: Box<FlightDataDecoder>,
    },
}

impl Input {
    pub async fn from_sources(
        sources: &[String],
        access: &Access,
        options: &LoadOptions,
        rejects: Option<Rejects>,
    ) -> Result<Self> {
        let mut options = read_options(options)?;
        options.rejects = rejects;
        let files = find_files(sources, access, open_url).await?;
        Ok(Self::Files(Dataset::open(files, &options).await?))
    }

    pub async fn from_client(
        requests: Streaming<LoadRequest>,
        options: &LoadOptions,
    ) -> Result<Self> {
        let options = read_options(options)?;
        let data = stream::try_unfold(requests, next_data);
        let mut messages = Box::new(FlightDataDecoder::new(data));
        let first = messages.try_next().await.map_err(Error::from)?;
        let Some(DecodedPayload::Schema(declared)) = first.map(|first| first.payload) else {
            return Err(Failure::invalid("the data must begin with an Arrow schema"));
        };
        let schema = Arc::new(resolve_schema(&declared, &options)?);
        Ok(Self::Client { schema, messages })
    }

    pub fn schema(&self) -> &SchemaRef {
        match self {
            Self::Files(dataset) => dataset.schema(),
            Self::Client { schema, .. } => schema,
        }
    }

    pub fn primary_geometry(&self) -> Option<&str> {
        primary_geometry(self.schema())
    }

    pub fn rows(&self) -> Option<u64> {
        match self {
            Self::Files(dataset) => Some(dataset.rows()),
            Self::Client { .. } => None,
        }
    }

    /// The validated rows, in the columns of `target`, which `whose` names in errors.
    pub fn read(
        self,
        target: &SchemaRef,
        whose: &str,
    ) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let (schema, messages) = match self {
            Self::Files(dataset) => return Ok(dataset.read(target, whose)?.err_into().boxed()),
            Self::Client { schema, messages } => (schema, messages),
        };
        let conformer = Arc::new(Conformer::new(&schema, target.clone(), whose)?);
        let mut rows = 0;
        let tasks = messages.map(move |message| {
            let DecodedPayload::RecordBatch(batch) = message.map_err(Error::from)?.payload else {
                return Err(Failure::invalid("the data has a second schema"));
            };
            let (conformer, first_row) = (conformer.clone(), rows);
            rows += batch.num_rows() as u64;
            let task = tokio::task::spawn_blocking(move || conformer.apply(&batch, first_row));
            Ok(async { Ok(task.await.map_err(Failure::invalid)??) })
        });
        Ok(tasks.try_buffered(BATCHES_IN_FLIGHT).boxed())
    }
}

async fn next_data(
    mut requests: Streaming<LoadRequest>,
) -> std::result::Result<Option<(FlightData, Streaming<LoadRequest>)>, FlightError> {
    let error = match requests.message().await?.map(|request| request.step) {
        Some(Some(Step::Data(data))) => {
            let data = FlightData::new()
                .with_data_header(data.header)
                .with_data_body(data.body);
            return Ok(Some((data, requests)));
        }
        Some(Some(Step::End(_))) => return Ok(None),
        Some(_) => Error::InvalidArgument("only `data` and `end` may follow `start`".into()),
        None => Error::Cancelled("the data stopped before its `end`; nothing was loaded".into()),
    };
    Err(FlightError::ExternalError(error.into()))
}
