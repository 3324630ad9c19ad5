//! Merging the partial states of one bucket.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::buffer::ScalarBuffer;
use arrow::compute::concat;
use arrow::datatypes::DataType;
use datafusion::common::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::EmitTo;

use super::keys;
use super::spec::Spec;

/// Partial states, and the hashes of their keys.
pub struct Hashed {
    pub states: RecordBatch,
    pub hashes: ScalarBuffer<u64>,
}

impl Hashed {
    pub fn new(states: RecordBatch, spec: &Spec) -> Result<Self> {
        let hashes = keys::hashes(&states.columns()[..spec.keys.len()])?.into();
        Ok(Self { states, hashes })
    }
}

#[derive(Clone, Copy)]
pub enum Output {
    States,
    Results,
}

/// One row for each key. `memory` is told what that takes, but cannot refuse it: a bucket is the
/// least that can be worked on.
pub fn merge(
    spec: &Spec,
    parts: &[Hashed],
    output: Output,
    memory: &MemoryReservation,
) -> Result<RecordBatch> {
    let schema = Arc::clone(match output {
        Output::States => &spec.states,
        Output::Results => &spec.results,
    });
    let hashes: Vec<&[u64]> = parts.iter().map(|part| &part.hashes[..]).collect();
    let hashes = hashes.concat();
    if hashes.is_empty() {
        return Ok(RecordBatch::new_empty(schema));
    }
    let keys = (0..spec.keys.len()).map(|key| {
        let columns = parts.iter().map(|part| part.states.column(key).as_ref());
        concat(&columns.collect::<Vec<&dyn Array>>())
    });
    let keys = keys.collect::<Result<Vec<_>, _>>()?;
    let groups = keys::group(&keys, &hashes, &spec.key_schema)?;
    let group_count = groups.keys[0].len();

    let mut columns: Vec<ArrayRef> = groups.keys.iter().map(compact).collect();
    let mut bytes: usize = columns.iter().map(Array::get_array_memory_size).sum();
    for (mut accumulator, call) in spec.accumulators()?.into_iter().zip(&spec.calls) {
        let mut rest = groups.of_row.as_slice();
        for Hashed { states, .. } in parts {
            let of_row;
            (of_row, rest) = rest.split_at(states.num_rows());
            accumulator.merge_batch(&states.columns()[call.state.clone()], of_row, group_count)?;
        }
        bytes += accumulator.size();
        match output {
            Output::States => columns.extend(accumulator.state(EmitTo::All)?),
            Output::Results => columns.push(accumulator.evaluate(EmitTo::All)?),
        }
    }
    memory.resize(bytes);
    Ok(RecordBatch::try_new(schema, columns)?)
}

/// Copies the bytes behind views, so that they lie in row order and hold on to no others.
pub fn compact(column: &ArrayRef) -> ArrayRef {
    match column.data_type() {
        DataType::Utf8View => Arc::new(column.as_string_view().gc()),
        DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
        _ => Arc::clone(column),
    }
}
