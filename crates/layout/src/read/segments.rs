//! The decoded parts of a column chunk: what the buffer pool holds.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{concat, filter};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

use super::pages::any_selected;

/// What a cache entry costs beyond its arrays.
const ENTRY_BYTES: usize = 256;

/// Views are copied out of their pages if they are fewer than one in this many of the rows.
const SPARSE: usize = 4;

/// Disjoint runs of decoded pages, in row order. Cheap to clone.
#[derive(Clone, Default)]
pub(super) struct Segments(Arc<[(Range<usize>, ArrayRef)]>);

impl Segments {
    pub fn memory_size(&self) -> usize {
        let arrays = self.0.iter().map(|(_, a)| a.get_array_memory_size());
        ENTRY_BYTES + arrays.sum::<usize>()
    }

    fn holds(&self, rows: &Range<usize>) -> bool {
        let mut segments = self.0.iter();
        segments.any(|(held, _)| held.start <= rows.start && rows.end <= held.end)
    }

    /// The runs of pages to decode before the rows of the mask can be gathered.
    pub fn missing(
        &self,
        pages: impl Iterator<Item = Range<usize>>,
        mask: &BooleanBuffer,
    ) -> Vec<Range<usize>> {
        let all = 0..mask.len();
        let mut runs: Vec<Range<usize>> = Vec::new();
        if self.holds(&all) {
            return runs;
        }
        let mut wanted_rows = 0;
        for page in pages.filter(|page| any_selected(mask, page)) {
            wanted_rows += page.len();
            match runs.last_mut() {
                _ if self.holds(&page) => {}
                Some(run) if run.end == page.start => run.end = page.end,
                _ => runs.push(page),
            }
        }
        // One array serves later scans without a copy, which is worth a few more pages.
        if !runs.is_empty() && wanted_rows * 4 > all.len() * 3 {
            return vec![all];
        }
        runs
    }

    /// These segments and new ones, which replace those that they cover.
    pub fn with(&self, mut new: Vec<(Range<usize>, ArrayRef)>) -> Self {
        let added = Self(new.as_slice().into());
        new.extend(self.0.iter().filter(|old| !added.holds(&old.0)).cloned());
        new.sort_unstable_by_key(|(rows, _)| rows.start);
        Self(new.into())
    }

    /// The rows of a mask for which nothing is [`missing`](Self::missing).
    pub fn gather(&self, mask: &BooleanBuffer) -> Result<ArrayRef, ArrowError> {
        let mut pieces = Vec::new();
        for (rows, array) in self.0.iter().filter(|(rows, _)| any_selected(mask, rows)) {
            pieces.push(select(array, mask.slice(rows.start, rows.len()))?);
        }
        match pieces.as_slice() {
            [piece] => Ok(Arc::clone(piece)),
            _ => concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>()),
        }
    }
}

fn select(array: &ArrayRef, mask: BooleanBuffer) -> Result<ArrayRef, ArrowError> {
    let mut runs = mask.set_slices();
    let selected = match (runs.next(), runs.next()) {
        (Some((0, end)), None) if end == array.len() => return Ok(Arc::clone(array)),
        (Some((start, end)), None) => array.slice(start, end - start),
        _ => filter(array, &BooleanArray::new(mask, None))?,
    };
    if selected.len() * SPARSE >= array.len() {
        return Ok(selected);
    }
    // Or else a few rows would keep whole pages alive, and be charged for them.
    Ok(match selected.data_type() {
        DataType::BinaryView => Arc::new(selected.as_binary_view().gc()),
        DataType::Utf8View => Arc::new(selected.as_string_view().gc()),
        _ => selected,
    })
}
