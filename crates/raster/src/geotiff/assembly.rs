//! Puts tiles, perhaps of several images, together as one image in blocks.

use std::collections::HashMap;

use super::Window;
use crate::sample::{Sample, Void};
use crate::{Colours, Error, Grid, Header, Meaning, Mosaic, Raster, Result, Tile};

pub(super) const BLOCK: usize = 256;
/// A TIFF lists every block, also the empty ones.
const MAX_BLOCKS: f64 = (1 << 24) as f64;
/// How far from a pixel's corner, in pixels, the corner of another image may lie.
const ALIGNMENT: f64 = 1e-3;
/// Tiles are set in their whole images, unless those are over so many times as large.
const MAX_PADDING: f64 = 4.0;

pub(super) struct Assembly<'a> {
    mosaic: &'a Mosaic,
    /// That of the whole image.
    pub header: Header,
    pub meanings: Vec<Meaning>,
    /// A colour for each value of the type, if there is a palette.
    pub palette: Vec<[u8; 3]>,
    /// Where each tile goes.
    places: Vec<Window>,
    /// The tiles that reach a column and row of blocks.
    tiles_in: HashMap<[usize; 2], Vec<usize>>,
}

/// The least and the greatest column and row.
type Bounds = [[f64; 2]; 2];

impl<'a> Assembly<'a> {
    pub fn new(mosaic: &'a Mosaic) -> Result<Self> {
        // Rows come in any order, so the first is chosen by its place.
        let place = |header: &&Header| header.grid.transform.map(f64::to_bits);
        let first = mosaic.headers().min_by_key(place);
        let first = *first.ok_or_else(|| Error::invalid("the result has no tile to write"))?;
        let tiles = mosaic
            .headers()
            .map(|own| bounds_in(&first.grid, &own.grid));
        let tiles: Vec<_> = tiles.collect::<Result<_>>()?;
        let images = mosaic.headers().zip(&tiles).map(|(own, tile)| {
            let corner = [0, 1].map(|axis| tile[0][axis] - own.grid.offset[axis] as f64);
            let whole = [
                corner,
                [0, 1].map(|axis| corner[axis] + own.image[axis] as f64),
            ];
            if own.image == [0, 0] {
                *tile
            } else {
                union(*tile, whole)
            }
        });
        let (images, own) = (
            images.fold(tiles[0], union),
            tiles.iter().copied().fold(tiles[0], union),
        );
        let [least, most] = if area(images) <= MAX_PADDING * area(own) {
            images
        } else {
            own
        };
        let size = [0, 1].map(|axis| most[axis] - least[axis]);
        if size
            .map(|side| (side / BLOCK as f64).ceil())
            .iter()
            .product::<f64>()
            > MAX_BLOCKS
        {
            return Err(Error::invalid("the tiles span over a trillion pixels"));
        }

        let mut grid = Grid {
            offset: [0, 0],
            size: size.map(|side| side as usize),
            ..first.grid
        };
        (grid.transform[0], grid.transform[3]) = grid.place(least[0], least[1]).x_y();
        let places = tiles
            .iter()
            .zip(mosaic.headers())
            .map(|(tile, own)| Window {
                first: [0, 1].map(|axis| (tile[0][axis] - least[axis]) as usize),
                size: own.grid.size,
            });
        let mut assembly = Self {
            mosaic,
            header: Header { grid, ..first },
            meanings: Vec::new(),
            palette: match first.colours {
                Colours::Palette => vec![[0; 3]; 1 << (8 * first.sample.size())],
                _ => Vec::new(),
            },
            places: places.collect(),
            tiles_in: HashMap::new(),
        };
        (0..tiles.len()).try_for_each(|index| assembly.take_in(index))?;
        Ok(assembly)
    }

    fn take_in(&mut self, index: usize) -> Result<()> {
        let bytes = self.mosaic.tile(index)?;
        let tile = Tile::parse(&bytes)?;
        let meanings = tile.bands().map(|band| Ok(band?.meaning));
        let meanings: Vec<_> = meanings.collect::<Result<_>>()?;
        let kind = |header: &Header| (header.sample, header.colours, header.has_alpha);
        if kind(&tile.header) != kind(&self.header) || (index > 0 && meanings != self.meanings) {
            return Err(Error::invalid(
                "the tiles differ in their bands, type, nodata or scale; \
                 select those of one source",
            ));
        }
        self.meanings = meanings;
        for entry in tile.palette() {
            if let Some(colour) = self.palette.get_mut(usize::from(entry.value)) {
                *colour = entry.colour;
            }
        }
        for (block, _) in self.places[index].cells([BLOCK; 2]) {
            self.tiles_in.entry(block).or_default().push(index);
        }
        Ok(())
    }

    /// The column and row of each block, row by row, and its part of the image.
    pub fn blocks(&self) -> impl Iterator<Item = ([usize; 2], Window)> + use<> {
        let (first, size) = ([0, 0], self.header.grid.size);
        Window { first, size }.cells([BLOCK; 2])
    }

    pub fn is_empty(&self, block: [usize; 2]) -> bool {
        !self.tiles_in.contains_key(&block)
    }

    /// The samples of a block, pixel by pixel, and whether each pixel has data.
    pub fn block<T: Sample>(&self, block: [usize; 2]) -> Result<(Vec<T>, Vec<bool>)> {
        let blank = |meaning: &Meaning| T::of_bits(meaning.blank(self.header.sample).unwrap_or(0));
        let voids = Vec::from_iter(
            self.meanings
                .iter()
                .map(|meaning| Void::<T>::new(meaning.nodata)),
        );
        let mut samples = Vec::from_iter(self.meanings.iter().map(blank)).repeat(BLOCK * BLOCK);
        let mut has_data = vec![false; BLOCK * BLOCK];
        let window = Window {
            first: block.map(|index| index * BLOCK),
            size: [BLOCK; 2],
        };
        for &index in self.tiles_in.get(&block).into_iter().flatten() {
            let raster = Raster::decode(&Tile::parse(&self.mosaic.tile(index)?)?)?;
            let bands = Vec::from_iter(raster.bands.iter().map(|(_, pixels)| pixels.view::<T>()));
            let place = self.places[index];
            let shared = place.cells([BLOCK; 2]).filter(|(own, _)| *own == block);
            let rows = shared.flat_map(|(_, part)| place.rows_of(part).zip(window.rows_of(part)));
            for (from, to) in rows.flat_map(|(from, to)| from.zip(to)) {
                let values = bands.iter().map(|band| band[from]);
                let is_shown = raster.mask.as_ref().is_none_or(|mask| mask[from] != 0);
                let is_data = is_shown
                    && values
                        .clone()
                        .zip(&voids)
                        .any(|(value, void)| void.is_data(value));
                let pixel = &mut samples[to * bands.len()..][..bands.len()];
                if !has_data[to] {
                    pixel
                        .iter_mut()
                        .zip(values)
                        .for_each(|(own, value)| *own = value);
                    has_data[to] = is_data;
                } else if is_data && !values.map(T::bits).eq(pixel.iter().map(|own| own.bits())) {
                    return Err(Error::invalid(
                        "tiles overlap with different values; select those of one source",
                    ));
                }
            }
        }
        Ok((samples, has_data))
    }
}

/// Where a tile lies among the pixels of another's image.
fn bounds_in(image: &Grid, tile: &Grid) -> Result<Bounds> {
    let (inverse, [width, height]) = (image.inverse(), tile.size.map(|side| side as f64));
    let near = inverse(tile.place(0.0, 0.0));
    let first = [near.x.round(), near.y.round()];
    let is_aligned = [(0.0, 0.0), (width, 0.0), (0.0, height)]
        .iter()
        .all(|&(column, row)| {
            let corner = inverse(tile.place(column, row));
            (corner.x - first[0] - column).hypot(corner.y - first[1] - row) <= ALIGNMENT
        });
    match is_aligned {
        true => Ok([first, [first[0] + width, first[1] + height]]),
        false => Err(Error::invalid(
            "the tiles are not on one grid of pixels; select those of one source",
        )),
    }
}

fn union(a: Bounds, b: Bounds) -> Bounds {
    let least = [0, 1].map(|axis| a[0][axis].min(b[0][axis]));
    [least, [0, 1].map(|axis| a[1][axis].max(b[1][axis]))]
}

fn area([least, most]: Bounds) -> f64 {
    (most[0] - least[0]) * (most[1] - least[1])
}
