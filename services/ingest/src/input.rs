//! Where a load's rows come from: files that this process opens, or the client's stream.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use quadlake_formats::{Conformer, Dataset, resolve_schema};
use quadlake_rpc::v1::{LoadOptions, LoadRequest};
use tonic::Streaming;

use crate::failure::{Failure, Result};
use crate::{read_options, upload};

pub(crate) type Batches = BoxStream<'static, Result<RecordBatch>>;

/// How many of a client's batches are validated at once.
const BATCHES_IN_FLIGHT: usize = 2;

pub(crate) enum Input {
    Files(Dataset),
    Client {
        /// Resolved.
        schema: SchemaRef,
        batches: Batches,
    },
}

impl Input {
    pub async fn from_client(
        requests: Streaming<LoadRequest>,
        options: &LoadOptions,
    ) -> Result<Self> {
        let options = read_options(options)?;
        let (declared, batches) = upload::decode(requests).await?;
        let schema = Arc::new(resolve_schema(&declared, &options)?);
        Ok(Self::Client { schema, batches })
    }

    pub fn schema(&self) -> &SchemaRef {
        match self {
            Self::Files(dataset) => dataset.schema(),
            Self::Client { schema, .. } => schema,
        }
    }

    pub fn rows(&self) -> Option<u64> {
        match self {
            Self::Files(dataset) => Some(dataset.rows()),
            Self::Client { .. } => None,
        }
    }

    /// The validated rows, in the columns of `target`, which `whose` names in errors.
    pub fn read(self, target: &SchemaRef, whose: &str) -> Result<Batches> {
        let (schema, batches) = match self {
            Self::Files(dataset) => return Ok(dataset.read(target, whose)?.err_into().boxed()),
            Self::Client { schema, batches } => (schema, batches),
        };
        let conformer = Arc::new(Conformer::new(&schema, target.clone(), whose)?);
        let mut rows = 0;
        let tasks = batches.map(move |batch| {
            let batch = batch?;
            let (conformer, first_row) = (conformer.clone(), rows);
            rows += batch.num_rows() as u64;
            let task = tokio::task::spawn_blocking(move || conformer.apply(&batch, first_row));
            Ok(async { Ok(task.await.map_err(Failure::invalid)??) })
        });
        Ok(tasks.try_buffered(BATCHES_IN_FLIGHT).boxed())
    }
}
