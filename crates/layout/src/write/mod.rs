//! Rows to sorted GeoParquet.

mod error;
mod options;

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use futures::Stream;
use object_store::ObjectStore;
use object_store::path::Path;

use crate::FileSummary;
pub use error::WriteError;
pub use options::{GeoParquetVersion, Progress, ProgressCallback, SortBy, WriteOptions};

/// Fails, naming the column, if [`write_table`] would refuse this schema.
pub fn check_schema(_schema: &Schema) -> error::Result<()> {
    todo!()
}

/// Sorts `batches` and writes them as new GeoParquet files with random names under `prefix`.
///
/// Geometry columns are the `geoarrow.wkb` fields of `schema`, holding ISO WKB. A field's
/// `PARQUET:field_id` becomes its Parquet field id. No rows give no files. When this returns the
/// files are durable; if it fails or is dropped, they are removed.
pub async fn write_table<E: From<WriteError>>(
    _store: Arc<dyn ObjectStore>,
    _prefix: &Path,
    _schema: SchemaRef,
    _batches: impl Stream<Item = Result<RecordBatch, E>>,
    _options: WriteOptions,
) -> Result<Vec<FileSummary>, E> {
    todo!()
}
