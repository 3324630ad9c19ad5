//! The memory of batches whose string and binary views share buffers with other batches.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteViewArray, RecordBatch};
use arrow::datatypes::{ByteViewType, DataType};
use datafusion::common::Result;

/// The bytes that a batch's own rows take.
pub fn bytes_used(batch: &RecordBatch) -> usize {
    let view_bytes = size_of::<u128>() * batch.num_rows();
    let columns = batch
        .columns()
        .iter()
        .map(|column| match column.data_type() {
            DataType::Utf8View => view_bytes + column.as_string_view().total_buffer_bytes_used(),
            DataType::BinaryView => view_bytes + column.as_binary_view().total_buffer_bytes_used(),
            _ => column
                .to_data()
                .get_slice_memory_size()
                .unwrap_or_else(|_| column.get_array_memory_size()),
        });
    columns.sum()
}

/// Copies the values of views that use little of their buffers, so as not to hold on to the rest.
pub fn compact_if_sparse(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(|column| {
        let compacted = match column.data_type() {
            DataType::Utf8View => compacted(column.as_string_view()),
            DataType::BinaryView => compacted(column.as_binary_view()),
            _ => None,
        };
        compacted.unwrap_or_else(|| Arc::clone(column))
    });
    Ok(RecordBatch::try_new(batch.schema(), columns.collect())?)
}

fn compacted<T: ByteViewType>(array: &GenericByteViewArray<T>) -> Option<ArrayRef> {
    let held: usize = array.data_buffers().iter().map(|buffer| buffer.len()).sum();
    let used = array.total_buffer_bytes_used();
    (held > used + used / 2).then(|| Arc::new(array.gc()) as ArrayRef)
}
