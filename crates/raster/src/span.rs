//! Pixels of one row that a zone covers equally.

use std::ops::Range;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    row: u16,
    start: u16,
    end: u16,
    pub share: f64,
}

impl Span {
    #[inline]
    pub fn new(row: usize, columns: Range<usize>, share: f64) -> Self {
        let [row, start, end] = [row, columns.start, columns.end].map(|index| index as u16);
        Self {
            row,
            start,
            end,
            share,
        }
    }

    pub fn all(width: usize, height: usize) -> Vec<Self> {
        (0..height)
            .map(|row| Self::new(row, 0..width, 1.0))
            .collect()
    }

    #[inline]
    pub fn row(&self) -> usize {
        self.row.into()
    }

    #[inline]
    pub fn columns(&self) -> Range<usize> {
        self.start.into()..self.end.into()
    }

    #[inline]
    pub fn of<'a, T>(&self, pixels: &'a [T], width: usize) -> &'a [T] {
        &pixels[self.row() * width..][self.columns()]
    }

    /// Leaves out the pixels where `mask` is zero.
    pub fn unmasked(spans: &mut Vec<Self>, mask: &[u8], width: usize) {
        for span in std::mem::take(spans) {
            let mut start = span.start;
            for run in span.of(mask, width).chunk_by(u8::eq) {
                let end = start + run.len() as u16;
                spans.extend((run[0] != 0).then_some(Self { start, end, ..span }));
                start = end;
            }
        }
    }
}
