//! Building a column of geometries.

use arrow::array::{Array, BinaryViewArray, ByteView, make_view};
use arrow::buffer::Buffer;

use super::Outcome;
use super::nulls::Nulls;
use crate::algorithm::memory::check_results;

/// The most that is set aside at once for values that are yet to come.
const BLOCK_BYTES: usize = 1 << 20;
/// Up to this length, a value lies in its view.
const INLINE: usize = 12;

/// Builds a geometry column from values that are written in place, or that lie in another column.
pub(crate) struct ViewWriter {
    views: Vec<u128>,
    nulls: Nulls,
    buffers: Vec<Buffer>,
    block: Vec<u8>,
    block_index: Option<u32>,
    /// Where the buffers of the other column are among these.
    shared: Vec<Option<u32>>,
    last_len: usize,
    /// Of the blocks before this one.
    bytes: usize,
}

impl ViewWriter {
    pub fn new(rows: usize) -> Self {
        Self {
            views: Vec::with_capacity(rows),
            nulls: Nulls::default(),
            buffers: Vec::new(),
            block: Vec::new(),
            block_index: None,
            shared: Vec::new(),
            last_len: 0,
            bytes: 0,
        }
    }

    /// `write` appends the value to earlier ones, or nothing for NULL.
    #[inline(always)]
    pub fn append(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Outcome<()>) -> Outcome<()> {
        let start = self.make_room();
        write(&mut self.block)?;
        self.end_value(start)
    }

    /// Like [`Self::append`], where writing cannot fail.
    #[inline(always)]
    pub fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Outcome<()> {
        let start = self.make_room();
        write(&mut self.block);
        self.end_value(start)
    }

    /// Like [`Self::append`], but in place of writing, `write` may give some bytes of a row of
    /// `source`. They are not copied. The source must be the same in every call.
    #[inline(always)]
    pub fn append_or_share<'a>(
        &mut self,
        (source, row): (&'a BinaryViewArray, usize),
        write: impl FnOnce(&mut Vec<u8>) -> Outcome<Option<&'a [u8]>>,
    ) -> Outcome<()> {
        let start = self.make_room();
        let Some(part) = write(&mut self.block)? else {
            return self.end_value(start);
        };
        assert_eq!(self.block.len(), start);
        if part.len() <= INLINE {
            self.views.push(make_view(part, 0, 0));
            return Ok(());
        }
        let index = ByteView::from(source.views()[row]).buffer_index as usize;
        let buffer = &source.data_buffers()[index];
        let offset = part.as_ptr().addr().wrapping_sub(buffer.as_ptr().addr());
        assert!(
            offset <= buffer.len().min(u32::MAX as usize) && part.len() <= buffer.len() - offset
        );
        let own = match self.shared.get(index) {
            Some(&Some(own)) => own,
            _ => self.share(buffer, index),
        };
        self.views.push(long_view(part, own, offset));
        Ok(())
    }

    #[cold]
    fn share(&mut self, buffer: &Buffer, index: usize) -> u32 {
        self.shared.resize(self.shared.len().max(index + 1), None);
        self.buffers.push(buffer.clone());
        *self.shared[index].insert(self.buffers.len() as u32 - 1)
    }

    /// Gives where the next value starts. It is likely to be as long as the last.
    #[inline(always)]
    fn make_room(&mut self) -> usize {
        if self.block.capacity() - self.block.len() < self.last_len {
            self.start_block();
        }
        self.block.len()
    }

    #[cold]
    fn start_block(&mut self) {
        let rows = (self.views.capacity() - self.views.len()).max(self.views.len() / 8) + 1;
        let room = (self.last_len.saturating_mul(rows)).min(BLOCK_BYTES);
        if self.block.len() >= BLOCK_BYTES / 16 {
            self.end_block();
        }
        self.block.reserve_exact(room);
        self.last_len = 0;
    }

    fn end_block(&mut self) {
        let mut block = std::mem::take(&mut self.block);
        if block.len() < block.capacity() / 4 * 3 {
            block.shrink_to_fit();
        }
        self.bytes += block.len();
        if let Some(index) = self.block_index.take() {
            self.buffers[index as usize] = Buffer::from_vec(block);
        }
    }

    #[inline(always)]
    fn end_value(&mut self, start: usize) -> Outcome<()> {
        let value = &self.block[start..];
        if value.len() <= INLINE {
            match value.is_empty() {
                true => self.append_null(),
                false => self.views.push(make_view(value, 0, 0)),
            }
            self.block.truncate(start);
            return Ok(());
        }
        check_results(self.bytes + self.block.len())?;
        let index = match self.block_index {
            Some(index) => index,
            None => {
                self.buffers.push(Buffer::default());
                *self.block_index.insert(self.buffers.len() as u32 - 1)
            }
        };
        self.last_len = value.len();
        self.views.push(long_view(value, index, start));
        Ok(())
    }

    #[inline]
    pub fn append_null(&mut self) {
        self.nulls.set(self.views.len());
        self.views.push(0);
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    pub fn finish(mut self) -> BinaryViewArray {
        self.end_block();
        let nulls = self.nulls.finish(self.views.len());
        // Checking the views again takes 5 ns a row, where the cheapest kernels take 10 to 20.
        // SAFETY: every view was made of bytes at its place in its buffer, and a block that is cut
        // back beyond the value being written ends in a panic or an error.
        #[allow(unsafe_code)]
        let array =
            unsafe { BinaryViewArray::new_unchecked(self.views.into(), self.buffers, nulls) };
        debug_assert!(array.to_data().validate_full().is_ok());
        array
    }
}

/// A column of values that all have one length, which is more than a view holds.
pub(super) fn of_one_length<const N: usize>(values: Vec<[u8; N]>) -> Outcome<BinaryViewArray> {
    const { assert!(N > INLINE) };
    check_results(values.len() * N)?;
    let views = (values.iter().enumerate()).map(|(row, value)| long_view(value, 0, row * N));
    let views: Vec<_> = views.collect();
    let buffers = vec![Buffer::from_vec(values.into_flattened())];
    // Checking the views again takes as long as making the points.
    // SAFETY: every view was made of the bytes at its place in the one buffer.
    #[allow(unsafe_code)]
    Ok(unsafe { BinaryViewArray::new_unchecked(views.into(), buffers, None) })
}

#[inline(always)]
fn long_view(value: &[u8], buffer_index: u32, offset: usize) -> u128 {
    let view = ByteView {
        length: value.len() as u32,
        prefix: u32::from_le_bytes([value[0], value[1], value[2], value[3]]),
        buffer_index,
        offset: offset as u32,
    };
    view.as_u128()
}
