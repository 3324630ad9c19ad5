//! GeoJSON sequences: a feature on each line, or after each record separator (RFC 8142).

use memchr::{memchr, memchr_iter};

use super::document::MAX_CHUNK_ROWS;

pub(super) const RECORD_SEPARATOR: u8 = 0x1e;

/// The length of as many whole lines as a chunk may have.
pub(super) fn measure(text: &[u8], separator: u8, is_last: bool) -> usize {
    let ends = memchr_iter(separator, text).map(|at| at + 1);
    let ends = ends.chain(is_last.then_some(text.len()));
    ends.take(MAX_CHUNK_ROWS as usize).last().unwrap_or(0)
}

/// The texts between the separators that are not blank.
pub(super) fn split(mut text: &[u8], separator: u8) -> impl Iterator<Item = &[u8]> {
    let lines = std::iter::from_fn(move || {
        let len = memchr(separator, text).map_or(text.len(), |at| at + 1);
        text.split_off(..len).filter(|line| !line.is_empty())
    });
    let bare = lines.map(move |line| line.strip_suffix(&[separator]).unwrap_or(line).trim_ascii());
    bare.filter(|line| !line.is_empty())
}
