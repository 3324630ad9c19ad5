//! Moving columns of states, with care for the buffers behind views.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringViewArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::DataType;
use datafusion::common::Result;

/// The parts, one after another.
pub fn concat<'a>(parts: impl Iterator<Item = &'a ArrayRef>) -> Result<ArrayRef> {
    let parts: Vec<&dyn Array> = parts.map(AsRef::as_ref).collect();
    match concat_shared_text(&parts) {
        Some(text) => Ok(Arc::new(text)),
        None => Ok(arrow::compute::concat(&parts)?),
    }
}

/// Text from a join's small side points into the same buffers in every batch. Arrow would list
/// those once for each part, and equal texts would no longer have equal views.
fn concat_shared_text(parts: &[&dyn Array]) -> Option<StringViewArray> {
    let buffers = parts.first()?.as_string_view_opt()?.data_buffers();
    let shares = |part: &&dyn Array| {
        let own = part.as_string_view().data_buffers();
        part.null_count() == 0
            && own.len() == buffers.len()
            && own.iter().zip(buffers).all(|(a, b)| a.ptr_eq(b))
    };
    if !parts.iter().all(shares) {
        return None;
    }
    let views = parts.iter().map(|part| &part.as_string_view().views()[..]);
    let views = views.collect::<Vec<_>>().concat();
    // SAFETY: every view comes from a valid array of text that has exactly these buffers.
    #[allow(unsafe_code)]
    Some(unsafe { StringViewArray::new_unchecked(views.into(), buffers.to_vec(), None) })
}

/// The rows of `order`. The bytes behind views are copied too, except for text that a join has
/// repeated, which takes less room as it is.
pub fn gather(column: &ArrayRef, order: &UInt32Array) -> Result<ArrayRef> {
    let taken = take(column, order, None)?;
    let is_repeated = taken.as_string_view_opt().is_some_and(|text| {
        let buffers = text.data_buffers().iter();
        let held: HashMap<_, _> = buffers.map(|b| (b.data_ptr(), b.capacity())).collect();
        held.values().sum::<usize>() < text.total_buffer_bytes_used()
    });
    Ok(if is_repeated { taken } else { compact(&taken) })
}

/// Copies the bytes behind views, so that they lie in row order and hold on to no others.
pub fn compact(column: &ArrayRef) -> ArrayRef {
    match column.data_type() {
        DataType::Utf8View => Arc::new(column.as_string_view().gc()),
        DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
        _ => Arc::clone(column),
    }
}
