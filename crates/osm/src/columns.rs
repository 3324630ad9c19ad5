//! Arrow columns from plain vectors, which are quicker to fill than Arrow's builders.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, ListArray, MapArray, PrimitiveArray, StringArray, StructArray,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};

use crate::Result;
use crate::block::Tags;
use crate::schema::{item, tag_entries, tag_fields};

/// Where each row's items end, after a zero.
pub(crate) struct Offsets(pub Vec<i32>);

impl Default for Offsets {
    fn default() -> Self {
        Self(vec![0])
    }
}

impl Offsets {
    #[inline]
    pub fn end_row(&mut self, items: usize) {
        self.0.push(items as i32);
    }

    pub fn finish(self) -> OffsetBuffer<i32> {
        OffsetBuffer::new(self.0.into())
    }

    /// For columns where an empty value stands for none.
    pub fn nulls(&self) -> Option<NullBuffer> {
        nulls(self.0.len() - 1, |row| self.0[row] != self.0[row + 1])
    }
}

fn nulls(rows: usize, is_valid: impl FnMut(usize) -> bool) -> Option<NullBuffer> {
    let nulls = NullBuffer::new(BooleanBuffer::collect_bool(rows, is_valid));
    (nulls.null_count() > 0).then_some(nulls)
}

#[derive(Default)]
pub(crate) struct Texts {
    pub offsets: Offsets,
    pub bytes: Vec<u8>,
}

impl Texts {
    #[inline]
    pub fn push(&mut self, text: &str) {
        self.bytes.extend_from_slice(text.as_bytes());
        self.offsets.end_row(self.bytes.len());
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.offsets.0[index] as usize..self.offsets.0[index + 1] as usize]
    }

    pub fn len(&self) -> usize {
        self.offsets.0.len() - 1
    }

    pub fn finish(self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        Ok(Arc::new(StringArray::try_new(
            self.offsets.finish(),
            self.bytes.into(),
            nulls,
        )?))
    }
}

/// The tags of some rows, in buffers of just their size, since a sort may hold them for long.
pub(crate) fn copy_tags(tags: Tags, rows: &[usize]) -> Result<ArrayRef> {
    let all = || rows.iter().flat_map(|&row| tags.of(row));
    let (mut ends, mut keys, mut values) = <(Offsets, Texts, Texts)>::default();
    keys.bytes.reserve_exact(all().map(|tag| tag.0.len()).sum());
    values
        .bytes
        .reserve_exact(all().map(|tag| tag.1.len()).sum());
    let count = rows.iter().map(|&row| tags.of(row).len()).sum();
    keys.offsets.0.reserve_exact(count);
    values.offsets.0.reserve_exact(count);
    ends.0.reserve_exact(rows.len());
    for &row in rows {
        for (key, value) in tags.of(row) {
            keys.push(key);
            values.push(value);
        }
        ends.end_row(keys.len());
    }
    tag_map(ends, keys, values)
}

pub(crate) fn tag_map(ends: Offsets, keys: Texts, values: Texts) -> Result<ArrayRef> {
    let entries = StructArray::try_new(
        tag_fields(),
        vec![keys.finish(None)?, values.finish(None)?],
        None,
    )?;
    Ok(Arc::new(MapArray::try_new(
        tag_entries(),
        ends.finish(),
        entries,
        None,
        false,
    )?))
}

pub(crate) fn list(offsets: Offsets, items: ArrayRef) -> Result<ArrayRef> {
    let field = item(items.data_type().clone());
    Ok(Arc::new(ListArray::try_new(
        field,
        offsets.finish(),
        items,
        None,
    )?))
}

pub(crate) fn null_if_zero<T: ArrowPrimitiveType>(values: Vec<T::Native>) -> PrimitiveArray<T> {
    let nulls = nulls(values.len(), |row| values[row] != T::Native::default());
    PrimitiveArray::new(values.into(), nulls)
}
