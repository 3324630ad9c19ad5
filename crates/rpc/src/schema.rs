//! Arrow schemas as they travel in messages.

use arrow::datatypes::{DataType, Schema};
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

/// Whether `to` is another type than `from` that holds each of its values exactly.
pub fn widens(from: &DataType, to: &DataType) -> bool {
    use DataType::*;
    let is_larger = from.primitive_width() < to.primitive_width();
    match (from, to) {
        (Null, _) => *to != Null,
        (Decimal128(p, s), Decimal128(q, t)) => s == t && p < q,
        _ if to.is_floating() => (from.is_floating() || from.is_integer()) && is_larger,
        _ if to.is_signed_integer() => from.is_integer() && is_larger,
        _ => from.is_unsigned_integer() && to.is_unsigned_integer() && is_larger,
    }
}

impl v1::Table {
    /// The id of the table's columns.
    pub fn schema_id(&self) -> u64 {
        self.schema.as_ref().map_or(0, |schema| schema.id)
    }

    /// The column that upserts match rows by.
    pub fn key(&self) -> Option<&str> {
        self.settings.as_ref()?.key.as_deref()
    }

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
