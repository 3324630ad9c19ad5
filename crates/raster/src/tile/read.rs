//! Reads a tile in place, and trusts none of its bytes.

use std::fmt;

use super::{Colours, Header, MAGIC, MAX_BYTES, MAX_SIDE, Meaning, PaletteEntry, VERSION};
use crate::codec::Plane;
use crate::{Bin, Error, Grid, Ground, Result, SampleType, Statistics};

/// An encoded tile.
#[derive(Clone, Copy, Debug)]
pub struct Tile<'a> {
    pub header: Header,
    palette: &'a [[u8; 5]],
    pub band_count: usize,
    /// Zero where a pixel has no data in any band.
    pub(crate) mask: Option<Plane<'a>>,
    bands: &'a [u8],
}

#[derive(Clone, Copy)]
pub(crate) struct Band<'a> {
    pub meaning: Meaning,
    /// Of its samples, before scale and offset.
    pub summary: Statistics,
    /// Empty if it has many values.
    bins: &'a [u8],
    pub plane: Plane<'a>,
}

impl<'a> Tile<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut input = Reader(bytes.strip_prefix(&MAGIC).ok_or(Error::Damaged)?);
        let [version, sample, colours, has_alpha, ground] = input.array()?;
        if version != VERSION {
            return Err(Error::Invalid(format!(
                "the tile is of version {version}, which needs a later release of Quadlake"
            )));
        }
        let sample = SampleType::ALL.get(usize::from(sample));
        let colours = [Colours::Values, Colours::Rgb, Colours::Palette].get(usize::from(colours));
        let (&sample, &colours) = sample.zip(colours).ok_or(Error::Damaged)?;
        let (band_count, size) = (input.u16()?, [input.u16()?, input.u16()?]);
        let (offset, image) = ([input.u32()?, input.u32()?], [input.u32()?, input.u32()?]);
        let grid = Grid {
            transform: input.doubles()?,
            offset,
            size,
        };
        let [radius, flattening] = input.doubles()?;
        let ground = match ground {
            0 => Ground::Unknown,
            1 => Ground::Plane { metres: radius },
            2 => Ground::Degrees { radius, flattening },
            3 => Ground::WebMercator { radius, flattening },
            _ => return Err(Error::Damaged),
        };
        let bytes = band_count * grid.pixel_count() * sample.size();
        if size[0].max(size[1]) > MAX_SIDE || !(1..=MAX_BYTES).contains(&bytes) || !grid.is_sound()
        {
            return Err(Error::Damaged);
        }
        if colours == Colours::Palette && !sample.can_index() {
            return Err(Error::Damaged);
        }
        let palette = input.sized()?.as_chunks().0;
        let mask = Some(input.sized()?).filter(|mask| !mask.is_empty());
        Ok(Self {
            header: Header {
                grid,
                image,
                ground,
                sample,
                colours,
                has_alpha: has_alpha != 0,
            },
            palette,
            band_count,
            mask: mask.map(|mask| Plane::new(mask, 1, size)).transpose()?,
            bands: input.0,
        })
    }

    /// Checks all that can be checked without decoding pixels.
    pub fn check(bytes: &[u8]) -> Result<()> {
        Tile::parse(bytes)?
            .bands()
            .try_for_each(|band| band.map(drop))
    }

    /// For the values that the tile has, in their order.
    pub fn palette(&self) -> impl Iterator<Item = PaletteEntry> + use<'a> {
        self.palette
            .iter()
            .map(|&[low, high, colour @ ..]| PaletteEntry {
                value: u16::from_le_bytes([low, high]),
                colour,
            })
    }

    pub(crate) fn bands(&self) -> impl Iterator<Item = Result<Band<'a>>> + use<'a> {
        let (mut input, header) = (Reader(self.bands), self.header);
        (0..self.band_count).map(move |_| Band::read(&mut input, &header))
    }

    /// Bands count from 1.
    pub(crate) fn band(&self, number: i64) -> Result<Band<'a>> {
        let index = usize::try_from(number.saturating_sub(1)).ok();
        let found = index.and_then(|index| self.bands().nth(index));
        found.unwrap_or_else(|| {
            let count = self.band_count;
            Err(Error::Invalid(format!(
                "there is no band {number}: they count from 1, and the raster has {count}"
            )))
        })
    }

    pub fn meaning(&self, band: i64) -> Result<Meaning> {
        Ok(self.band(band)?.meaning)
    }
}

/// Such as `256x256 uint8 raster, 3 bands`.
impl fmt::Display for Tile<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [width, height] = self.header.grid.size;
        write!(f, "{width}x{height} {} raster", self.header.sample.name())?;
        match self.band_count {
            1 => Ok(()),
            count => write!(f, ", {count} bands"),
        }
    }
}

impl<'a> Band<'a> {
    fn read(input: &mut Reader<'a>, header: &Header) -> Result<Self> {
        let ([has_nodata], nodata) = (input.array()?, input.bits(header.sample)?);
        let ([scale, offset], count) = (input.doubles()?, input.u32()? as f64);
        let [sum, squares, min, max] = input.doubles()?;
        Ok(Self {
            meaning: Meaning {
                nodata: (has_nodata != 0).then_some(nodata),
                scale,
                offset,
            },
            summary: Statistics {
                count,
                sum,
                squares,
                min,
                max,
            },
            bins: input.sized()?,
            plane: Plane::new(input.sized()?, header.sample.size(), header.grid.size)?,
        })
    }

    /// Appends the bins of the whole band, and says whether it has them.
    pub fn stored_bins(&self, header: &Header, bins: &mut Vec<Bin>) -> Result<bool> {
        let mut input = Reader(self.bins);
        while !input.0.is_empty() {
            let value = header.sample.number(input.bits(header.sample)?);
            let count = input.u32()? as f64;
            let area = match header.ground.is_curved() {
                true => input.f64()?,
                false => count * header.ground.pixel_area(&header.grid, 0, 0),
            };
            bins.push(Bin { value, count, area });
        }
        Ok(!self.bins.is_empty())
    }
}

/// The bytes that are still to be read.
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or(Error::Damaged)
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.take(N)?.try_into().map_err(|_| Error::Damaged)
    }

    pub fn u16(&mut self) -> Result<usize> {
        Ok(u16::from_le_bytes(self.array()?).into())
    }

    pub fn u32(&mut self) -> Result<usize> {
        Ok(u32::from_le_bytes(self.array()?) as usize)
    }

    pub fn f64(&mut self) -> Result<f64> {
        Ok(f64::from_le_bytes(self.array()?))
    }

    fn doubles<const N: usize>(&mut self) -> Result<[f64; N]> {
        let doubles = self.take(8 * N)?.as_chunks().0;
        Ok(std::array::from_fn(|index| {
            f64::from_le_bytes(doubles[index])
        }))
    }

    fn bits(&mut self, sample: SampleType) -> Result<u64> {
        let bytes = self.take(sample.size())?.iter();
        Ok(bytes.rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    /// Bytes with their length before them.
    pub fn sized(&mut self) -> Result<&'a [u8]> {
        let len = self.u32()?;
        self.take(len)
    }
}
