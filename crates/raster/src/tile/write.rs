//! Encodes a tile, with the summaries that spare a query its pixels.

use super::{Header, MAGIC, Meaning, PaletteEntry, Tile, VERSION};
use crate::histogram::{PixelAreas, count_bins};
use crate::sample::{Sample, Void};
use crate::span::Span;
use crate::{Bin, Ground, Pixels, Result, Statistics, cache, codec};

const MAX_BINS: usize = 256;
/// Bins are stored if they take at most this much, or a sixteenth of what the pixels do.
const FREE_BIN_BYTES: usize = 256;

/// A decoded tile.
#[derive(Clone, Debug, PartialEq)]
pub struct Raster {
    pub header: Header,
    pub bands: Vec<(Meaning, Pixels)>,
    /// Zero where a pixel has no data in any band.
    pub mask: Option<Vec<u8>>,
    pub palette: Vec<PaletteEntry>,
}

/// A band as it is stored.
struct Encoded {
    meaning: Meaning,
    summary: Statistics,
    /// `None` if there are too many.
    bins: Option<Vec<Bin>>,
    plane: Vec<u8>,
}

impl Raster {
    pub fn decode(tile: &Tile<'_>) -> Result<Self> {
        let bands = tile.bands().map(|band| {
            let band = band?;
            Ok((band.meaning, Pixels::clone(&*cache::pixels(band.plane)?)))
        });
        let mask = tile.mask.map(cache::pixels).transpose()?;
        Ok(Self {
            header: tile.header,
            bands: bands.collect::<Result<_>>()?,
            mask: mask.map(|mask| mask.view().to_vec()),
            palette: tile.palette().collect(),
        })
    }

    /// Appends the tile, or nothing if no pixel has data. With a `tolerance`, the values of float
    /// bands may change by that much.
    pub fn encode(&self, tolerance: Option<f64>, out: &mut Vec<u8>) {
        let [width, height] = self.header.grid.size;
        let mask = self.mask.as_deref().filter(|mask| mask.contains(&0));
        let mut spans = Span::all(width, height);
        if let Some(mask) = mask {
            Span::unmasked(&mut spans, mask, width);
        }
        let has_data = |(meaning, pixels): &(Meaning, Pixels)| {
            with_sample!(self.header.sample, T => {
                let void = Void::<T>::new(meaning.nodata);
                let mut values = spans.iter().flat_map(|span| span.of(pixels.view(), width));
                values.any(|&value| void.is_data(value))
            })
        };
        if !self.bands.iter().any(has_data) {
            return;
        }
        let areas = PixelAreas::new(&self.header);
        let bands = self.bands.iter();
        let bands: Vec<_> = bands
            .map(|band| self.encode_band(band, tolerance, &spans, &areas))
            .collect();

        self.write_header(out);
        write_sized(&self.used_palette(), out);
        let mut plane = Vec::new();
        mask.inspect(|mask| codec::encode(mask, width, &mut plane));
        write_sized(&plane, out);
        for band in &bands {
            band.write(&self.header, out);
        }
    }

    fn encode_band(
        &self,
        (meaning, pixels): &(Meaning, Pixels),
        tolerance: Option<f64>,
        spans: &[Span],
        areas: &PixelAreas,
    ) -> Encoded {
        let Header { grid, sample, .. } = self.header;
        let width = grid.size[0];
        let mut plane = Vec::new();
        with_word!(sample.size(), W => codec::encode::<W>(pixels.view(), width, &mut plane));
        let lossy = tolerance.and_then(|tolerance| {
            let in_samples = tolerance / meaning.scale.abs();
            codec::encode_within(in_samples, (sample, meaning.nodata), pixels, grid.size)
        });
        let (plane, pixels) = match lossy {
            Some((smaller, ref near)) if smaller.len() < plane.len() => (smaller, near),
            _ => (plane, pixels),
        };
        with_sample!(sample, T => {
            let (values, void) = (pixels.view::<T>(), Void::new(meaning.nodata));
            let summary = Statistics::of(values, width, void, spans);
            let mut bins = Vec::new();
            let fit = count_bins(values, void, &summary, spans, areas, MAX_BINS, &mut bins);
            Encoded { meaning: *meaning, summary, bins: fit.then_some(bins), plane }
        })
    }

    /// The entries whose values occur, as they are stored.
    fn used_palette(&self) -> Vec<u8> {
        let Some(last) = self.palette.iter().map(|entry| entry.value).max() else {
            return Vec::new();
        };
        let mut occurs = vec![false; usize::from(last) + 1];
        with_word!(self.header.sample.size(), W => {
            for value in self.bands[0].1.view::<W>() {
                if let Some(occurs) = occurs.get_mut(value.bits() as usize) {
                    *occurs = true;
                }
            }
        });
        let used = self
            .palette
            .iter()
            .filter(|entry| occurs[usize::from(entry.value)]);
        used.flat_map(|entry| entry.value.to_le_bytes().into_iter().chain(entry.colour))
            .collect()
    }

    fn write_header(&self, out: &mut Vec<u8>) {
        let Header { grid, image, .. } = self.header;
        let (ground, measures) = match self.header.ground {
            Ground::Unknown => (0, [0.0; 2]),
            Ground::Plane { metres } => (1, [metres, 0.0]),
            Ground::Degrees { radius, flattening } => (2, [radius, flattening]),
            Ground::WebMercator { radius, flattening } => (3, [radius, flattening]),
        };
        out.extend(MAGIC);
        out.extend([VERSION, self.header.sample as u8, self.header.colours as u8]);
        out.extend([self.header.has_alpha.into(), ground]);
        for count in [self.bands.len(), grid.size[0], grid.size[1]] {
            out.extend((count as u16).to_le_bytes());
        }
        for count in [grid.offset, image].as_flattened() {
            out.extend((*count as u32).to_le_bytes());
        }
        write_doubles(&grid.transform, out);
        write_doubles(&measures, out);
    }
}

impl Encoded {
    fn write(&self, header: &Header, out: &mut Vec<u8>) {
        let Self {
            meaning, summary, ..
        } = self;
        let size = header.sample.size();
        out.push(meaning.nodata.is_some().into());
        out.extend(&meaning.nodata.unwrap_or(0).to_le_bytes()[..size]);
        write_doubles(&[meaning.scale, meaning.offset], out);
        out.extend((summary.count as u32).to_le_bytes());
        write_doubles(
            &[summary.sum, summary.squares, summary.min, summary.max],
            out,
        );
        let mut bins = Vec::new();
        for bin in self.bins.iter().flatten() {
            let bits = with_sample!(header.sample, T => T::from_f64(bin.value).bits());
            bins.extend(&bits.to_le_bytes()[..size]);
            bins.extend((bin.count as u32).to_le_bytes());
            if header.ground.is_curved() {
                write_doubles(&[bin.area], &mut bins);
            }
        }
        let is_cheap = bins.len() <= FREE_BIN_BYTES.max(self.plane.len() / 16);
        write_sized(if is_cheap { &bins } else { &[] }, out);
        write_sized(&self.plane, out);
    }
}

fn write_doubles(doubles: &[f64], out: &mut Vec<u8>) {
    out.extend_from_slice(bytemuck::cast_slice(doubles));
}

/// Appends bytes with their length before them.
pub(crate) fn write_sized(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend((bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}
