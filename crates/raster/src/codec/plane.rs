//! Decodes a plane.

use super::words::{self, expand_runs};
use super::{DIRECT, Layout, Runs, Word, streams, zfp};
use crate::tile::Reader;
use crate::{Error, Pixels, Result};

/// An encoded plane, whose size has been checked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plane<'a> {
    bytes: &'a [u8],
    word_size: usize,
    size: [usize; 2],
}

impl<'a> Plane<'a> {
    const HEADER_LEN: usize = 6;

    pub fn new(bytes: &'a [u8], word_size: usize, size: [usize; 2]) -> Result<Self> {
        let mut input = Reader(bytes);
        let [_, own_size] = input.array()?;
        let fits = usize::from(own_size) == word_size && [input.u16()?, input.u16()?] == size;
        let plane = Self {
            bytes,
            word_size,
            size,
        };
        fits.then_some(plane).ok_or(Error::Damaged)
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn decode(&self) -> Result<Pixels> {
        let mut pixels = Pixels::zeroed(self.word_size * self.size[0] * self.size[1]);
        let input = Reader(&self.bytes[Self::HEADER_LEN..]);
        if self.bytes[0] == Layout::Zfp as u8 {
            zfp::decode(input, self.word_size, self.size, &mut pixels)?;
        } else if self.bytes[0] == Layout::Table as u8 {
            with_word!(self.word_size, W => self.look_up::<W>(input, pixels.view_mut()))?;
        } else {
            with_word!(self.word_size, W => self.read::<W>(pixels.view_mut()))?;
        }
        Ok(pixels)
    }

    /// `None` unless its layout is one of runs.
    pub fn runs(&self) -> Result<Option<Runs>> {
        let are_differences = self.bytes[0] == Layout::RunDifferences as u8;
        if !are_differences && self.bytes[0] != Layout::Runs as u8 {
            return Ok(None);
        }
        let mut input = Reader(&self.bytes[Self::HEADER_LEN..]);
        let pixels = self.size[0] * self.size[1];
        let count = input.u32()?.min(pixels);
        with_word!(self.word_size, W => Runs::new::<W>(count, pixels, are_differences, |lengths, values| {
            streams::read(&mut input, lengths)?;
            streams::read(&mut input, values)
        }))
        .map(Some)
    }

    /// Decodes a layout that holds no other plane.
    pub(super) fn read<W: Word>(&self, words: &mut [W]) -> Result<()> {
        let mut input = Reader(&self.bytes[Self::HEADER_LEN..]);
        let layout = *DIRECT
            .get(usize::from(self.bytes[0]))
            .ok_or(Error::Damaged)?;
        if matches!(layout, Layout::Runs | Layout::RunDifferences) {
            let count = input.u32()?.min(words.len());
            let (mut lengths, mut values) = (vec![0u8; count], vec![W::zeroed(); count]);
            streams::read(&mut input, &mut lengths)?;
            streams::read(&mut input, &mut values)?;
            if layout == Layout::RunDifferences {
                words::add_up(&mut values);
            }
            return expand_runs(&values, &lengths, words).ok_or(Error::Damaged);
        }
        streams::read(&mut input, words)?;
        if layout != Layout::Plain {
            words::add_up(words);
        }
        if layout == Layout::Slopes {
            words::add_above(words, self.size[0]);
        }
        Ok(())
    }

    fn look_up<W: Word>(&self, mut input: Reader<'_>, words: &mut [W]) -> Result<()> {
        let mut table = vec![W::zeroed(); input.u32()?.min(1 << 16)];
        streams::read(&mut input, &mut table)?;
        words::add_up(&mut table);
        let size = if table.len() <= 256 { 1 } else { 2 };
        with_word!(size, P => {
            let mut positions: Vec<P> = vec![0; words.len()];
            Plane::new(input.0, size, self.size)?.read(&mut positions)?;
            for (word, position) in words.iter_mut().zip(positions) {
                *word = *table.get(position as usize).ok_or(Error::Damaged)?;
            }
        });
        Ok(())
    }
}
