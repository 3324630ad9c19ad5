//! Moving columns of states, with care for the buffers behind views.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ByteView, GenericByteViewArray, MAX_INLINE_VIEW_LEN, StringViewArray,
};
use arrow::buffer::Buffer;
use arrow::datatypes::{ByteViewType, DataType};
use datafusion::common::Result;

/// The parts, one after another.
pub fn concat<'a>(parts: impl Iterator<Item = &'a ArrayRef>) -> Result<ArrayRef> {
    let parts: Vec<&dyn Array> = parts.map(AsRef::as_ref).collect();
    let texts =
        (parts.iter()).map(|part| part.as_string_view_opt().filter(|_| part.null_count() == 0));
    let Some(texts) = texts.collect::<Option<Vec<_>>>() else {
        return Ok(arrow::compute::concat(&parts)?);
    };
    let shared = SharedBuffers::new(&texts);
    let mut views = Vec::with_capacity(texts.iter().map(|text| text.len()).sum());
    shared.views().for_each(|view| views.push(view));
    // SAFETY: each view is one of a valid array of text, and points to the same bytes.
    #[allow(unsafe_code)]
    let text = unsafe { StringViewArray::new_unchecked(views.into(), shared.buffers, None) };
    Ok(Arc::new(text))
}

/// One list of buffers for several arrays.
///
/// Text from a join's small side points into the same buffers in every batch. Arrow would list
/// those once for each array, and equal texts would no longer have equal views.
pub struct SharedBuffers<'a> {
    pub buffers: Vec<Buffer>,
    /// Each array's views, and where its buffers begin in the list.
    parts: Vec<(&'a [u128], u32)>,
}

impl<'a> SharedBuffers<'a> {
    pub fn new<T: ByteViewType>(arrays: &[&'a GenericByteViewArray<T>]) -> Self {
        let (mut buffers, mut first) = (Vec::<Buffer>::new(), 0);
        let parts = arrays.iter().map(|array| {
            let (own, latest) = (array.data_buffers(), &buffers[first..]);
            if own.len() != latest.len() || !own.iter().zip(latest).all(|(a, b)| a.ptr_eq(b)) {
                first = buffers.len();
                buffers.extend_from_slice(own);
            }
            (&array.views()[..], first as u32)
        });
        let parts = parts.collect();
        Self { buffers, parts }
    }

    /// The views of all arrays in turn, pointing into the one list.
    pub fn views(&self) -> impl Iterator<Item = u128> {
        self.parts.iter().flat_map(|&(views, first)| {
            views.iter().map(move |&view| match ByteView::from(view) {
                own if own.length > MAX_INLINE_VIEW_LEN => {
                    own.with_buffer_index(first + own.buffer_index).as_u128()
                }
                _ => view,
            })
        })
    }

    pub fn bytes_held(&self) -> usize {
        let buffers = self.buffers.iter();
        let held: HashMap<_, _> = buffers.map(|b| (b.data_ptr(), b.capacity())).collect();
        held.values().sum()
    }
}

/// Copies the bytes behind views, so that they lie in row order and hold on to no others.
pub fn compact(column: &ArrayRef) -> ArrayRef {
    match column.data_type() {
        DataType::Utf8View => Arc::new(column.as_string_view().gc()),
        DataType::BinaryView => Arc::new(column.as_binary_view().gc()),
        _ => Arc::clone(column),
    }
}
