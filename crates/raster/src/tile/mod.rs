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

impl Header {
    /// What to add to x for each place of the tile: 0, and a whole turn too if it passes the
    /// antimeridian, since zones may give its longitudes either way.
    pub(crate) fn turns(&self) -> &'static [f64] {
        let (bbox, step) = (self.grid.bbox(), self.grid.transform[1].abs());
        let limit = 180.0 + step / 1000.0;
        // An image of more than a turn has both places itself.
        let is_short = self.image[0] as f64 * step < 2.0 * limit;
        match self.ground {
            Ground::Degrees { .. } if is_short && bbox.xmax > limit => &[0.0, -360.0],
            Ground::Degrees { .. } if is_short && bbox.xmin < -limit => &[0.0, 360.0],
            _ => &[0.0],
        }
    }

    /// Appends the outline of the tile as WKB.
    pub fn write_footprint(&self, out: &mut Vec<u8>) {
        let (turns, corners) = (self.turns(), self.grid.corners());
        let mut writer = Writer::new(out, Dimensions::new(false, false));
        if turns.len() > 1 {
            writer.collection(Kind::MultiPolygon, turns.len());
        }
        for &x in turns {
            writer.polygon(1);
            writer.ring([0, 1, 2, 3, 0].map(|corner| corners[corner] + Coord { x, y: 0.0 }));
        }
    }
}
