//! Why a write fails.

use arrow::datatypes::DataType;
use arrow::error::ArrowError;
use parquet::errors::ParquetError;

pub(super) type Result<T, E = WriteError> = std::result::Result<T, E>;

/// Why a write failed. No file of a failed write is left behind.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    /// A column has a type that Parquet cannot hold.
    #[error("column \"{column}\" has the type {data_type}, which Parquet cannot hold")]
    UnsupportedType { column: String, data_type: DataType },
    /// A geometry is not valid WKB. Rows count from 1, over the whole input.
    #[error("row {row}, column \"{column}\": {reason}")]
    InvalidGeometry {
        row: u64,
        column: String,
        reason: String,
    },
    /// The schema, the options and the batches do not fit together.
    #[error("{0}")]
    InvalidInput(String),
    /// The caller stopped waiting for the write.
    #[error("the write was cancelled")]
    Cancelled,
    /// The temporary file of a sort that outgrew its memory failed.
    #[error("cannot spill to the temporary directory (TMPDIR): {0}")]
    Spill(std::io::Error),
    /// The object store failed.
    #[error("cannot store a data file: {0}")]
    Store(#[from] object_store::Error),
    /// A file could not be completed or synced to disk.
    #[error("cannot store a data file: {0}")]
    Io(#[from] std::io::Error),
    /// The file to rewrite could not be read.
    #[error(transparent)]
    Read(#[from] crate::read::ReadError),
    /// Rearranging the rows failed.
    #[error(transparent)]
    Arrow(#[from] ArrowError),
    /// Encoding the rows failed.
    #[error(transparent)]
    Parquet(#[from] ParquetError),
    /// A thread of the writer stopped.
    #[error("the writer stopped: {0}")]
    Stopped(#[from] tokio::task::JoinError),
}

impl WriteError {
    /// Whether the fault lies in the caller's rows or options, and not in the system.
    pub fn is_invalid_input(&self) -> bool {
        matches!(
            self,
            Self::UnsupportedType { .. } | Self::InvalidGeometry { .. } | Self::InvalidInput(_)
        )
    }
}
