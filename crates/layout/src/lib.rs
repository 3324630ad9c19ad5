//! Rows to sorted GeoParquet and back.
//!
//! [`write_table`] sorts a stream of rows, cuts it into compact row groups and writes immutable
//! files, which it describes in [`FileSummary`]s. `docs/format.md` describes the files.

pub mod intervals;
mod keys;
pub mod leaves;
pub mod lossy;
pub mod read;
pub mod study;
mod summary;
mod write;

pub use keys::{KeySet, can_be_key};
pub use summary::{ColumnSummary, FileSummary, GeometrySummary, RowGroupSummary, Value};
pub use write::{
    Codec, GeoParquetVersion, Progress, ProgressCallback, SortBy, WriteError, WriteOptions,
    check_schema, rewrite_file, write_table,
};
