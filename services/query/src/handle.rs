//! The content of prepared statements' handles, and of tickets.

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::Schema;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use bytes::Bytes;
use datafusion::common::DataFusionError;
use datafusion::common::metadata::ScalarAndMetadata;
use prost::Message;
use quadlake_engine::parameters_in_row;
use quadlake_rpc::{Caller, Error, Result};
use uuid::Uuid;

use crate::error::from_engine;

/// All that it takes to run a statement, so that any node can, at any time.
#[derive(Clone, Message)]
pub(crate) struct Handle {
    /// The node that made the handle keeps its work under this key for a while.
    #[prost(bytes = "bytes", tag = "1")]
    pub(crate) id: Bytes,
    #[prost(string, tag = "2")]
    pub(crate) sql: String,
    /// An Arrow stream of one row, or nothing.
    #[prost(bytes = "bytes", tag = "3")]
    parameters: Bytes,
    /// In a ticket, the trace of the call that issued it.
    #[prost(string, optional, tag = "15")]
    pub(crate) traceparent: Option<String>,
}

/// Random bytes, and then the caller's name. Whoever comes by another's ticket finds no work under
/// it, and has the statement planned anew with their own rights.
fn callers_id(random: &[u8]) -> Bytes {
    [random, Caller::current().name().as_bytes()]
        .concat()
        .into()
}

impl Handle {
    pub(crate) fn new(sql: String) -> Self {
        Self {
            sql,
            ..Self::default()
        }
        .with_new_id()
    }

    pub(crate) fn with_new_id(self) -> Self {
        let id = callers_id(Uuid::new_v4().as_bytes());
        Self { id, ..self }
    }

    pub(crate) fn from_bytes(bytes: Bytes) -> Result<Self> {
        let foreign =
            || Error::InvalidArgument("this is not a handle that Quadlake gave out".into());
        let mut handle = Self::decode(bytes).map_err(|_| foreign())?;
        handle.id = callers_id(handle.id.get(..size_of::<Uuid>()).ok_or_else(foreign)?);
        Ok(handle)
    }

    pub(crate) fn to_bytes(&self) -> Bytes {
        self.encode_to_vec().into()
    }

    pub(crate) fn with_parameters(self, row: Option<&RecordBatch>) -> Result<Self> {
        let mut bytes = Vec::new();
        if let Some(row) = row {
            let mut writer =
                StreamWriter::try_new(&mut bytes, row.schema_ref()).map_err(from_engine)?;
            writer
                .write(row)
                .and_then(|()| writer.finish())
                .map_err(from_engine)?;
        }
        Ok(Self {
            parameters: bytes.into(),
            ..self
        })
    }

    /// The values of `$1`, `$2` and so on.
    pub(crate) fn parameters(&self) -> Result<Vec<ScalarAndMetadata>, DataFusionError> {
        parameters_in_row(&self.parameter_row()?, 0)
    }

    /// The same as one row, which has no columns if nothing is bound.
    pub(crate) fn parameter_row(&self) -> Result<RecordBatch, DataFusionError> {
        if !self.parameters.is_empty()
            && let Some(row) = StreamReader::try_new(&self.parameters[..], None)?.next()
            && let row = row?
            && row.num_rows() == 1
        {
            return Ok(row);
        }
        Ok(no_parameters())
    }
}

/// What a statement without parameters runs with, once.
pub(crate) fn no_parameters() -> RecordBatch {
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    RecordBatch::try_new_with_options(Schema::empty().into(), Vec::new(), &one_row)
        .expect("a batch without columns may have any length")
}
