//! Gathers rows that lie all over memory.
//!
//! The time goes to misses of the processor's caches, and of its table of pages most of all. So
//! rows are fetched chunk by chunk, and put in their own order afterwards.

use std::hint::black_box;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteArray, RecordBatch, UInt32Array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::{concat, interleave, take};
use arrow::datatypes::{BinaryType, ByteArrayType, DataType, Utf8Type};
use arrow::error::ArrowError;

use super::rows::RowRef;
use super::text_maps::{self, is_text_map};

const CACHE_LINE: usize = 64;
/// So many values are fetched before they are copied.
const AHEAD: usize = 64;
const LONG_RUN: usize = 256;

/// The way to some rows, for any of their columns.
#[derive(Default)]
pub(super) struct Gather {
    /// An array and a row in it, array by array.
    sources: Vec<(usize, usize)>,
    /// For each source, its row in the result.
    targets: Vec<u32>,
    /// For each row of the result, its source. Absent if both have one order.
    order: Option<UInt32Array>,
    /// An array, a first row and a length. Empty unless the rows come in long runs.
    slices: Vec<(usize, usize, usize)>,
}

impl Gather {
    pub fn new(refs: &[RowRef]) -> Self {
        let runs = refs.chunk_by(|a, b| (a.position().0, a.position().1 + 1) == b.position());
        if runs.clone().nth(refs.len() / LONG_RUN).is_none() {
            let slice = |run: &[RowRef]| (run[0].position().0, run[0].position().1, run.len());
            return Self {
                slices: runs.map(slice).collect(),
                ..Self::default()
            };
        }
        let targets = by_chunk(refs);
        let order = (!targets.is_sorted()).then(|| {
            let mut order = vec![0; refs.len()];
            for (source, &target) in (0..).zip(&targets) {
                order[target as usize] = source;
            }
            order.into()
        });
        let source = |&target: &u32| refs[target as usize].position();
        Self {
            sources: targets.iter().map(source).collect(),
            targets,
            order,
            slices: Vec::new(),
        }
    }

    pub fn column(&self, arrays: &[&dyn Array]) -> Result<ArrayRef, ArrowError> {
        match arrays[0].data_type() {
            _ if !self.slices.is_empty() => {
                let slice = |&(array, row, rows): &(usize, _, _)| arrays[array].slice(row, rows);
                let mut slices: Vec<_> = self.slices.iter().map(slice).collect();
                // A lone slice would not be copied, and so keep all of its batch in memory.
                slices.push(arrays[0].slice(0, 0));
                concat(&Vec::from_iter(slices.iter().map(AsRef::as_ref)))
            }
            DataType::Binary => self.bytes::<BinaryType>(arrays),
            DataType::Utf8 => self.bytes::<Utf8Type>(arrays),
            _ if arrays.iter().all(|array| is_text_map(*array)) => {
                text_maps::gather(arrays, &self.sources, &self.targets)
            }
            _ => {
                let fetched = interleave(arrays, &self.sources)?;
                match &self.order {
                    Some(order) => take(&fetched, order, None),
                    None => Ok(fetched),
                }
            }
        }
    }

    /// Arrow's `interleave` waits for one value to arrive before it asks for the next, since a
    /// copy branches on its length. Loops with no such branch let the processor fetch many at once.
    fn bytes<T: ByteArrayType<Offset = i32>>(
        &self,
        arrays: &[&dyn Array],
    ) -> Result<ArrayRef, ArrowError> {
        let arrays: Vec<&GenericByteArray<T>> = arrays.iter().map(|own| own.as_bytes()).collect();
        let parts: Vec<_> = (arrays.iter())
            .map(|array| (array.value_offsets(), array.value_data()))
            .collect();
        let value = |&(array, row): &(usize, usize)| {
            let (offsets, bytes) = parts[array];
            &bytes[offsets[row] as usize..offsets[row + 1] as usize]
        };
        let values: Vec<&[u8]> = self.sources.iter().map(value).collect();
        let total: usize = values.iter().map(|value| value.len()).sum();
        i32::try_from(total).map_err(|_| ArrowError::OffsetOverflowError(total))?;
        let source_of = |row| (self.order.as_ref()).map_or(row, |order| order.value(row) as usize);
        let in_order = (0..values.len()).map(source_of);
        let offsets: OffsetBuffer<i32> =
            OffsetBuffer::from_lengths(in_order.clone().map(|source| values[source].len()));

        let mut bytes = vec![0; total];
        for (values, targets) in values.chunks(AHEAD).zip(self.targets.chunks(AHEAD)) {
            black_box(values.iter().fold(0, |all, value| all ^ fetch(value)));
            for (value, &target) in values.iter().zip(targets) {
                bytes[offsets[target as usize] as usize..][..value.len()].copy_from_slice(value);
            }
        }
        let is_valid = |source: usize| {
            let (array, row) = self.sources[source];
            arrays[array].is_valid(row)
        };
        let nulls = (arrays.iter().any(|array| array.null_count() > 0))
            .then(|| in_order.map(is_valid).collect::<NullBuffer>());
        let gathered = GenericByteArray::<T>::try_new(offsets, bytes.into(), nulls)?;
        Ok(Arc::new(gathered))
    }
}

/// The places of the rows among `refs`, chunk by chunk. Neighbours lie close together in a chunk, so
/// their order within it does not matter.
fn by_chunk(refs: &[RowRef]) -> Vec<u32> {
    let chunks = || refs.iter().map(|row| row.position().0);
    let mut next = vec![0; chunks().max().unwrap_or(0) + 2];
    chunks().for_each(|chunk| next[chunk + 1] += 1);
    for chunk in 1..next.len() {
        next[chunk] += next[chunk - 1];
    }
    let mut places = vec![0; refs.len()];
    for (place, chunk) in (0..).zip(chunks()) {
        places[next[chunk]] = place;
        next[chunk] += 1;
    }
    places
}

/// The rows of one batch, which is in the processor's cache, in another order.
pub(super) fn reorder(batch: &RecordBatch, order: Vec<u32>) -> Result<RecordBatch, ArrowError> {
    let order = UInt32Array::from(order);
    let columns = batch.columns().iter().map(|column| {
        if !is_text_map(column) {
            return take(column, &order, None);
        }
        let sources = Vec::from_iter(order.values().iter().map(|&row| (0, row as usize)));
        text_maps::gather(&[column], &sources, &Vec::from_iter(0..order.len() as u32))
    });
    RecordBatch::try_new(batch.schema(), columns.collect::<Result<_, _>>()?)
}

/// Reads a byte of each of a value's first cache lines, and of its last.
#[inline]
fn fetch(value: &[u8]) -> u8 {
    let Some(last) = value.len().checked_sub(1) else {
        return 0;
    };
    value[0] ^ value[last.min(CACHE_LINE)] ^ value[last.min(2 * CACHE_LINE)] ^ value[last]
}
