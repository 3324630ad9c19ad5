//! The tags of a GeoTIFF that is written, and the directories that hold them.

use std::io::{Seek, SeekFrom, Write};

use tiff_reader::constants::*;
use tiff_reader::{ByteOrder, Tag, TagValue};
use tiff_writer::encoder;

use super::assembly::{Assembly, BLOCK};
use super::{GDAL_METADATA, GDAL_NODATA, georeference, metadata};
use crate::{Colours, Error, Header, Result};

pub(super) const ORDER: ByteOrder = ByteOrder::LittleEndian;

pub(super) fn predictor(header: &Header) -> Predictor {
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

pub(super) fn layout_tags(
    [width, height]: [usize; 2],
    bands: usize,
    bits: u16,
    photometric: u16,
) -> Vec<Tag> {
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

pub(super) fn image_tags(assembly: &Assembly<'_>) -> Result<Vec<Tag>> {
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
pub(super) fn write_directories(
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
