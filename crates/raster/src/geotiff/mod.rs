//! GeoTIFF, in and out.

mod assembly;
mod blocks;
mod colours;
mod cut;
mod directory;
mod georeference;
mod halves;
mod image;
mod keys;
mod metadata;
mod projections;
mod sizes;
mod storage;
mod strips;
mod unpack;
mod write;

pub use cut::{Cutting, GeoTiff};
pub use storage::Storage;
pub use write::write_geotiff;

const PIXEL_SCALE: u16 = 33550;
const TIE_POINTS: u16 = 33922;
const TRANSFORMATION: u16 = 34264;
const KEY_DIRECTORY: u16 = 34735;
const KEY_DOUBLES: u16 = 34736;
const KEY_TEXTS: u16 = 34737;
const GDAL_METADATA: u16 = 42112;
const GDAL_NODATA: u16 = 42113;

/// The NewSubfileType of the mask of the full image, and also its PhotometricInterpretation.
const MASK: u16 = 4;

/// Columns and rows of an image.
#[derive(Clone, Copy, Debug)]
struct Window {
    first: [usize; 2],
    size: [usize; 2],
}

impl Window {
    fn end(&self, axis: usize) -> usize {
        self.first[axis] + self.size[axis]
    }

    /// The cells that it reaches of a grid that starts at the image's first pixel, row by row: the
    /// column and row of each, and its part of this window.
    fn cells(self, size: [usize; 2]) -> impl Iterator<Item = ([usize; 2], Self)> {
        let reached =
            move |axis: usize| self.first[axis] / size[axis]..self.end(axis).div_ceil(size[axis]);
        let cells = reached(1).flat_map(move |row| reached(0).map(move |column| [column, row]));
        cells.map(move |cell| {
            let first = [0, 1].map(|axis| self.first[axis].max(cell[axis] * size[axis]));
            let end = [0, 1].map(|axis| self.end(axis).min((cell[axis] + 1) * size[axis]));
            let size = [0, 1].map(|axis| end[axis] - first[axis]);
            (cell, Self { first, size })
        })
    }

    /// For each row of a `part` of it, the positions of those pixels among its own.
    fn rows_of(self, part: Self) -> impl Iterator<Item = std::ops::Range<usize>> {
        (part.first[1]..part.end(1)).map(move |row| {
            let start = (row - self.first[1]) * self.size[0] + part.first[0] - self.first[0];
            start..start + part.size[0]
        })
    }
}
