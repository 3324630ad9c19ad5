//! Questions about the pixels of one band of one tile.

use std::cell::OnceCell;
use std::sync::Arc;

use quadlake_geometry::{BoxLocation, Coord, Region};

use crate::cache::{self, Decoded};
use crate::codec::Plane;
use crate::histogram::{PixelAreas, count_bins};
use crate::sample::{Sample, Void};
use crate::span::Span;
use crate::tile::{Band, Place};
use crate::{Coverage, Header, Histogram, Pixels, Result, Rule, Statistics, Tile};

/// Decodes the band when a question first needs its pixels. Answers have scale and offset applied.
pub struct BandReader<'a> {
    header: Header,
    band: Band<'a>,
    mask: Option<Plane<'a>>,
    decoded: OnceCell<Planes>,
    areas: OnceCell<PixelAreas>,
}

struct Planes {
    pixels: Arc<Pixels>,
    mask: Option<Arc<Pixels>>,
}

impl<'a> BandReader<'a> {
    /// Bands count from 1.
    pub fn new(tile: &Tile<'a>, band: i64) -> Result<Self> {
        Ok(Self {
            header: tile.header,
            band: tile.band(band)?,
            mask: tile.mask,
            decoded: OnceCell::new(),
            areas: OnceCell::new(),
        })
    }

    fn decoded(&self) -> Result<&Planes> {
        if let Some(decoded) = self.decoded.get() {
            return Ok(decoded);
        }
        let pixels = cache::pixels(self.band.plane)?;
        let mask = self.mask.map(cache::pixels).transpose()?;
        Ok(self.decoded.get_or_init(|| Planes { pixels, mask }))
    }

    /// The values of all pixels, row by row; `None` where there is no data.
    pub fn values(&self) -> Result<impl Iterator<Item = Option<f64>> + use<>> {
        let Planes { pixels, mask } = self.decoded()?;
        let whole = |pixels: &Arc<Pixels>| Decoded::Pixels(Arc::clone(pixels));
        let values = self.values_in(whole(pixels), mask.as_ref().map(whole));
        Ok((0..self.header.grid.pixel_count()).map(values))
    }

    /// From a place to its value; `None` outside the tile too.
    pub fn sampler(&self) -> impl FnMut(Coord) -> Result<Option<f64>> {
        let (grid, places) = (self.header.grid, self.header.places());
        let (locate, mut values) = (grid.locator(), None);
        move |point| {
            let pixel = places.clone().find_map(|Place { east: x, columns }| {
                let [column, row] = locate(point - Coord { x, y: 0.0 })?;
                let is_there = x == 0.0
                    || (columns[0]..columns[1]).contains(&((grid.offset[0] + column) as f64));
                is_there.then_some(row * grid.size[0] + column)
            });
            if pixel.is_some() && values.is_none() {
                let mask = self.mask.map(cache::for_look_ups).transpose()?;
                values = Some(self.values_in(cache::for_look_ups(self.band.plane)?, mask));
            }
            Ok(pixel
                .zip(values.as_ref())
                .and_then(|(pixel, value)| value(pixel)))
        }
    }

    /// From a pixel, counted row by row, to its value.
    fn values_in(
        &self,
        samples: Decoded,
        mask: Option<Decoded>,
    ) -> impl Fn(usize) -> Option<f64> + use<> {
        let (sample, meaning) = (self.header.sample, self.band.meaning);
        move |pixel| {
            let bits = samples.bits(sample.size(), pixel);
            let number = with_sample!(sample, T => {
                let own = T::of_bits(bits);
                Void::new(meaning.nodata).is_data(own).then(|| own.to_f64())
            })?;
            let is_shown = mask.as_ref().is_none_or(|mask| mask.bits(1, pixel) != 0);
            is_shown.then(|| meaning.value(number))
        }
    }

    /// Of the pixels in a zone, or else of all.
    pub fn statistics(
        &self,
        zone: Option<(&Region, Rule)>,
        coverage: &mut Coverage,
    ) -> Result<Statistics> {
        let Band {
            meaning, summary, ..
        } = &self.band;
        let Some(zone) = zone.filter(|(zone, _)| !self.lies_in(zone)) else {
            return Ok(summary.scaled(meaning));
        };
        let Some(pixels) = self.cover(Some(zone), coverage)? else {
            return Ok(Statistics::default());
        };
        let width = self.header.grid.size[0];
        let of_samples = with_sample!(self.header.sample, T => {
            Statistics::of::<T>(pixels.view(), width, Void::new(meaning.nodata), &coverage.spans)
        });
        Ok(of_samples.scaled(meaning))
    }

    /// Adds the pixels in a zone, or else all.
    pub fn add_to_histogram(
        &self,
        zone: Option<(&Region, Rule)>,
        coverage: &mut Coverage,
        histogram: &mut Histogram,
    ) -> Result<()> {
        let Band {
            meaning, summary, ..
        } = &self.band;
        let (zone, mut bins) = (zone.filter(|(zone, _)| !self.lies_in(zone)), Vec::new());
        let is_stored = zone.is_none() && self.band.stored_bins(&self.header, &mut bins)?;
        if !is_stored && let Some(pixels) = self.cover(zone, coverage)? {
            let areas = self.areas.get_or_init(|| PixelAreas::new(&self.header));
            with_sample!(self.header.sample, T => {
                let (void, spans) = (Void::<T>::new(meaning.nodata), &coverage.spans);
                count_bins(pixels.view(), void, summary, spans, areas, usize::MAX, &mut bins)
            });
        }
        bins.iter_mut()
            .for_each(|bin| bin.value = meaning.value(bin.value));
        histogram.add(bins)
    }

    fn lies_in(&self, zone: &Region) -> bool {
        let (shape, bbox) = (zone.shape(), self.header.grid.bbox());
        shape.bbox().contains(&bbox) && shape.locate_box(&bbox) == BoxLocation::Interior
    }

    /// Sets the spans that are in the zone and not masked, and gives the pixels if any may be.
    fn cover(
        &self,
        zone: Option<(&Region, Rule)>,
        coverage: &mut Coverage,
    ) -> Result<Option<&Pixels>> {
        let [width, height] = self.header.grid.size;
        match zone {
            Some((zone, rule)) => coverage.find(&self.header, zone, rule),
            None => coverage.spans = Span::all(width, height),
        }
        if coverage.spans.is_empty() || self.band.summary.count == 0.0 {
            return Ok(None);
        }
        let Planes { pixels, mask } = self.decoded()?;
        if let Some(mask) = mask {
            Span::unmasked(&mut coverage.spans, mask.view(), width);
        }
        Ok(Some(pixels))
    }
}
