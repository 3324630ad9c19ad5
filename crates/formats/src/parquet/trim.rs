//! Parquet's reader grows its buffers by doubling, which leaves about a third of them unused. A
//! sort holds every batch, so a copy costs less than that much more memory does.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteArray, RecordBatch, RecordBatchOptions};
use arrow::buffer::Buffer;
use arrow::datatypes::{BinaryType, ByteArrayType, DataType, Utf8Type};
use arrow::error::ArrowError;

/// The batch with no more room for text and binary values than they need.
pub(super) fn trim(batch: RecordBatch) -> Result<RecordBatch, ArrowError> {
    let columns = batch.columns().iter().map(trim_column);
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(batch.schema(), columns.collect::<Result<_, _>>()?, &options)
}

pub(crate) fn trim_column(column: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    match column.data_type() {
        DataType::Binary => trim_values::<BinaryType>(column),
        DataType::Utf8 => trim_values::<Utf8Type>(column),
        _ => Ok(column.clone()),
    }
}

fn trim_values<T: ByteArrayType>(column: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let array = column.as_bytes::<T>();
    let values = array.values();
    if values.capacity() <= values.len() + values.len() / 8 {
        return Ok(column.clone());
    }
    let (offsets, nulls) = (array.offsets().clone(), array.nulls().cloned());
    let values = Buffer::from_vec(values.to_vec());
    Ok(Arc::new(GenericByteArray::<T>::try_new(
        offsets, values, nulls,
    )?))
}
