//! Reversible steps on the bits of samples that leave less for zstd to store.

use std::hash::Hash;

use bytemuck::Pod;

/// An unsigned integer as wide as a sample. Its arithmetic wraps.
pub(crate) trait Word: Pod + Ord + Hash {
    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    /// Moves the sign to the lowest bit, so that small differences have no high bits.
    fn zigzag(self) -> Self;
    fn unzigzag(self) -> Self;
    fn byte(self, index: usize) -> u8;
    /// Sets a byte that is zero.
    fn with_byte(self, index: usize, byte: u8) -> Self;
}

macro_rules! words {
    ($($rust:ty),*) => {$(
        impl Word for $rust {
            #[inline]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline]
            fn zigzag(self) -> Self {
                (self << 1) ^ (self >> (Self::BITS - 1)).wrapping_neg()
            }

            #[inline]
            fn unzigzag(self) -> Self {
                (self >> 1) ^ (self & 1).wrapping_neg()
            }

            #[inline]
            fn byte(self, index: usize) -> u8 {
                (self >> (8 * index)) as _
            }

            #[inline]
            fn with_byte(self, index: usize, byte: u8) -> Self {
                self | Self::from(byte) << (8 * index)
            }
        }
    )*};
}
words!(u8, u16, u32, u64);

pub(super) fn differences<W: Word>(words: &[W]) -> Vec<W> {
    let rest = words.array_windows().map(|[a, b]| b.minus(*a));
    words[..1]
        .iter()
        .copied()
        .chain(rest)
        .map(W::zigzag)
        .collect()
}

pub(super) fn add_up<W: Word>(differences: &mut [W]) {
    let mut sum = W::zeroed();
    for word in differences {
        sum = sum.plus(word.unzigzag());
        *word = sum;
    }
}

pub(super) fn less_above<W: Word>(words: &[W], width: usize) -> Vec<W> {
    let below = words[width..].iter().zip(words);
    let rest = below.map(|(own, above)| own.minus(*above));
    words[..width].iter().copied().chain(rest).collect()
}

pub(super) fn add_above<W: Word>(words: &mut [W], width: usize) {
    let (mut above, rest) = words.split_at_mut(width);
    for row in rest.chunks_exact_mut(width) {
        for (word, above) in row.iter_mut().zip(&*above) {
            *word = word.plus(*above);
        }
        above = row;
    }
}

/// The value of each run of at most 256 equal words, and its length less one.
pub(super) fn collapse_runs<W: Word>(words: &[W]) -> (Vec<W>, Vec<u8>) {
    let (mut values, mut lengths) = (vec![W::zeroed(); words.len()], vec![0; words.len()]);
    let (mut start, mut count) = (0, 0);
    let mut end_run = |last: usize| {
        while last - start > 255 {
            (values[count], lengths[count]) = (words[last], 255);
            (start, count) = (start + 256, count + 1);
        }
        (values[count], lengths[count]) = (words[last], (last - start) as u8);
        (start, count) = (last + 1, count + 1);
    };
    // Short runs would mispredict a branch each, so their ends are found as bits first.
    for (chunk, nexts) in words[1..].chunks(64).enumerate() {
        let mut flags = [0u8; 64];
        for ((flag, next), word) in flags.iter_mut().zip(nexts).zip(&words[64 * chunk..]) {
            *flag = u8::from(word != next);
        }
        let mut ends = flags.as_chunks().0.iter().rfold(0u64, |bits, eight| {
            bits << 8 | u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56
        });
        while ends != 0 {
            end_run(64 * chunk + ends.trailing_zeros() as usize);
            ends &= ends - 1;
        }
    }
    end_run(words.len() - 1);
    values.truncate(count);
    lengths.truncate(count);
    (values, lengths)
}

/// `None` unless the runs fill `words` exactly.
pub(super) fn expand_runs<W: Word>(values: &[W], lengths: &[u8], words: &mut [W]) -> Option<()> {
    const AT_ONCE: usize = 32;
    let mut start = 0;
    for (&value, &length) in values.iter().zip(lengths) {
        let length = usize::from(length) + 1;
        // Writing past a run is quicker than a loop of its length, and the next one mends it.
        match words.get_mut(start..start + AT_ONCE) {
            Some(some) if length <= AT_ONCE => some.fill(value),
            _ => words.get_mut(start..start + length)?.fill(value),
        }
        start += length;
    }
    (start == words.len()).then_some(())
}
