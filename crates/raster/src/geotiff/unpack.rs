//! The rows of a strip or tile in one of the usual codecs, each put where it is wanted.
//!
//! The library decodes only whole blocks, copies them twice, and has no floats of 16 bits.

use std::io::{self, BufRead, Read};

use tiff_reader::filters::fix_endianness_and_predict;
use weezl::decode::{Configuration, Decoder};

use super::image::Image;
use crate::{Error, Result};

const NONE: u16 = 1;
const LZW: u16 = 5;
const DEFLATE: [u16; 2] = [8, 32946];
const ZSTD: u16 = 50000;

/// A block that is being read.
pub(super) struct Unpacker<'a> {
    bytes: Box<dyn Read + 'a>,
    plane: usize,
    rows_left: usize,
}

impl<'a> Unpacker<'a> {
    pub fn can_read(image: &Image) -> bool {
        let ifd = image.ifd();
        let has_codec = [NONE, LZW, DEFLATE[0], DEFLATE[1], ZSTD].contains(&ifd.compression());
        has_codec && !image.layout.is_bit_packed() && !image.is_ycbcr() && ifd.fill_order() == 1
    }

    /// For the block of a plane that begins at a row of the image.
    pub fn new(image: &Image, stored: impl BufRead + 'a, plane: usize, row: usize) -> Result<Self> {
        let bytes: Box<dyn Read> = match image.ifd().compression() {
            NONE => Box::new(stored),
            LZW => {
                let codec = Configuration::with_tiff_size_switch(weezl::BitOrder::Msb, 8);
                Box::new(Lzw(stored, codec.with_yield_on_full_buffer(true).build()))
            }
            ZSTD => Box::new(zstd::Decoder::with_buffer(stored)?.single_frame()),
            _ => Box::new(flate2::bufread::ZlibDecoder::new(stored)),
        };
        let rows_left = image.block[1].min(image.layout.height - row);
        Ok(Self {
            bytes,
            plane,
            rows_left,
        })
    }

    /// Sets `rows` to the samples of the next `count` rows.
    pub fn read(&mut self, image: &Image, count: usize, rows: &mut Vec<u8>) -> Result<()> {
        let (layout, row_bytes) = (&image.layout, image.block[0] * image.plane_bytes());
        rows.resize(count * row_bytes, 0);
        let damaged = |error| Error::Invalid(format!("its pixels cannot be unpacked: {error}"));
        self.bytes.read_exact(rows).map_err(damaged)?;
        self.rows_left -= count;
        if self.rows_left == 0 && DEFLATE.contains(&image.ifd().compression()) {
            // The checksum comes after the rows that pad a tile.
            let mut rest = self
                .bytes
                .by_ref()
                .take((image.block[1] * row_bytes) as u64);
            io::copy(&mut rest, &mut io::sink()).map_err(damaged)?;
        }
        let (bits, order) = (layout.bits_per_sample, image.file.byte_order());
        let bands = (image.plane_bytes() / layout.bytes_per_sample) as u16;
        for row in rows.chunks_exact_mut(row_bytes) {
            fix_endianness_and_predict(row, bits, bands, order, layout.predictor)?;
        }
        Ok(())
    }

    /// Copies the start of `row` into the samples of whole `pixels`.
    pub fn place(&self, image: &Image, row: &[u8], pixels: &mut [u8]) {
        if image.planes() == 1 {
            return pixels.copy_from_slice(&row[..pixels.len()]);
        }
        with_word!(image.plane_bytes(), W => {
            let size = size_of::<W>();
            let pixels = pixels.chunks_exact_mut(image.pixel_bytes());
            for (pixel, own) in pixels.zip(row.chunks_exact(size)) {
                pixel[self.plane * size..][..size].copy_from_slice(own);
            }
        })
    }
}

struct Lzw<R>(R, Decoder);

impl<R: BufRead> Read for Lzw<R> {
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
