//! Arrow schemas as they travel in messages.

use arrow::datatypes::Schema;
use arrow::ipc::writer::IpcWriteOptions;
use arrow_flight::{IpcMessage, SchemaAsIpc};
use bytes::Bytes;

use crate::{Error, Result, v1};

/// Writes an Arrow IPC schema message.
pub fn encode_schema(schema: &Schema) -> Result<Bytes> {
    IpcMessage::try_from(SchemaAsIpc::new(schema, &IpcWriteOptions::default()))
        .map(|message| message.0)
        .map_err(|error| Error::InvalidArgument(format!("cannot encode the schema: {error}")))
}

/// Reads an Arrow IPC schema message.
pub fn decode_schema(arrow_ipc: &[u8]) -> Result<Schema> {
    arrow::ipc::convert::try_schema_from_ipc_buffer(arrow_ipc)
        .map_err(|error| Error::InvalidArgument(format!("cannot decode the schema: {error}")))
}

impl v1::Table {
    /// Decodes the table's columns.
    pub fn arrow_schema(&self) -> Result<Schema> {
        let schema = self.schema.as_ref().ok_or_else(|| {
            Error::Internal(format!(
                "the catalog gave no schema for table {:?}",
                self.name
            ))
        })?;
        decode_schema(&schema.arrow_ipc)
    }
}
