//! Writes a mosaic as a tiled, deflated GeoTIFF.

use std::io::{Seek, SeekFrom, Write};

use quadlake_geometry::crs::Crs;
use rayon::prelude::*;
use tiff_reader::constants::*;
use tiff_reader::{ByteOrder, Tag, TagValue};
use tiff_writer::compress::{BlockEncodingOptions, compress, compress_block};
use tiff_writer::encoder;

use super::assembly::{Assembly, BLOCK};
use super::keys::Keys;
use super::{GDAL_METADATA, GDAL_NODATA, MASK, Window, georeference, metadata};
use crate::{Colours, Error, Header, Mosaic, Result};

const ORDER: ByteOrder = ByteOrder::LittleEndian;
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
        let (void, bands) = (crate::sample::Void::new(meaning.nodata), assembly.meanings.len());
        let seems_data = |pixel: usize| {
            let own = &samples[pixel * bands..][..bands];
            own.iter().any(|&value| void.is_data(value)) && !(has_alpha && own[bands - 1] == T::default())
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

fn predictor(header: &Header) -> Predictor {
    match header.sample.size() {
        _ if header.sample.is_float() => Predictor::FloatingPoint,
        2 | 4 => Predictor::Horizontal,
        1 if header.colours == Colours::Rgb => Predictor::Horizontal,
        _ => Predictor::None,
    }
}

fn shorts(code: u16, values: Vec<u16>) -> Tag {
    Tag::new(code, TagValue::Short(values))
}

fn layout_tags([width, height]: [usize; 2], bands: usize, bits: u16, photometric: u16) -> Vec<Tag> {
    vec![
        Tag::new(TAG_IMAGE_WIDTH, TagValue::Long(vec![width as u32])),
        Tag::new(TAG_IMAGE_LENGTH, TagValue::Long(vec![height as u32])),
        shorts(TAG_BITS_PER_SAMPLE, vec![bits; bands]),
        shorts(TAG_COMPRESSION, vec![Compression::Deflate.to_code()]),
        shorts(TAG_PHOTOMETRIC_INTERPRETATION, vec![photometric]),
        shorts(TAG_SAMPLES_PER_PIXEL, vec![bands as u16]),
        shorts(TAG_PLANAR_CONFIGURATION, vec![1]),
        shorts(TAG_TILE_WIDTH, vec![BLOCK as u16]),
        shorts(TAG_TILE_LENGTH, vec![BLOCK as u16]),
    ]
}

fn image_tags(assembly: &Assembly<'_>) -> Result<Vec<Tag>> {
    let Assembly {
        header, meanings, ..
    } = assembly;
    let (sample, bands) = (header.sample, meanings.len());
    let (photometric, shown) = match header.colours {
        Colours::Rgb if bands >= 3 => (2, 3),
        Colours::Palette => (3, 1),
        _ => (1, 1),
    };
    let mut tags = layout_tags(
        header.grid.size,
        bands,
        8 * sample.size() as u16,
        photometric,
    );
    tags.push(shorts(TAG_PREDICTOR, vec![predictor(header).to_code()]));
    tags.push(shorts(TAG_SAMPLE_FORMAT, vec![sample.tiff_format(); bands]));
    if bands > shown {
        let mut extras = vec![0; bands - shown];
        extras[bands - shown - 1] = if header.has_alpha { 2 } else { 0 };
        tags.push(shorts(TAG_EXTRA_SAMPLES, extras));
    }
    if header.colours == Colours::Palette {
        let levels = |own: usize| {
            assembly
                .palette
                .iter()
                .map(move |colour| u16::from(colour[own]) * 257)
        };
        tags.push(shorts(TAG_COLOR_MAP, (0..3).flat_map(levels).collect()));
    }
    if meanings
        .iter()
        .any(|meaning| meaning.nodata != meanings[0].nodata)
    {
        return Err(Error::invalid(
            "a GeoTIFF has one nodata value, but the bands differ in theirs; write each by RS_Band",
        ));
    }
    let nodata = meanings[0].nodata.map(|bits| sample.text(bits));
    for (code, text) in [
        (GDAL_METADATA, metadata::to_xml(meanings)),
        (GDAL_NODATA, nodata),
    ] {
        tags.extend(text.map(|text| Tag::new(code, TagValue::Ascii(text))));
    }
    tags.extend(georeference::to_tags(header.grid.transform));
    Ok(tags)
}

/// For each image: its other tags, and the start and length of each block.
fn write_directories(
    images: Vec<(Vec<Tag>, Vec<[u64; 2]>)>,
    out: &mut (impl Write + Seek),
) -> Result<()> {
    let lists: usize = images.iter().map(|(_, blocks)| 8 * blocks.len()).sum();
    // The other tags take far less than this.
    let is_big = out.stream_position()? + lists as u64 + (16 << 20) > u32::MAX.into();
    out.rewind()?;
    encoder::write_header(out, ORDER, is_big)?;
    let mut link = None;
    for (mut tags, blocks) in images {
        for (own, code) in [TAG_TILE_OFFSETS, TAG_TILE_BYTE_COUNTS]
            .into_iter()
            .enumerate()
        {
            let list = blocks.iter().map(|block| block[own]);
            tags.push(Tag::new(
                code,
                match is_big {
                    true => TagValue::Long8(list.collect()),
                    false => TagValue::Long(list.map(|number| number as u32).collect()),
                },
            ));
        }
        tags.sort_by_key(|tag| tag.code);
        if out.seek(SeekFrom::End(0))? % 2 == 1 {
            out.write_all(&[0])?;
        }
        let written = encoder::write_ifd(
            out,
            ORDER,
            is_big,
            &tags,
            TAG_TILE_OFFSETS,
            TAG_TILE_BYTE_COUNTS,
            blocks.len(),
        )?;
        match link.replace(written.next_ifd_pointer_offset) {
            None => encoder::patch_first_ifd(out, 0, ORDER, is_big, written.ifd_offset)?,
            Some(link) => encoder::patch_next_ifd(out, ORDER, is_big, link, written.ifd_offset)?,
        }
    }
    Ok(out.flush()?)
}
