//! Strips that are too large to decode whole, as in a file that has only one.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use tiff_reader::filters::fix_endianness_and_predict;
use weezl::decode::{Configuration, Decoder};

use super::Storage;
use super::image::Image;
use crate::{Error, Result};

const READ_BYTES: usize = 4 << 20;
const NONE: u16 = 1;
const LZW: u16 = 5;
const DEFLATE: [u16; 2] = [8, 32946];
const ZSTD: u16 = 50000;

/// Reads the rows of an image in their order.
pub(super) struct RowStream {
    row: usize,
    /// The rest of the current strip of each plane.
    strips: Vec<Box<dyn Read>>,
}

impl RowStream {
    pub fn can_read(image: &Image) -> bool {
        let (ifd, layout) = (image.ifd(), &image.layout);
        let has_codec = [NONE, LZW, DEFLATE[0], DEFLATE[1], ZSTD].contains(&ifd.compression());
        let is_plain = !layout.is_bit_packed() && !image.is_ycbcr() && ifd.fill_order() == 1;
        has_codec && is_plain && !ifd.is_tiled() && !image.blocks.iter().any(Range::is_empty)
    }

    pub fn new() -> Self {
        let (row, strips) = Default::default();
        Self { row, strips }
    }

    /// The samples of the next rows, pixel by pixel.
    pub fn read(&mut self, image: &Image, rows: usize) -> Result<Vec<u8>> {
        let (layout, pixel_bytes) = (&image.layout, image.pixel_bytes());
        let plane_bytes = pixel_bytes / image.planes();
        let mut samples = vec![0; rows * layout.width * pixel_bytes];
        let mut own = vec![0; layout.width * plane_bytes];
        for row in samples.chunks_exact_mut(layout.width * pixel_bytes) {
            if self.row.is_multiple_of(image.block[1]) {
                let strips = image.blocks[self.row / image.block[1]..].iter();
                let strips = strips
                    .step_by(image.blocks_in_plane())
                    .map(|bytes| open(image, bytes));
                self.strips = strips.collect::<io::Result<_>>()?;
            }
            for (plane, strip) in self.strips.iter_mut().enumerate() {
                strip.read_exact(&mut own).map_err(|error| {
                    Error::Invalid(format!("row {} cannot be read: {error}", self.row + 1))
                })?;
                let (bits, order) = (layout.bits_per_sample, image.file.byte_order());
                let bands = (plane_bytes / layout.bytes_per_sample) as u16;
                fix_endianness_and_predict(&mut own, bits, bands, order, layout.predictor)?;
                if image.planes() == 1 {
                    row.copy_from_slice(&own);
                    continue;
                }
                for (pixel, own) in row
                    .chunks_exact_mut(pixel_bytes)
                    .zip(own.chunks(plane_bytes))
                {
                    pixel[plane * plane_bytes..][..plane_bytes].copy_from_slice(own);
                }
            }
            self.row += 1;
        }
        Ok(samples)
    }
}

fn open(image: &Image, bytes: &Range<u64>) -> io::Result<Box<dyn Read>> {
    let stored = Stored(image.source.storage.clone(), bytes.clone());
    let stored = BufReader::with_capacity(READ_BYTES / image.planes(), stored);
    Ok(match image.ifd().compression() {
        NONE => Box::new(stored),
        LZW => {
            let codec = Configuration::with_tiff_size_switch(weezl::BitOrder::Msb, 8);
            Box::new(Lzw(stored, codec.with_yield_on_full_buffer(true).build()))
        }
        ZSTD => Box::new(zstd::Decoder::with_buffer(stored)?),
        _ => Box::new(flate2::bufread::ZlibDecoder::new(stored)),
    })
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

struct Lzw(BufReader<Stored>, Decoder);

impl Read for Lzw {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let step = self.1.decode_bytes(self.0.fill_buf()?, buffer);
            self.0.consume(step.consumed_in);
            step.status.map_err(io::Error::other)?;
            if step.consumed_out > 0 || step.consumed_in == 0 {
                return Ok(step.consumed_out);
            }
        }
    }
}
