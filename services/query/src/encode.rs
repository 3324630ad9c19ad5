//! Record batches to Flight messages that every client can read.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch, RecordBatchOptions};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteContext, IpcWriteOptions};
use arrow_flight::{FlightData, IpcMessage, SchemaAsIpc};
use bytes::Bytes;
use quadlake_rpc::Result;

use crate::error::from_engine;

/// gRPC clients refuse messages over 4 MiB by default. Only a single row may pass this.
const MAX_MESSAGE_BYTES: usize = 4_000_000;
/// The aim in cutting a batch, low enough that uneven rows rarely call for a second cut.
const PIECE_BYTES: usize = 2_000_000;

/// The first message of a stream.
pub(crate) fn schema_message(schema: &Schema) -> FlightData {
    SchemaAsIpc::new(schema, &IpcWriteOptions::default()).into()
}

/// A schema as Flight's descriptions carry it.
pub(crate) fn schema_bytes(schema: &Schema) -> Result<Bytes> {
    let message = IpcMessage::try_from(SchemaAsIpc::new(schema, &IpcWriteOptions::default()));
    Ok(message.map_err(from_engine)?.0)
}

/// The messages of one batch, each made only when it is asked for.
pub(crate) struct Messages {
    schema: SchemaRef,
    /// The rows still to send, last first.
    pieces: Vec<RecordBatch>,
}

impl Messages {
    /// `schema` is the batch's [`client_schema`](quadlake_engine::client_schema).
    pub(crate) fn new(batch: RecordBatch, schema: SchemaRef) -> Self {
        let pieces = Vec::from_iter((batch.num_rows() > 0).then_some(batch));
        Self { schema, pieces }
    }

    fn encode(&self, batch: &RecordBatch) -> Result<FlightData, ArrowError> {
        let columns = std::iter::zip(batch.columns(), self.schema.fields())
            .map(|(column, field)| cast(column, field.data_type()))
            .collect::<Result<_, _>>()?;
        let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        let batch = RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &rows)?;
        let (_no_dictionaries, message) = IpcDataGenerator::default().encode(
            &batch,
            &mut DictionaryTracker::new(false),
            &IpcWriteOptions::default(),
            &mut IpcWriteContext::default(),
        )?;
        Ok(message.into())
    }

    fn cut(&mut self, batch: &RecordBatch, bytes: usize) {
        let rows = batch.num_rows();
        let step = rows.div_ceil(bytes.div_ceil(PIECE_BYTES));
        let starts = (0..rows).step_by(step).rev();
        (self.pieces).extend(starts.map(|start| batch.slice(start, step.min(rows - start))));
    }
}

impl Iterator for Messages {
    type Item = Result<FlightData>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let batch = self.pieces.pop()?;
            let fits = |bytes| bytes <= MAX_MESSAGE_BYTES || batch.num_rows() == 1;
            // Views can repeat one large value in every row, so they are measured before a copy.
            let mut bytes = batch
                .columns()
                .iter()
                .map(|column| viewed_bytes(column))
                .sum();
            if fits(bytes) {
                let message = match self.encode(&batch) {
                    Ok(message) => message,
                    Err(error) => return Some(Err(from_engine(error))),
                };
                bytes = message.data_header.len() + message.data_body.len();
                if fits(bytes) {
                    return Some(Ok(message));
                }
            }
            self.cut(&batch, bytes);
        }
    }
}

fn viewed_bytes(column: &dyn Array) -> usize {
    let views = match column.data_type() {
        DataType::Utf8View => column.as_string_view().views(),
        DataType::BinaryView => column.as_binary_view().views(),
        _ => return 0,
    };
    views.iter().map(|&view| view as u32 as usize).sum()
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, BinaryViewArray};
    use arrow::compute::concat_batches;
    use arrow_flight::utils::flight_data_to_batches;
    use quadlake_engine::client_schema;
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn only_a_single_row_passes_the_message_limit() {
        let mut rng = StdRng::seed_from_u64(1);
        let values: Vec<Vec<u8>> = (0..=255)
            .map(|row| match rng.random_range(0..40) {
                0 => vec![row; rng.random_range(1_000_000..6_000_000)],
                _ => vec![row; rng.random_range(0..100)],
            })
            .collect();
        let column: ArrayRef = Arc::new(BinaryViewArray::from_iter_values(&values));
        let batch = RecordBatch::try_from_iter([("value", column)]).unwrap();
        let schema = client_schema(batch.schema_ref());

        let mut messages = vec![schema_message(&schema)];
        messages.extend(Messages::new(batch, Arc::clone(&schema)).map(Result::unwrap));
        let batches = flight_data_to_batches(&messages).unwrap();

        for (message, batch) in std::iter::zip(&messages[1..], &batches) {
            assert!(message.data_body.len() <= MAX_MESSAGE_BYTES || batch.num_rows() == 1);
        }
        let whole = concat_batches(&schema, &batches).unwrap();
        assert!(
            whole
                .column(0)
                .as_binary::<i32>()
                .iter()
                .flatten()
                .eq(&values)
        );
    }
}
