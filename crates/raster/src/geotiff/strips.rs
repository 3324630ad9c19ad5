//! Strips that are too large to decode whole, as in a file that has only one.

use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use super::Storage;
use super::image::Image;
use super::unpack::Unpacker;
use crate::Result;

const READ_BYTES: usize = 4 << 20;

/// Reads the rows of an image in their order.
#[derive(Default)]
pub(super) struct RowStream {
    row: usize,
    /// The current strip of each plane.
    strips: Vec<Unpacker<'static>>,
}

impl RowStream {
    pub fn can_read(image: &Image) -> bool {
        Unpacker::can_read(image)
            && !image.ifd().is_tiled()
            && !image.blocks.iter().any(Range::is_empty)
    }

    /// The samples of the next rows, pixel by pixel.
    pub fn read(&mut self, image: &Image, rows: usize) -> Result<Vec<u8>> {
        let row_bytes = image.layout.width * image.pixel_bytes();
        let (mut samples, mut own) = (vec![0; rows * row_bytes], Vec::new());
        for pixels in samples.chunks_exact_mut(row_bytes) {
            if self.row.is_multiple_of(image.block[1]) {
                let strips = image.blocks[self.row / image.block[1]..].iter();
                let strips =
                    strips
                        .step_by(image.blocks_in_plane())
                        .enumerate()
                        .map(|(plane, bytes)| {
                            let stored = Stored(image.source.storage.clone(), bytes.clone());
                            let stored =
                                BufReader::with_capacity(READ_BYTES / image.planes(), stored);
                            Unpacker::new(image, stored, plane, self.row)
                        });
                self.strips = strips.collect::<Result<_>>()?;
            }
            for strip in &mut self.strips {
                strip.read(image, 1, &mut own)?;
                strip.place(image, &own, pixels);
            }
            self.row += 1;
        }
        Ok(samples)
    }
}

/// The bytes of a file that are still to be read.
struct Stored(Arc<dyn Storage>, Range<u64>);

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Range { start, end } = self.1;
        let bytes = self.0.read(start..end.min(start + buffer.len() as u64))?;
        self.1.start += bytes.len() as u64;
        (&bytes[..]).read(buffer)
    }
}
