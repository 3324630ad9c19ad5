//! Looks up words in a plane of runs without expanding them, which is most of a whole decoding.

use super::Word;
use crate::{Error, Pixels, Result};

/// A look-up finds its block by bisection, and then passes over so many runs without a branch.
const BLOCK: usize = 16;
const CACHE_LINE: usize = 64;

/// Ones for a block of the widest words, and then as many zeros.
static MASKS: &[u8] = [[u8::MAX; 8 * BLOCK], [0; 8 * BLOCK]].as_flattened();

pub(crate) struct Runs {
    /// Each less one, and filled up to whole blocks, as the values are.
    lengths: Vec<u8>,
    values: Pixels,
    /// The first pixel of each block.
    starts: Vec<u32>,
    /// If the values are differences, the word before each block.
    bases: Option<Pixels>,
}

impl Runs {
    /// `read` fills in the lengths and the values of `count` runs, which must cover all pixels.
    pub(super) fn new<W: Word>(
        count: usize,
        pixels: usize,
        are_differences: bool,
        read: impl FnOnce(&mut [u8], &mut [W]) -> Result<()>,
    ) -> Result<Self> {
        let padded = count.next_multiple_of(BLOCK);
        let (mut lengths, mut values) = (vec![0; padded], Pixels::zeroed(padded * size_of::<W>()));
        read(&mut lengths[..count], &mut values.view_mut()[..count])?;
        let mut end = 0;
        let starts = lengths.as_chunks::<BLOCK>().0.iter().map(|block| {
            let start = end;
            end += BLOCK as u32 + block.iter().map(|&own| u32::from(own)).sum::<u32>();
            start
        });
        let starts = starts.collect();
        if end as usize != pixels + padded - count {
            return Err(Error::Damaged);
        }
        let bases = are_differences.then(|| {
            let (mut bases, mut sum) =
                (Pixels::zeroed(padded / BLOCK * size_of::<W>()), W::zeroed());
            let blocks = values.view_mut::<W>().as_chunks_mut::<BLOCK>().0;
            for (base, block) in bases.view_mut::<W>().iter_mut().zip(blocks) {
                *block = block.map(W::unzigzag);
                *base = sum;
                sum = sum.plus(block.iter().fold(W::zeroed(), |sum, &own| sum.plus(own)));
            }
            bases
        });
        Ok(Self {
            lengths,
            values,
            starts,
            bases,
        })
    }

    pub fn bytes(&self) -> usize {
        let bases = self.bases.as_ref().map_or(0, |own| own.view::<u8>().len());
        self.lengths.len() + self.values.view::<u8>().len() + size_of_val(&self.starts[..]) + bases
    }

    #[inline]
    pub fn word<W: Word>(&self, pixel: usize) -> W {
        let block = self
            .starts
            .partition_point(|&start| start as usize <= pixel)
            - 1;
        let offset = pixel as u32 - self.starts[block];
        let (mut end, mut run) = (0, 0);
        for &length in &self.lengths.as_chunks::<BLOCK>().0[block] {
            end += u32::from(length) + 1;
            run += u8::from(end <= offset);
        }
        let values = &self.values.view::<W>().as_chunks::<BLOCK>().0[block];
        let Some(bases) = &self.bases else {
            return values[usize::from(run)];
        };
        // A loop up to the run would mispredict its end, so the later ones are masked instead.
        let mut so_far = *values;
        let mask = &MASKS[MASKS.len() / 2 - (usize::from(run) + 1) * size_of::<W>()..];
        for (byte, mask) in bytemuck::cast_slice_mut::<W, u8>(&mut so_far)
            .iter_mut()
            .zip(&mask[..size_of_val(values)])
        {
            *byte &= mask;
        }
        so_far.into_iter().fold(bases.view::<W>()[block], W::plus)
    }

    /// Reads all of it in order, which takes less than a few dozen look-ups would wait for memory.
    pub fn fetch(&self) {
        let bases = self.bases.as_ref().map_or(&[][..], Pixels::view);
        let parts: [&[u8]; 4] = [
            bytemuck::cast_slice(&self.starts),
            &self.lengths,
            self.values.view(),
            bases,
        ];
        for part in parts {
            std::hint::black_box(
                part.iter()
                    .step_by(CACHE_LINE)
                    .fold(0, |all, byte| all ^ byte),
            );
        }
    }
}
