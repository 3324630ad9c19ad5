//! Parts of a tile: one band, or the pixels in a zone.

use quadlake_geometry::Region;

use crate::sample::Sample;
use crate::span::Span;
use crate::{Colours, Coverage, Grid, Header, Meaning, Pixels, Raster, Result, Rule, SampleType};
use crate::{Tile, cache};

impl Tile<'_> {
    /// One band, counted from 1, as a raster of its own.
    pub fn only_band(&self, number: i64) -> Result<Raster> {
        let band = self.band(number)?;
        let has_palette = number == 1 && self.header.colours == Colours::Palette;
        let mask = self.mask.map(cache::pixels).transpose()?;
        Ok(Raster {
            header: Header {
                colours: if has_palette {
                    Colours::Palette
                } else {
                    Colours::Values
                },
                has_alpha: false,
                ..self.header
            },
            bands: vec![(band.meaning, Pixels::clone(&*cache::pixels(band.plane)?))],
            mask: mask.map(|mask| mask.view().to_vec()),
            palette: self.palette().filter(|_| has_palette).collect(),
        })
    }
}

impl Raster {
    /// The box of the pixels that count for a zone, with no data in its other pixels.
    pub fn clipped(&self, zone: &Region, rule: Rule, coverage: &mut Coverage) -> Option<Self> {
        let Header { grid, sample, .. } = self.header;
        coverage.find(&self.header, zone, rule);
        if let Some(mask) = &self.mask {
            Span::unmasked(&mut coverage.spans, mask, grid.size[0]);
        }
        let spans = &coverage.spans;
        let first = [
            spans.iter().map(|span| span.columns().start).min()?,
            spans.first()?.row(),
        ];
        let end = [
            spans.iter().map(|span| span.columns().end).max()?,
            spans.last()?.row() + 1,
        ];
        let size = [0, 1].map(|axis| end[axis] - first[axis]);
        let target = |span: &Span| {
            let start = (span.row() - first[1]) * size[0] + span.columns().start - first[0];
            start..start + span.columns().len()
        };
        let bands = self.bands.iter().map(|(meaning, pixels)| {
            with_word!(sample.size(), W => {
                let blank = W::of_bits(meaning.blank(sample).unwrap_or(0));
                let mut kept = vec![blank; size[0] * size[1]];
                for span in spans {
                    kept[target(span)].copy_from_slice(span.of(pixels.view(), grid.size[0]));
                }
                (*meaning, Pixels::of(&kept))
            })
        });
        let needs_mask = (self.bands.iter()).any(|(meaning, _)| meaning.blank(sample).is_none());
        let mask = needs_mask.then(|| {
            let mut mask = vec![0; size[0] * size[1]];
            spans.iter().for_each(|span| mask[target(span)].fill(1));
            mask
        });
        let offset = [0, 1].map(|axis| grid.offset[axis] + first[axis]);
        Some(Self {
            header: Header {
                grid: Grid {
                    offset,
                    size,
                    ..grid
                },
                image: [0, 0],
                ..self.header
            },
            bands: bands.collect(),
            mask,
            palette: self.palette.clone(),
        })
    }
}

impl Meaning {
    /// The bits of a sample that says that there is no data, if any does.
    pub(crate) fn blank(&self, sample: SampleType) -> Option<u64> {
        self.nodata.or(sample.parse("nan"))
    }
}
