//! Gathers text and binary values that lie all over memory.
//!
//! Arrow's `interleave` waits for one value to arrive before it asks for the next, since a copy
//! branches on its length. Loops with no such branch let the processor fetch many at once.

use std::hint::black_box;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, GenericByteArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::ByteArrayType;
use arrow::error::ArrowError;

const CACHE_LINE: usize = 64;
/// So many values are fetched before they are copied.
const AHEAD: usize = 64;

/// The values at `positions`, each an array and a row in it.
pub(super) fn gather_bytes<T: ByteArrayType<Offset = i32>>(
    arrays: &[&dyn Array],
    positions: &[(usize, usize)],
) -> Result<ArrayRef, ArrowError> {
    let arrays: Vec<&GenericByteArray<T>> = arrays.iter().map(|array| array.as_bytes()).collect();
    let sources: Vec<_> = (arrays.iter())
        .map(|array| (array.value_offsets(), array.value_data()))
        .collect();
    let value = |&(array, row): &(usize, usize)| {
        let (offsets, bytes) = sources[array];
        &bytes[offsets[row] as usize..offsets[row + 1] as usize]
    };
    let values: Vec<&[u8]> = positions.iter().map(value).collect();
    let total: usize = values.iter().map(|value| value.len()).sum();
    i32::try_from(total).map_err(|_| ArrowError::OffsetOverflowError(total))?;
    let offsets = OffsetBuffer::from_lengths(values.iter().map(|value| value.len()));

    let mut bytes = Vec::with_capacity(total);
    for values in values.chunks(AHEAD) {
        black_box(values.iter().fold(0, |all, value| all ^ fetch(value)));
        for value in values {
            bytes.extend_from_slice(value);
        }
    }
    let is_valid = |&(array, row): &(usize, usize)| arrays[array].is_valid(row);
    let nulls = (arrays.iter().any(|array| array.null_count() > 0))
        .then(|| positions.iter().map(is_valid).collect::<NullBuffer>());
    let gathered = GenericByteArray::<T>::try_new(offsets, bytes.into(), nulls)?;
    Ok(Arc::new(gathered))
}

/// Reads a byte of each of a value's first cache lines, and of its last.
#[inline]
fn fetch(value: &[u8]) -> u8 {
    let Some(last) = value.len().checked_sub(1) else {
        return 0;
    };
    value[0] ^ value[last.min(CACHE_LINE)] ^ value[last.min(2 * CACHE_LINE)] ^ value[last]
}
