//! Arrow columns from plain vectors, which are quicker to fill than Arrow's builders.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, ArrowPrimitiveType, AsArray, ListArray, MapArray, PrimitiveArray, StringArray,
    StructArray,
};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};

use crate::Result;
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

fn nulls(rows: usize, is_valid: impl Fn(usize) -> bool) -> Option<NullBuffer> {
    let has_none = (0..rows).fold(true, |all, row| all & is_valid(row));
    (!has_none).then(|| BooleanBuffer::collect_bool(rows, is_valid).into())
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
pub(crate) fn copy_tags(tags: &MapArray, rows: &[usize]) -> Result<ArrayRef> {
    let (offsets, mut spans) = (tags.offsets(), Vec::<Range<usize>>::new());
    let (mut ends, mut count) = (Offsets::default(), 0);
    ends.0.reserve_exact(rows.len());
    for &row in rows {
        let own = offsets[row] as usize..offsets[row + 1] as usize;
        count += own.len();
        ends.end_row(count);
        match spans.last_mut() {
            Some(last) if last.end == own.start => last.end = own.end,
            _ => spans.push(own),
        }
    }
    let copy = |texts: &StringArray| {
        let (offsets, mut new) = (texts.offsets(), Texts::default());
        let bytes = |span: &Range<usize>| offsets[span.start] as usize..offsets[span.end] as usize;
        new.bytes
            .reserve_exact(spans.iter().map(|span| bytes(span).len()).sum());
        new.offsets.0.reserve_exact(count);
        for span in &spans {
            let shift = new.bytes.len() as i32 - offsets[span.start];
            let ends = &offsets[span.start + 1..span.end + 1];
            new.offsets.0.extend(ends.iter().map(|end| end + shift));
            new.bytes
                .extend_from_slice(&texts.value_data()[bytes(span)]);
        }
        new
    };
    tag_map(
        ends,
        copy(tags.keys().as_string()),
        copy(tags.values().as_string()),
    )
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
