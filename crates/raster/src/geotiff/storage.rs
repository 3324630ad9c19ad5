//! Where a TIFF's bytes come from.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;
use tiff_reader::TiffError;
use tiff_reader::source::TiffSource;

/// Ranges nearer than this are read as one.
const MAX_GAP: u64 = 64 << 10;

/// A file on disk or in an object store. Its methods block.
pub trait Storage: Send + Sync {
    fn name(&self) -> &str;
    fn size(&self) -> u64;
    /// As much of a range as lies within the file.
    fn read(&self, range: Range<u64>) -> io::Result<Bytes>;
    /// The file of another name in the same place, if there is one.
    fn neighbour(&self, name: &str) -> io::Result<Option<Arc<dyn Storage>>>;
}

/// Pieces of a file, each with its start, in order.
type Pieces = Vec<(u64, Bytes)>;

/// Answers the read of each block from a few large reads that were made before.
pub(super) struct Source {
    pub storage: Arc<dyn Storage>,
    fetched: Mutex<Vec<Weak<Pieces>>>,
}

impl Source {
    pub fn new(storage: Arc<dyn Storage>) -> Self {
        let fetched = Mutex::default();
        Self { storage, fetched }
    }

    /// Reads ranges ahead, and keeps them for as long as the result is held.
    pub fn fetch(&self, mut ranges: Vec<Range<u64>>) -> io::Result<Arc<Pieces>> {
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, range| {
            let is_near =
                next.start <= range.end.saturating_add(MAX_GAP.min(next.end - next.start));
            if is_near {
                range.end = range.end.max(next.end);
            }
            is_near
        });
        let pieces = (ranges.into_iter()).map(|range| Ok((range.start, self.storage.read(range)?)));
        let pieces = Arc::new(pieces.collect::<io::Result<Pieces>>()?);
        let mut fetched = self.fetched.lock();
        fetched.retain(|pieces| pieces.strong_count() > 0);
        fetched.push(Arc::downgrade(&pieces));
        Ok(pieces)
    }

    pub fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let at_hand = self.at_hand(range.start, (range.end - range.start) as usize);
        at_hand.map_or_else(|| self.storage.read(range), Ok)
    }

    fn at_hand(&self, start: u64, len: usize) -> Option<Bytes> {
        self.fetched
            .lock()
            .iter()
            .filter_map(Weak::upgrade)
            .find_map(|pieces| {
                let (first, bytes) =
                    pieces[..pieces.partition_point(|(first, _)| *first <= start)].last()?;
                let wanted = bytes.get((start - first) as usize..)?.get(..len)?;
                Some(bytes.slice_ref(wanted))
            })
    }
}

impl TiffSource for Source {
    fn len(&self) -> u64 {
        self.storage.size()
    }

    fn read_exact_at(&self, offset: u64, len: usize) -> Result<Vec<u8>, TiffError> {
        let end = offset.saturating_add(len as u64);
        if end > self.len() {
            return Err(TiffError::InvalidImageLayout(
                "the file is cut short".into(),
            ));
        }
        let bytes = self.read(offset..end);
        Ok(bytes
            .map_err(|error| TiffError::Io(error, String::new()))?
            .into())
    }
}
