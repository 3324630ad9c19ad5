//! A plane of samples as few bytes, by the layout that suits it.

mod plane;
mod runs;
mod streams;
mod words;
mod zfp;

use foldhash::{HashMap, HashMapExt};

pub(crate) use plane::Plane;
pub(crate) use runs::Runs;
pub(crate) use words::Word;
use words::collapse_runs;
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
