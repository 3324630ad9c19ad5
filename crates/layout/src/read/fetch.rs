//! The byte ranges of a file that have been fetched.

use std::ops::Range;

use bytes::{Buf, Bytes};
use object_store::ObjectStore;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

use super::StoredFile;
use super::resident::LocalFile;

/// Pieces of a file, each with its offset.
#[derive(Clone, Default)]
pub(super) struct Fetched(Vec<(u64, Bytes)>);

impl Fetched {
    /// Fetches those of the ranges that are not here yet, and counts their bytes. They go to the
    /// store in one call, which merges neighbours and runs the requests side by side.
    pub async fn fetch(
        &mut self,
        store: &dyn ObjectStore,
        file: &StoredFile,
        local: Option<&LocalFile>,
        mut ranges: Vec<Range<u64>>,
    ) -> object_store::Result<u64> {
        ranges.retain(|range| !range.is_empty() && self.find(range).is_none());
        if ranges.is_empty() {
            return Ok(0);
        }
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup();
        let pieces = match local.and_then(|local| local.read(&ranges)) {
            Some(pieces) => pieces,
            None => store.get_ranges(&file.path, &ranges).await?,
        };
        self.0.extend(ranges.iter().map(|r| r.start).zip(pieces));
        Ok(ranges.iter().map(|range| range.end - range.start).sum())
    }

    fn find(&self, range: &Range<u64>) -> Option<&(u64, Bytes)> {
        let mut pieces = self.0.iter();
        pieces
            .find(|(start, piece)| *start <= range.start && range.end <= start + piece.len() as u64)
    }

    /// The rest of the piece that holds at least `length` bytes from `offset` on.
    fn rest(&self, offset: u64, length: usize) -> Result<Bytes> {
        let (start, piece) = self
            .find(&(offset..offset.saturating_add(length as u64)))
            .ok_or_else(|| ParquetError::EOF(format!("no page lies at byte {offset}")))?;
        Ok(piece.slice((offset - start) as usize..))
    }
}

impl Length for Fetched {
    fn len(&self) -> u64 {
        let ends = self.0.iter().map(|(at, piece)| at + piece.len() as u64);
        ends.max().unwrap_or(0)
    }
}

impl ChunkReader for Fetched {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(self.rest(start, 1)?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        Ok(self.rest(start, length)?.slice(..length))
    }
}
