//! Cuts a GeoTIFF of any size into tiles, a window of a few megabytes at a time.

use std::sync::Arc;

use quadlake_geometry::crs::Crs;

use super::colours::{self, mask_where};
use super::image::Image;
use super::keys::{Keys, esri};
use super::metadata::{self, Auxiliary};
use super::sizes::{STRIPS_BYTES, sizes};
use super::strips::RowStream;
use super::{Storage, Window, georeference, halves};
use crate::{Error, Grid, Ground, Header, Meaning, PaletteEntry, Pixels, Raster, Result};

/// What the user says about the tiles.
#[derive(Clone, Debug, Default)]
pub struct Cutting {
    /// Of a file that names none, or one that cannot be read.
    pub crs: Option<Crs>,
    /// The side of a tile in pixels.
    pub tile_size: Option<usize>,
    /// How far the values of float bands may change.
    pub tolerance: Option<f64>,
}

pub struct GeoTiff {
    image: Image,
    mask: Option<Image>,
    crs: Option<Crs>,
    /// That of the whole image.
    header: Header,
    meanings: Vec<Meaning>,
    /// The bytes of a pixel that was never written.
    blank: Vec<u8>,
    /// The samples of a pixel with no data, where no one band says so.
    hidden: Option<Vec<u64>>,
    palette: Vec<PaletteEntry>,
    tolerance: Option<f64>,
    /// Columns and rows. A window holds whole tiles.
    tile: [usize; 2],
    window: [usize; 2],
    /// Whether all windows must be read in their order.
    is_stream: bool,
}

impl GeoTiff {
    pub fn open(storage: Arc<dyn Storage>, cutting: &Cutting) -> Result<Self> {
        let image = Image::open(storage.clone())?;
        let (keys, auxiliary) = (Keys::of_image(image.ifd()), Auxiliary::of(&*storage)?);
        keys.check_on_earth()?;
        let grid = Grid {
            transform: georeference::transform(&image, &keys, &auxiliary)?,
            offset: [0, 0],
            size: image.size(),
        };
        if !grid.is_sound() {
            return Err(Error::invalid(
                "its georeference gives the pixels no place or no size",
            ));
        }
        let beside = auxiliary
            .crs
            .as_deref()
            .filter(|text| !text.trim().is_empty());
        let crs = match beside.map_or_else(|| keys.crs(), |text| esri::parse(text).map(Some)) {
            Err(cause) if cutting.crs.is_none() => {
                return Err(Error::Invalid(format!(
                    "its CRS, for which --crs can stand in: {cause}"
                )));
            }
            own => own.ok().flatten().or(cutting.crs.clone()),
        };
        let layout = &image.layout;
        let sample = image.sample()?;
        let (mut meanings, hidden) = metadata::meanings(&image, &keys, &auxiliary)?;
        let mut blank = Vec::new();
        for Meaning { nodata, .. } in &mut meanings {
            let mut stored = nodata.unwrap_or(0);
            if let Some(single) = nodata.as_mut().filter(|_| image.has_halves()) {
                [stored, *single] = halves::nearest(stored);
            }
            blank.extend(&stored.to_le_bytes()[..layout.bytes_per_sample]);
        }
        let (colours, palette) = colours::colours(&image, sample)?;
        let header = Header {
            grid,
            image: grid.size,
            ground: Ground::of(crs.as_ref()),
            sample,
            colours,
            has_alpha: colours::has_alpha(&image, sample)?,
        };
        let is_stream = image.block_bytes() > STRIPS_BYTES && RowStream::can_read(&image);
        let mask = image.mask()?;
        let mut read_whole = mask.iter().chain((!is_stream).then_some(&image));
        read_whole.try_for_each(Image::check_block_size)?;
        let (tile, window) = sizes(&image, sample, cutting.tile_size, is_stream)?;
        Ok(Self {
            meanings,
            blank,
            hidden,
            tolerance: cutting.tolerance,
            image,
            mask,
            crs,
            header,
            palette,
            tile,
            window,
            is_stream,
        })
    }

    pub fn crs(&self) -> Option<&Crs> {
        self.crs.as_ref()
    }

    /// With those that have no data.
    pub fn tile_count(&self) -> u64 {
        self.count(self.tile, 0) as u64 * self.count(self.tile, 1) as u64
    }

    fn count(&self, size: [usize; 2], axis: usize) -> usize {
        self.header.image[axis].div_ceil(size[axis])
    }

    fn window_count(&self) -> usize {
        self.count(self.window, 0) * self.count(self.window, 1)
    }

    /// Parts can be cut at the same time.
    pub fn parts(&self) -> usize {
        if self.is_stream {
            1
        } else {
            self.window_count()
        }
    }

    /// The tiles of a part that have data, some at a time.
    pub fn cut(self: Arc<Self>, part: usize) -> impl Iterator<Item = Result<Vec<Vec<u8>>>> {
        let windows = if self.is_stream {
            0..self.window_count()
        } else {
            part..part + 1
        };
        let mut stream = self.is_stream.then(RowStream::default);
        windows.map(move |index| {
            let across = self.count(self.window, 0);
            let first = [
                index % across * self.window[0],
                index / across * self.window[1],
            ];
            let size =
                [0, 1].map(|axis| self.window[axis].min(self.header.image[axis] - first[axis]));
            self.cut_window(Window { first, size }, stream.as_mut())
        })
    }

    fn cut_window(&self, window: Window, stream: Option<&mut RowStream>) -> Result<Vec<Vec<u8>>> {
        let size = self.header.sample.size();
        if self.meanings.iter().all(|own| own.nodata.is_some()) && self.image.is_unwritten(window) {
            return Ok(Vec::new());
        }
        let mut samples = match stream {
            Some(stream) => stream.read(&self.image, window.size[1])?,
            None => self.image.read(window, &self.blank)?,
        };
        if self.image.has_halves() {
            samples = halves::widen(&samples);
        }
        let mask = self
            .mask
            .as_ref()
            .map(|mask| mask.read(window, &[0]))
            .transpose()?;
        let count = self.meanings.len();
        let tiles = window.cells(self.tile).map(|(_, part)| {
            let band =
                |band| with_word!(size, W => gather::<W>(&samples, (band, count), window, part));
            let bands: Vec<_> = self
                .meanings
                .iter()
                .copied()
                .zip((0..count).map(band))
                .collect();
            let opacity = bands
                .last()
                .filter(|(meaning, _)| self.header.has_alpha && meaning.nodata.is_none());
            let mask = match (&mask, &self.hidden) {
                (Some(mask), _) => Some(mask_where::<u8>([(
                    &gather::<u8>(mask, (0, 1), window, part),
                    0,
                )])),
                (None, Some(hidden)) => {
                    let pairs = bands
                        .iter()
                        .map(|(_, pixels)| pixels)
                        .zip(hidden.iter().copied());
                    Some(with_word!(size, W => mask_where::<W>(pairs)))
                }
                (None, None) => {
                    opacity.map(|(_, pixels)| with_word!(size, W => mask_where::<W>([(pixels, 0)])))
                }
            };
            let mut header = self.header;
            (header.grid.offset, header.grid.size) = (part.first, part.size);
            let (palette, mut tile) = (self.palette.clone(), Vec::new());
            Raster {
                header,
                bands,
                mask,
                palette,
            }
            .encode(self.tolerance, &mut tile);
            tile
        });
        Ok(tiles.filter(|tile| !tile.is_empty()).collect())
    }
}

/// One of so many bands, for a part of the window whose samples these are.
fn gather<W: bytemuck::Pod>(
    samples: &[u8],
    (band, count): (usize, usize),
    window: Window,
    part: Window,
) -> Pixels {
    let size = size_of::<W>();
    let mut pixels = Pixels::zeroed(part.size[0] * part.size[1] * size);
    let rows = pixels.view_mut::<W>().chunks_exact_mut(part.size[0]);
    for (row, source) in rows.zip(window.rows_of(part)) {
        let source = &samples[source.start * count * size..source.end * count * size];
        if count == 1 {
            bytemuck::cast_slice_mut(row).copy_from_slice(source);
            continue;
        }
        for (word, pixel) in row.iter_mut().zip(source.chunks_exact(count * size)) {
            *word = bytemuck::pod_read_unaligned(&pixel[band * size..][..size]);
        }
    }
    pixels
}
