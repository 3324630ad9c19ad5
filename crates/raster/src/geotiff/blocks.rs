//! The samples of a window of an image, from the strips or tiles that it reaches.

use std::ops::Range;

use tiff_reader::TiffFile;

use super::Window;
use super::image::Image;
use super::unpack::Unpacker;
use crate::{Error, Result};

/// GDAL puts so many bytes on either side of the blocks of a COG, and the library reads them too.
const MARGIN: u64 = 4;
const JPEG: u16 = 7;

struct Block<'a> {
    plane: usize,
    bytes: &'a Range<u64>,
    /// What it has of the window.
    part: Window,
}

impl Image {
    fn blocks_of(&self, window: Window) -> impl Iterator<Item = Block<'_>> {
        let across = self.layout.width.div_ceil(self.block[0]);
        let planes = self.blocks.chunks(self.blocks_in_plane()).enumerate();
        planes.flat_map(move |(plane, blocks)| {
            window.cells(self.block).map(move |([column, row], part)| {
                let bytes = &blocks[row * across + column];
                Block { plane, bytes, part }
            })
        })
    }

    pub fn is_unwritten(&self, window: Window) -> bool {
        self.blocks_of(window).all(|block| block.bytes.is_empty())
    }

    /// The samples, pixel by pixel. `blank` is the bytes of a pixel that was never written.
    pub fn read(&self, window: Window, blank: &[u8]) -> Result<Vec<u8>> {
        let (unwritten, written): (Vec<_>, Vec<_>) = self
            .blocks_of(window)
            .partition(|block| block.bytes.is_empty());
        let ranges = written.iter().map(|block| {
            let Range { start, end } = self.plausible(block.bytes);
            start.saturating_sub(MARGIN)..end + MARGIN
        });
        let _fetched = self.source.fetch(ranges.collect())?;
        let mut samples = match Unpacker::can_read(self) {
            true => self.unpack(window, &written)?,
            false => self.read_by_library(window)?,
        };
        for Block { plane, part, .. } in unwritten {
            let own = plane * self.plane_bytes()..(plane + 1) * self.plane_bytes();
            for pixel in window.rows_of(part).flatten() {
                samples[pixel * blank.len()..][own.clone()].copy_from_slice(&blank[own.clone()]);
            }
        }
        Ok(samples)
    }

    /// No codec makes a block much larger, whatever a file says.
    fn plausible(&self, bytes: &Range<u64>) -> Range<u64> {
        let most = 2 * self.block_bytes() as u64 + (64 << 10);
        bytes.start..bytes.end.min(bytes.start + most)
    }

    fn unpack(&self, window: Window, blocks: &[Block<'_>]) -> Result<Vec<u8>> {
        let (pixel_bytes, row_bytes) = (self.pixel_bytes(), self.block[0] * self.plane_bytes());
        let (mut samples, mut rows) = (
            vec![0; window.size[0] * window.size[1] * pixel_bytes],
            Vec::new(),
        );
        for &Block { plane, bytes, part } in blocks {
            let [left, above] = [0, 1].map(|axis| part.first[axis] % self.block[axis]);
            let stored = self.source.read(self.plausible(bytes))?;
            let mut unpacker = Unpacker::new(self, &stored[..], plane, part.first[1] - above)?;
            unpacker.read(self, above + part.size[1], &mut rows)?;
            for (row, pixels) in rows
                .chunks_exact(row_bytes)
                .skip(above)
                .zip(window.rows_of(part))
            {
                let pixels = &mut samples[pixels.start * pixel_bytes..pixels.end * pixel_bytes];
                unpacker.place(self, &row[left * self.plane_bytes()..], pixels);
            }
        }
        Ok(samples)
    }

    fn read_by_library(&self, window: Window) -> Result<Vec<u8>> {
        let read = match self.is_ycbcr() && self.ifd().compression() != JPEG {
            true => TiffFile::read_decoded_window_bytes,
            false => TiffFile::read_window_bytes,
        };
        let ([column, row], [columns, rows]) = (window.first, window.size);
        let samples = read(&self.file, self.index, row, column, rows, columns)?;
        match samples.len() == columns * rows * self.pixel_bytes() {
            true => Ok(samples),
            false => Err(Error::invalid("its colour model is not supported")),
        }
    }
}
