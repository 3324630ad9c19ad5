//! Holds a broadcast side to the worker's memory limit.
//!
//! datafusion-distributed keeps all of its batches, and adds the whole of each one's buffers to the
//! memory pool without asking whether they fit.

use std::sync::Arc;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use datafusion::common::Result;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::StreamExt;

use crate::join::{bytes_used, compact_if_sparse};

/// The rows, up to the first batch for which the pool has no room.
pub(super) fn within_limit(
    rows: SendableRecordBatchStream,
    pool: Arc<dyn MemoryPool>,
) -> SendableRecordBatchStream {
    let trial = MemoryConsumer::new("the broadcast side of a join").register(&pool);
    let schema = rows.schema();
    let rows = rows.map(move |batch| {
        let batch = alone(batch?)?;
        trial.try_grow(batch.get_array_memory_size())?;
        trial.free();
        Ok(batch)
    });
    Box::pin(RecordBatchStreamAdapter::new(schema, rows))
}

/// A slice of an aggregate's result would count as all of it, and a view as all of its page.
fn alone(batch: RecordBatch) -> Result<RecordBatch> {
    if batch.get_array_memory_size() <= 2 * bytes_used(&batch) {
        return Ok(batch);
    }
    let all = UInt32Array::from_iter_values(0..batch.num_rows() as u32);
    compact_if_sparse(&take_record_batch(&batch, &all)?)
}
