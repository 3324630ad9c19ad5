//! Asking memory for a later row's geometry while a kernel works on this one.
//!
//! A cheap kernel otherwise spends most of its time waiting for each row's first bytes.

use arrow::array::{BinaryViewArray, ByteView};

pub(super) const CACHE_LINE: usize = 64;
pub(super) const ROWS_AHEAD: usize = 16;
/// The processor finds the rest of a longer value by itself.
const LINES: usize = 4;

#[inline(always)]
pub(super) fn read_ahead(array: &BinaryViewArray, row: usize) {
    if let Some(view) = array.views().get(row).map(|&view| ByteView::from(view))
        && let Some(buffer) = array.data_buffers().get(view.buffer_index as usize)
    {
        let start = buffer.as_ptr().wrapping_add(view.offset as usize);
        (0..LINES).for_each(|line| prefetch(start.wrapping_add(line * CACHE_LINE)));
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn prefetch(address: *const u8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 has SSE, and a prefetch of any address is only a hint.
    #[allow(unsafe_code)]
    unsafe {
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch(_: *const u8) {}
