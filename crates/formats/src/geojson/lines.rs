//! GeoJSON sequences: a feature on each line, or after each record separator (RFC 8142).

use memchr::memchr;

use super::document::{MAX_CHUNK_ROWS, too_long};
use crate::source::{Chunk, MAX_ROW_BYTES};
use crate::{InputFile, Result};

pub(super) const RECORD_SEPARATOR: u8 = 0x1e;

/// Finds the texts between the separators that are not blank.
pub(super) fn cut(file: &InputFile, mut start: u64, separator: u8) -> Result<Vec<Chunk>> {
    let (mut reader, mut chunks, mut wanted) = (file.reader(), Vec::new(), 1);
    while start < file.len() {
        let held = reader.at(start, wanted)?;
        let is_last = start + held.len() as u64 == file.len();
        let Some(len) = memchr(separator, held).or(is_last.then_some(held.len())) else {
            if held.len() >= MAX_ROW_BYTES {
                return Err(too_long());
            }
            wanted = 2 * held.len();
            continue;
        };
        if !held[..len].trim_ascii().is_empty() {
            Chunk::add_row(&mut chunks, start..start + len as u64, MAX_CHUNK_ROWS);
        }
        (start, wanted) = (start + len as u64 + 1, 1);
    }
    Ok(chunks)
}

/// The texts that [`cut`] counted.
pub(super) fn split(mut text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let lines = std::iter::from_fn(move || {
        let len = memchr(separator, text).map_or(text.len(), |at| at + 1);
        text.split_off(..len).filter(|line| !line.is_empty())
    });
    let bare = lines.map(move |line| line.strip_suffix(&[separator]).unwrap_or(line).trim_ascii());
    bare.filter(|line| !line.is_empty())
}
