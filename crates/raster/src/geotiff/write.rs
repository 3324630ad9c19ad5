//! Writes a mosaic as a tiled, deflated GeoTIFF.

use std::io::{Seek, Write};

use quadlake_geometry::crs::Crs;
use rayon::prelude::*;
use tiff_reader::constants::{Compression, TAG_NEW_SUBFILE_TYPE};
use tiff_reader::{Tag, TagValue};
use tiff_writer::compress::{BlockEncodingOptions, compress, compress_block};

use super::assembly::{Assembly, BLOCK};
use super::directory::{ORDER, image_tags, layout_tags, predictor, write_directories};
use super::keys::Keys;
use super::{MASK, Window};
use crate::sample::Void;
use crate::{Header, Mosaic, Result};

/// The samples that are compressed at a time, on all cores.
const WAVE_BYTES: usize = 16 << 20;

/// Gives the columns and rows of the image.
pub fn write_geotiff(
    mosaic: &Mosaic,
    crs: Option<&Crs>,
    out: &mut (impl Write + Seek),
) -> Result<[usize; 2]> {
    let assembly = Assembly::new(mosaic)?;
    let Header { grid, sample, .. } = assembly.header;
    let mut tags = image_tags(&assembly)?;
    tags.extend(
        crs.map(|crs| Keys::of_crs(crs)?.to_tags())
            .transpose()?
            .into_iter()
            .flatten(),
    );

    // The header comes last, once it is known whether the file must be a BigTIFF.
    out.write_all(&[0; 16])?;
    let (mut blocks, mut masks, mut end) = (Vec::new(), Vec::new(), 16);
    let mut append = |bytes: &[u8]| {
        end += bytes.len() as u64;
        let start = if bytes.is_empty() {
            0
        } else {
            end - bytes.len() as u64
        };
        out.write_all(bytes).map(|()| [start, bytes.len() as u64])
    };
    let (mut waiting, mut needs_mask) = (assembly.blocks().peekable(), false);
    let wave = WAVE_BYTES / (BLOCK * BLOCK * assembly.meanings.len() * sample.size());
    while waiting.peek().is_some() {
        let wave: Vec<_> = waiting.by_ref().take(wave.max(1)).collect();
        let encoded = wave
            .into_par_iter()
            .map(|(block, part)| encode(&assembly, block, part));
        for block in encoded.collect::<Result<Vec<_>>>()? {
            blocks.push(append(&block.samples)?);
            masks.push(block.mask);
            needs_mask |= block.needs_mask;
        }
    }
    let mut images = vec![(tags, blocks)];
    if needs_mask {
        let mut tags = layout_tags(grid.size, 1, 1, MASK);
        tags.push(Tag::new(
            TAG_NEW_SUBFILE_TYPE,
            TagValue::Long(vec![MASK.into()]),
        ));
        images.push((
            tags,
            masks
                .iter()
                .map(|mask| append(mask))
                .collect::<Result<_, _>>()?,
        ));
    }
    write_directories(images, out)?;
    Ok(grid.size)
}

/// Compressed; empty bytes for what need not be written.
#[derive(Default)]
struct Block {
    samples: Vec<u8>,
    mask: Vec<u8>,
    /// Whether some pixel has no data, and its samples do not say so.
    needs_mask: bool,
}

fn encode(assembly: &Assembly<'_>, block: [usize; 2], part: Window) -> Result<Block> {
    let (
        Header {
            sample, has_alpha, ..
        },
        meaning,
    ) = (assembly.header, assembly.meanings[0]);
    // GDAL reads an unwritten block as nodata, or else as zeros.
    let needs_nan = sample.is_float() && meaning.nodata.is_none();
    if assembly.is_empty(block) && !needs_nan {
        let needs_mask = meaning.nodata.is_none() && !has_alpha;
        return Ok(Block {
            needs_mask,
            ..Block::default()
        });
    }
    let options = BlockEncodingOptions {
        byte_order: ORDER,
        compression: Compression::Deflate,
        predictor: predictor(&assembly.header),
        samples_per_pixel: assembly.meanings.len() as u16,
        row_width_pixels: BLOCK,
        jpeg_options: None,
        jpeg_sampling: None,
        deflate_level: None,
    };
    let first = block.map(|index| index * BLOCK);
    let pixels = Window {
        first,
        size: [BLOCK; 2],
    }
    .rows_of(part)
    .flatten();
    let (samples, has_data, needs_mask) = with_sample!(sample, T => {
        let (samples, has_data) = assembly.block::<T>(block)?;
        let (void, bands) = (Void::new(meaning.nodata), assembly.meanings.len());
        let seems_data = |pixel: usize| {
            let own = &samples[pixel * bands..][..bands];
            let is_clear = has_alpha && own[bands - 1] == T::default();
            !is_clear && own.iter().any(|&value| void.is_data(value))
        };
        let needs_mask = pixels.filter(|&pixel| !has_data[pixel]).any(seems_data);
        (compress_block(&samples, options, 0)?, has_data, needs_mask)
    });
    let bits = has_data
        .chunks(8)
        .map(|eight| eight.iter().fold(0, |bits, &bit| bits << 1 | u8::from(bit)));
    let mask = compress(&bits.collect::<Vec<_>>(), Compression::Deflate, 0)?;
    Ok(Block {
        samples,
        mask,
        needs_mask,
    })
}
