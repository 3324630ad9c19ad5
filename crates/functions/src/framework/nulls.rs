//! The nulls of a result, which cost nothing until there is one.

use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};

#[derive(Default)]
pub(super) struct Nulls {
    /// A bit for each row up to the last null, set if the row is valid.
    valid: Vec<u8>,
}

impl Nulls {
    #[inline]
    pub fn set(&mut self, row: usize) {
        if row / 8 >= self.valid.len() {
            self.valid.resize(2 * (row / 8 + 1), u8::MAX);
        }
        self.valid[row / 8] &= !(1 << (row % 8));
    }

    pub fn finish(mut self, rows: usize) -> Option<NullBuffer> {
        (!self.valid.is_empty()).then(|| {
            self.valid.resize(rows.div_ceil(8), u8::MAX);
            BooleanBuffer::new(Buffer::from_vec(self.valid), 0, rows).into()
        })
    }
}
