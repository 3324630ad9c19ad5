//! Building a column of geometries.

use arrow::array::{ArrayBuilder, BinaryViewArray, BinaryViewBuilder};

use super::Outcome;

/// Small arguments can ask for results of any size, and no memory pool counts a function's.
const MAX_BATCH_BYTES: usize = 2 << 30;

/// Builds a geometry column from values that are written piece by piece.
pub(crate) struct ViewWriter {
    builder: BinaryViewBuilder,
    value: Vec<u8>,
    bytes: usize,
}

impl ViewWriter {
    pub fn new(rows: usize) -> Self {
        Self {
            builder: BinaryViewBuilder::with_capacity(rows),
            value: Vec::new(),
            bytes: 0,
        }
    }

    /// The value is NULL if nothing is written.
    #[inline]
    pub fn append(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Outcome<()>) -> Outcome<()> {
        self.value.clear();
        write(&mut self.value)?;
        self.bytes += self.value.len();
        match self.value.is_empty() {
            true => self.builder.append_null(),
            false if self.bytes <= MAX_BATCH_BYTES => self.builder.try_append_value(&self.value)?,
            false => return Err("the results for one batch of rows are larger than 2 GB".into()),
        }
        Ok(())
    }

    /// Like [`Self::append`], where writing cannot fail.
    #[inline]
    pub fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Outcome<()> {
        self.append(|out| {
            write(out);
            Ok(())
        })
    }

    pub fn append_null(&mut self) {
        self.builder.append_null();
    }

    pub fn len(&self) -> usize {
        self.builder.len()
    }

    pub fn finish(mut self) -> BinaryViewArray {
        self.builder.finish()
    }
}
