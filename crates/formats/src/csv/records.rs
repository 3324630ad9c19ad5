//! Cuts a CSV file into runs of whole records, and those into fields.
//!
//! Most of such a file is quoted WKT, which `memchr` crosses many times as fast as the `csv` crate
//! does. That would also let a stray quote swallow rows in silence.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr2};

use crate::source::BATCH_BYTES;
use crate::survey::{Run, runs};
use crate::{Error, InputFile, Result};

pub(super) type Record<'a> = [Cow<'a, [u8]>];

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    /// Whether a space after a delimiter belongs to it.
    pub is_spaced: bool,
}

impl Dialect {
    /// Runs of whole records, from `start` on.
    pub fn runs(self, file: &InputFile, start: u64) -> impl Iterator<Item = Result<Run>> + Send {
        runs(file, start, move |text, start, is_last| {
            let whole = self.whole_records(text, is_last);
            whole.map_err(|(offset, cause)| at_line(file, start + offset as u64, cause))
        })
    }

    /// How much of the text is whole records, or where and why its quotes are wrong.
    fn whole_records(self, text: &[u8], is_last: bool) -> Result<usize, (usize, &'static str)> {
        let (mut position, mut whole) = (0, 0);
        loop {
            let quote = memchr(b'"', &text[position..]).map(|at| position + at);
            let unquoted = &text[position..quote.unwrap_or(text.len())];
            whole = memrchr2(b'\n', b'\r', unquoted).map_or(whole, |end| position + end + 1);
            let Some(opening) = quote else {
                return Ok(if is_last { text.len() } else { whole });
            };
            position = opening + 1;
            // Within a field, as in `5" pipe`, a quote is an ordinary character.
            match text[..opening] {
                [.., before, b' '] if self.is_spaced && before == self.delimiter => {}
                [.., before] if !self.is_border(before) => continue,
                _ => {}
            }
            position += match closing_quote(&text[position..]) {
                Some((closing, _)) => closing + 1,
                None if is_last => return Err((opening, "a quoted field never ends")),
                None => return Ok(whole),
            };
            let mut after = text[position..]
                .iter()
                .take_while(|&&byte| !self.is_border(byte));
            if after.any(|&byte| byte != b' ') {
                let cause = "text follows a quoted field; a quote within one must be doubled";
                return Err((opening, cause));
            }
        }
    }

    /// Visits each record that is not blank, with its place in the text.
    pub fn for_each<'a>(self, text: &'a [u8], mut visit: impl FnMut(&Record<'a>, Range<usize>)) {
        let (mut record, mut start, mut position) = (Vec::new(), 0, 0);
        while start < text.len() {
            let (field, len) = self.field(&text[position..]);
            record.push(field);
            position += len + 1;
            if text.get(position - 1) == Some(&self.delimiter) {
                position += usize::from(self.is_spaced && text.get(position) == Some(&b' '));
                continue;
            }
            let place = start..position.min(text.len());
            // A NULL that is alone in its row can only be written in quotes.
            if record.iter().any(|field| !field.trim_ascii().is_empty())
                || text[place.clone()].trim_ascii() == b"\"\""
            {
                visit(&record, place);
            }
            record.clear();
            start = position;
        }
    }

    /// The first field, and how far it is to the border after it.
    #[inline]
    fn field(self, text: &[u8]) -> (Cow<'_, [u8]>, usize) {
        let to_border = |text: &[u8]| {
            text.iter()
                .position(|&byte| self.is_border(byte))
                .unwrap_or(text.len())
        };
        let Some(rest) = text.strip_prefix(b"\"") else {
            let len = to_border(text);
            return (text[..len].into(), len);
        };
        let (closing, has_quotes) = closing_quote(rest).unwrap_or((rest.len(), false));
        let len = 1 + closing + to_border(&rest[closing..]);
        if !has_quotes {
            return (rest[..closing].into(), len);
        }
        let mut is_kept = true;
        let undoubled = rest[..closing].iter().filter(|&&byte| {
            is_kept = byte != b'"' || !is_kept;
            is_kept
        });
        (Cow::Owned(undoubled.copied().collect()), len)
    }

    #[inline]
    fn is_border(self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n' || byte == b'\r'
    }
}

/// The first quote that is not doubled, and whether doubled ones come before it.
fn closing_quote(text: &[u8]) -> Option<(usize, bool)> {
    let mut from = 0;
    loop {
        let quote = from + memchr(b'"', &text[from..])?;
        if text.get(quote + 1) != Some(&b'"') {
            return Some((quote, from > 0));
        }
        from = quote + 2;
    }
}

fn at_line(file: &InputFile, offset: u64, cause: &str) -> Error {
    let blocks = (0..offset).step_by(BATCH_BYTES);
    let blocks = blocks.flat_map(|start| file.read(start..offset.min(start + BATCH_BYTES as u64)));
    let breaks: usize = blocks.map(|block| memchr_iter(b'\n', &block).count()).sum();
    Error::invalid(cause).at(format_args!("line {}", breaks + 1))
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn what_the_csv_crate_writes_reads_back_from_any_cut() {
        let (mut rng, dialect) = (
            StdRng::seed_from_u64(1),
            Dialect {
                delimiter: b',',
                is_spaced: false,
            },
        );
        for _ in 0..2000 {
            let mut field = || {
                Vec::from_iter(
                    (0..rng.random_range(0..4)).map(|_| b"a \",\n\r"[rng.random_range(0..6)]),
                )
            };
            let rows = Vec::from_iter((0..3).map(|_| vec![field(), b"x".to_vec(), field()]));
            let mut writer = csv::Writer::from_writer(Vec::new());
            rows.iter()
                .for_each(|row| writer.write_record(row).unwrap());
            let text = writer.into_inner().unwrap();
            assert_eq!(dialect.whole_records(&text, true), Ok(text.len()));
            let cut = dialect
                .whole_records(&text[..rng.random_range(0..text.len())], false)
                .unwrap();
            let mut read: Vec<Vec<Vec<u8>>> = Vec::new();
            for part in [&text[..cut], &text[cut..]] {
                dialect.for_each(part, |record, _| {
                    read.push(record.iter().map(|field| field.to_vec()).collect())
                });
            }
            assert_eq!(read, rows);
        }
    }
}
