//! Features that wait in a temporary file for their order to be known.

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use tempfile::SpooledTempFile;

/// Skipping fewer bytes than this takes longer than reading them.
const GAP_BYTES: u64 = 8 << 10;

pub(super) struct Spool(SpooledTempFile);

impl Spool {
    /// Up to `room` bytes need no file.
    pub fn new(room: usize) -> Self {
        Self(SpooledTempFile::new(room))
    }

    /// Gives where the bytes start.
    pub fn add(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let start = self.0.seek(SeekFrom::End(0))?;
        self.0.write_all(bytes)?;
        Ok(start)
    }

    /// Fills `out` with these ranges, one after the other. It reads them in the order of the file.
    pub fn gather(
        &mut self,
        ranges: impl Iterator<Item = Range<u64>>,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let (mut total, mut read) = (0, Vec::new());
        let mut moves = Vec::from_iter(ranges.map(|from| {
            let start = total;
            total += (from.end - from.start) as usize;
            (from, start)
        }));
        moves.sort_unstable_by_key(|(from, _)| from.start);
        out.resize(total, 0);
        // No read goes far past the end of a mebibyte, so that `read` stays in the processor's cache.
        let runs = moves.chunk_by(|(a, _), (b, _)| {
            b.start - a.end < GAP_BYTES && a.start >> 20 == b.start >> 20
        });
        for run in runs {
            let (start, end) = (run[0].0.start, run[run.len() - 1].0.end);
            read.resize((end - start) as usize, 0);
            self.0.seek(SeekFrom::Start(start))?;
            self.0.read_exact(&mut read)?;
            for (from, to) in run {
                let bytes = &read[(from.start - start) as usize..(from.end - start) as usize];
                out[*to..][..bytes.len()].copy_from_slice(bytes);
            }
        }
        Ok(())
    }
}
