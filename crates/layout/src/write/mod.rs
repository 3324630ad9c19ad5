//! Rows to sorted GeoParquet.
//!
//! Batches pass through `intake`, which checks them, into `sort`, which hands back parts of the
//! table that each fit in memory. `groups` cuts a part into row groups, `encode` turns these into
//! Parquet on all cores, and `files` stores them in order. `pipeline` joins the steps.

mod cells;
mod codec;
mod direct;
mod encode;
mod encodings;
mod error;
mod files;
mod gather;
mod geo_metadata;
mod groups;
mod intake;
mod measure;
mod options;
mod order;
mod pipeline;
mod rewrite;
mod router;
mod rows;
mod schema;
mod shape;
mod sort;
mod spill;
mod statistics;
mod text_maps;

use std::pin::pin;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use futures::{Stream, TryStreamExt};
use object_store::ObjectStore;
use object_store::path::Path;
use tokio::sync::mpsc;

use crate::FileSummary;
pub use codec::Codec;
pub use error::WriteError;
pub use options::{GeoParquetVersion, Progress, ProgressCallback, SortBy, WriteOptions};
use pipeline::{Input, Pipeline};
pub use rewrite::rewrite_file;
use schema::FileSchema;

/// Batches that the source may read ahead of the writer's thread.
const READ_AHEAD: usize = 4;

/// Fails, naming the column, if [`write_table`] would refuse this schema.
pub fn check_schema(schema: &Schema) -> Result<(), WriteError> {
    FileSchema::new(schema, &WriteOptions::default()).map(drop)
}

/// Sorts `batches` and writes them as new GeoParquet files with random names under `prefix`.
///
/// Geometry columns are the `geoarrow.wkb` fields of `schema`, holding ISO WKB. A field's
/// `PARQUET:field_id` becomes its Parquet field id. No rows give no files, unless `one_file` is set. When this returns the
/// files are durable; if it fails or is dropped, they are removed.
pub async fn write_table<E: From<WriteError>>(
    store: Arc<dyn ObjectStore>,
    prefix: &Path,
    schema: SchemaRef,
    batches: impl Stream<Item = Result<RecordBatch, E>>,
    options: WriteOptions,
) -> Result<Vec<FileSummary>, E> {
    let pipeline = Pipeline::new(store, prefix.clone(), &schema, options)?;
    let (sender, receiver) = mpsc::channel(READ_AHEAD);
    let thread = tokio::task::spawn_blocking(move || pipeline.run(receiver));
    // A runtime counts its tasks but not its threads. With a task that lasts as long as the thread,
    // a process can wait for an abandoned write to remove its files.
    let mut writer = tokio::spawn(async { thread.await? });
    let feed = async {
        let mut batches = pin!(batches);
        while let Some(batch) = batches.try_next().await? {
            if sender.send(Input::Batch(batch)).await.is_err() {
                return Ok(());
            }
        }
        // A writer that no longer listens has failed, and its own error says why.
        let _ = sender.send(Input::End).await;
        Ok(())
    };
    let fed = tokio::select! {
        fed = feed => fed,
        written = &mut writer => return Ok(written.map_err(WriteError::from)??),
    };
    if let Err(error) = fed {
        // Closing the channel cancels the writer, which then removes its files.
        drop(sender);
        let _ = writer.await;
        return Err(error);
    }
    Ok(writer.await.map_err(WriteError::from)??)
}
