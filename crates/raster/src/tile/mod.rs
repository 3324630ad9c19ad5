//! A tile as one binary value. docs/format.md describes its bytes.

mod read;
mod write;

use quadlake_geometry::Coord;
use quadlake_geometry::wkb::{Dimensions, Kind, Writer};

pub use read::Tile;
pub(crate) use read::{Band, Reader};
pub use write::Raster;
pub(crate) use write::write_sized;

use crate::{Grid, Ground, SampleType};

const MAGIC: [u8; 3] = *b"QLR";
const VERSION: u8 = 1;
/// The most columns or rows.
pub(crate) const MAX_SIDE: usize = 2048;
/// The most that the pixels of all bands take once they are decoded.
pub(crate) const MAX_BYTES: usize = 64 << 20;

/// What the bands of a tile share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Header {
    pub grid: Grid,
    /// The columns and rows of the image that it was cut from; zeros once it is clipped.
    pub image: [usize; 2],
    pub ground: Ground,
    pub sample: SampleType,
    pub colours: Colours,
    /// Whether the last band is the opacity of the others.
    pub has_alpha: bool,
}

/// How the first bands are shown. The numbers are those of the stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Colours {
    Values = 0,
    Rgb = 1,
    Palette = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PaletteEntry {
    pub value: u16,
    /// Red, green and blue.
    pub colour: [u8; 3],
}

/// What the samples of a band stand for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Meaning {
    /// The bits of the sample that marks a pixel with no data.
    pub nodata: Option<u64>,
    pub scale: f64,
    pub offset: f64,
}

impl Meaning {
    pub const PLAIN: Self = Self {
        nodata: None,
        scale: 1.0,
        offset: 0.0,
    };

    #[inline]
    pub fn value(&self, sample: f64) -> f64 {
        sample * self.scale + self.offset
    }
}

/// Where a tile is found.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    /// What is added to its x.
    pub east: f64,
    /// The first of the image's columns that are there, and the one after the last.
    pub columns: [f64; 2],
}

impl Header {
    /// Its own place, and one a whole turn away if it passes the antimeridian, since zones may give
    /// its longitudes either way.
    pub(crate) fn places(&self) -> impl Iterator<Item = Place> + Clone + use<> {
        let own = Place {
            east: 0.0,
            columns: [0.0, f64::INFINITY],
        };
        [Some(own), self.turned()].into_iter().flatten()
    }

    fn turned(&self) -> Option<Place> {
        let (Ground::Degrees { .. }, [_, step, skew, ..]) = (self.ground, self.grid.transform)
        else {
            return None;
        };
        let (bbox, limit) = (self.grid.bbox(), 180.0 + step.abs() / 1000.0);
        let east = if bbox.xmax > limit {
            -360.0
        } else {
            (bbox.xmin < -limit).then_some(360.0)?
        };
        // An image of more than a turn must not come to lie on itself.
        let in_turn = if skew == 0.0 {
            (360.0 / step.abs() + 0.001).floor()
        } else {
            f64::INFINITY
        };
        let columns = match east * step < 0.0 {
            true => [0.0, in_turn],
            false => [(self.image[0] as f64 - in_turn).max(0.0), f64::INFINITY],
        };
        Some(Place { east, columns })
    }

    /// Appends the outline of the tile as WKB.
    pub fn write_footprint(&self, out: &mut Vec<u8>) {
        let (count, corners) = (self.places().count(), self.grid.corners());
        let mut writer = Writer::new(out, Dimensions::new(false, false));
        if count > 1 {
            writer.collection(Kind::MultiPolygon, count);
        }
        for Place { east: x, .. } in self.places() {
            writer.polygon(1);
            writer.ring([0, 1, 2, 3, 0].map(|corner| corners[corner] + Coord { x, y: 0.0 }));
        }
    }
}
