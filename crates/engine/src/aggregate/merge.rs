//! Merging the partial states of one bucket.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::buffer::ScalarBuffer;
use datafusion::common::Result;
use datafusion::execution::memory_pool::MemoryReservation;
use datafusion::logical_expr::EmitTo;

use super::columns::{compact, concat};
use super::keys;
use super::spec::Spec;

/// Partial states, and the hashes of their keys.
#[derive(Clone)]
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

#[derive(Debug, Clone, Copy)]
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
    let key = |index| concat(parts.iter().map(|part| part.states.column(index)));
    let keys = (0..spec.keys.len()).map(key).collect::<Result<Vec<_>>>()?;
    let groups = keys::group(&keys, &hashes, &spec.key_schema)?;
    // An accumulator takes each group below the count that it is told to have had a row already.
    let (mut rest, mut group_count) = (groups.of_row.as_slice(), 0usize);
    let steps = parts.iter().map(|Hashed { states, .. }| {
        let of_row;
        (of_row, rest) = rest.split_at(states.num_rows());
        group_count = (of_row.iter()).fold(group_count, |count, group| count.max(group + 1));
        (states, of_row, group_count)
    });
    let steps: Vec<_> = steps.collect();

    let mut columns: Vec<ArrayRef> = groups.keys.iter().map(compact).collect();
    let mut bytes: usize = columns.iter().map(Array::get_array_memory_size).sum();
    for (mut accumulator, call) in spec.accumulators()?.into_iter().zip(&spec.calls) {
        for &(states, of_row, group_count) in &steps {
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
