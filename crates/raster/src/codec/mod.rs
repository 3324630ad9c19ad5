//! A plane of samples as few bytes, by the layout that suits it.

mod streams;
mod words;
mod zfp;

use foldhash::{HashMap, HashMapExt};

use crate::tile::Reader;
use crate::{Error, Pixels, Result};
pub(crate) use words::Word;
use words::{collapse_runs, expand_runs};
pub(crate) use zfp::encode_within;

/// A trial looks at so many strips of so many rows.
const TRIAL_STRIPS: usize = 4;
const TRIAL_ROWS: usize = 6;
/// A table is given up if so many of the first runs are nearly all distinct.
const TRIAL_RUNS: usize = 3000;

/// The numbers are those of the stored format.
#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Plain = 0,
    /// Each word less the one before.
    Differences = 1,
    /// Each word less the one above, and then as `Differences`.
    Slopes = 2,
    Runs = 3,
    RunDifferences = 4,
    /// The distinct words, and a plane of positions among them.
    Table = 5,
    Zfp = 6,
}

const DIRECT: [Layout; 5] = {
    use Layout::*;
    [Plain, Differences, Slopes, Runs, RunDifferences]
};

/// Appends a plane of rows of `width` words, losslessly.
pub(crate) fn encode<W: Word>(words: &[W], width: usize, out: &mut Vec<u8>) {
    let start = out.len();
    write(best_layout(words, width), words, width, out);
    if size_of::<W>() > 1
        && let Some(table) = as_table(words, width)
        && table.len() < out.len() - start
    {
        out.truncate(start);
        out.extend(table);
    }
}

fn best_layout<W: Word>(words: &[W], width: usize) -> Layout {
    let changes = words
        .iter()
        .zip(&words[1..])
        .map(|(a, b)| u32::from(a != b));
    let runs = changes.sum::<u32>() as usize + 1;
    let candidates = if size_of::<W>() == 1 && 3 * runs < words.len() {
        &DIRECT[3..]
    } else if 10 * runs > 9 * words.len() {
        &DIRECT[..3]
    } else {
        &DIRECT[..]
    };
    let rows = words.len() / width;
    let strips = (0..TRIAL_STRIPS).map(|strip| {
        let first = (2 * strip + 1) * rows.saturating_sub(TRIAL_ROWS) / (2 * TRIAL_STRIPS);
        &words[first * width..(first + TRIAL_ROWS).min(rows) * width]
    });
    let sample = match rows > 2 * TRIAL_STRIPS * TRIAL_ROWS {
        true => &strips.collect::<Vec<_>>().concat(),
        false => words,
    };
    let size = |layout: &Layout| {
        let mut out = Vec::new();
        write(*layout, sample, width, &mut out);
        out.len()
    };
    let best = candidates.iter().copied().min_by_key(size);
    best.unwrap_or(Layout::Plain)
}

fn begin<W>(layout: Layout, words: &[W], width: usize, out: &mut Vec<u8>) {
    out.extend([layout as u8, size_of::<W>() as u8]);
    out.extend((width as u16).to_le_bytes());
    out.extend(((words.len() / width) as u16).to_le_bytes());
}

fn write<W: Word>(layout: Layout, words: &[W], width: usize, out: &mut Vec<u8>) {
    begin(layout, words, width, out);
    match layout {
        Layout::Differences => streams::write(&words::differences(words), out),
        Layout::Slopes => {
            streams::write(&words::differences(&words::less_above(words, width)), out)
        }
        Layout::Runs | Layout::RunDifferences => {
            let (mut values, lengths) = collapse_runs(words);
            if layout == Layout::RunDifferences {
                values = words::differences(&values);
            }
            out.extend((lengths.len() as u32).to_le_bytes());
            streams::write(&lengths, out);
            streams::write(&values, out);
        }
        _ => streams::write(words, out),
    }
}

/// `None` unless the words repeat, as classes do, or floats that were rounded to tenths.
fn as_table<W: Word>(words: &[W], width: usize) -> Option<Vec<u8>> {
    let most = match size_of::<W>() {
        2 => 256,
        _ => (words.len() / 4).min(1 << 16),
    };
    let mut positions = HashMap::<W, u16>::with_capacity(most.min(TRIAL_RUNS));
    for (index, run) in words.chunk_by(W::eq).enumerate() {
        positions.insert(run[0], 0);
        let hardly_repeats = index == TRIAL_RUNS && 100 * positions.len() > 96 * TRIAL_RUNS;
        if positions.len() > most || hardly_repeats {
            return None;
        }
    }
    let mut table: Vec<W> = positions.keys().copied().collect();
    table.sort_unstable();
    positions.extend(table.iter().copied().zip(0..=u16::MAX));
    let mut wide = Vec::with_capacity(words.len());
    for run in words.chunk_by(W::eq) {
        wide.resize(wide.len() + run.len(), positions[&run[0]]);
    }
    let mut out = Vec::new();
    begin(Layout::Table, words, width, &mut out);
    out.extend((table.len() as u32).to_le_bytes());
    streams::write(&words::differences(&table), &mut out);
    if table.len() <= 256 {
        let narrow: Vec<u8> = wide.iter().map(|&position| position as u8).collect();
        encode(&narrow, width, &mut out);
    } else {
        write(best_layout(&wide, width), &wide, width, &mut out);
    }
    Some(out)
}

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

    /// Decodes a layout that holds no other plane.
    fn read<W: Word>(&self, words: &mut [W]) -> Result<()> {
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
