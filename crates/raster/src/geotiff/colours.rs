//! How an image's bands are shown, and which of its pixels are hidden.

use bytemuck::Pod;
use tiff_reader::ExtraSample;

use super::image::Image;
use crate::{Colours, Error, PaletteEntry, Pixels, Result, SampleType};

const RGB: u16 = 2;
const PALETTE: u16 = 3;
/// CMYK, and the kinds of L*a*b*.
const FOR_PRINT: [u16; 4] = [5, 8, 9, 10];

/// The kind of colours, and the palette if that is one.
pub(super) fn colours(image: &Image, sample: SampleType) -> Result<(Colours, Vec<PaletteEntry>)> {
    let photometric = image.ifd().photometric_interpretation();
    if photometric.is_some_and(|own| FOR_PRINT.contains(&own)) {
        return Err(Error::invalid(
            "its colours are CMYK or L*a*b*; make them RGB with gdal_translate",
        ));
    }
    if photometric == Some(RGB) || image.is_ycbcr() {
        return Ok((Colours::Rgb, Vec::new()));
    }
    let is_used = photometric == Some(PALETTE) && sample.can_index();
    let Some(map) = image.ifd().color_map()?.filter(|_| is_used) else {
        return Ok((Colours::Values, Vec::new()));
    };
    let levels = [map.red(), map.green(), map.blue()];
    // Some writers give 8 bits where 16 are due.
    let is_narrow = levels.concat().iter().all(|&level| level < 256);
    let shift = if is_narrow { 0 } else { 8 };
    let entries = (0..=u16::MAX)
        .take(levels[0].len())
        .map(|value| PaletteEntry {
            value,
            colour: levels.map(|own| (own[usize::from(value)] >> shift) as u8),
        });
    Ok((Colours::Palette, entries.collect()))
}

/// Whether GDAL takes the last band for a mask.
pub(super) fn has_alpha(image: &Image, sample: SampleType) -> Result<bool> {
    let is_alpha = |last: &ExtraSample| !matches!(last, ExtraSample::Unspecified);
    let fits = matches!(image.layout.samples_per_pixel, 2 | 4) && sample.can_index();
    Ok(fits && image.ifd().extra_samples()?.last().is_some_and(is_alpha))
}

/// A mask that hides the pixels where each of some bands has the sample of certain bits.
pub(super) fn mask_where<'a, W: Pod + Eq>(
    bands: impl IntoIterator<Item = (&'a Pixels, u64)>,
) -> Vec<u8> {
    let mut mask = Vec::new();
    for (pixels, bits) in bands {
        let hidden: W = bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<W>()]);
        mask.resize(pixels.view::<W>().len(), 0);
        for (is_shown, &word) in mask.iter_mut().zip(pixels.view::<W>()) {
            *is_shown |= u8::from(word != hidden);
        }
    }
    mask
}
