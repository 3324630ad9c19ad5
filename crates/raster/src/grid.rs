//! Where a tile's pixels lie.

use quadlake_geometry::{Bbox, Coord};

/// A window of an image. All tiles of an image keep its transform, so that rounding never depends
/// on how it was cut.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    /// In GDAL's order: x is `[0] + column * [1] + row * [2]`, and y follows from the other three.
    pub transform: [f64; 6],
    /// The image's column and row of the first pixel.
    pub offset: [usize; 2],
    /// Columns and rows.
    pub size: [usize; 2],
}

impl Grid {
    pub fn pixel_count(&self) -> usize {
        self.size[0] * self.size[1]
    }

    /// The place of a column and row of the tile, whose whole values are the corners of pixels.
    #[inline]
    pub fn place(&self, column: f64, row: f64) -> Coord {
        let [x, x_by_column, x_by_row, y, y_by_column, y_by_row] = self.transform;
        let (column, row) = (column + self.offset[0] as f64, row + self.offset[1] as f64);
        Coord {
            x: x + column * x_by_column + row * x_by_row,
            y: y + column * y_by_column + row * y_by_row,
        }
    }

    /// Anticlockwise.
    pub fn corners(&self) -> [Coord; 4] {
        let [width, height] = self.size.map(|side| side as f64);
        let mut corners = [(0.0, 0.0), (width, 0.0), (width, height), (0.0, height)];
        if self.determinant() < 0.0 {
            corners.reverse();
        }
        corners.map(|(column, row)| self.place(column, row))
    }

    pub fn bbox(&self) -> Bbox {
        Bbox::of(self.corners())
    }

    /// A pixel's area in the units of the CRS, with a sign.
    pub(crate) fn determinant(&self) -> f64 {
        self.transform[1] * self.transform[5] - self.transform[2] * self.transform[4]
    }

    /// Whether pixels have an area, and all of them a place.
    pub(crate) fn is_sound(&self) -> bool {
        let is_finite = |corner: &Coord| (corner.x + corner.y).is_finite();
        self.determinant().is_normal() && self.corners().iter().all(is_finite)
    }

    /// From a place to the column and row of the image.
    #[inline]
    pub(crate) fn inverse(&self) -> impl Fn(Coord) -> Coord + Copy + use<> {
        let [x, a, b, y, c, d] = self.transform;
        let [a, b, c, d] = [a, b, c, d].map(|factor| factor / self.determinant());
        move |place| {
            let (east, north) = (place.x - x, place.y - y);
            Coord {
                x: east * d - north * b,
                y: north * a - east * c,
            }
        }
    }

    /// From a place to the tile's column and row. A pixel has the edges towards the first one, so a
    /// place belongs to one tile of an image.
    pub(crate) fn locator(&self) -> impl Fn(Coord) -> Option<[usize; 2]> + use<> {
        let (Self { offset, size, .. }, inverse) = (*self, self.inverse());
        let [x, x_by_column, x_by_row, y, y_by_column, y_by_row] = self.transform;
        let is_upright = x_by_row == 0.0 && y_by_column == 0.0;
        let index = move |axis: usize, near: f64, place: f64, first: f64, step: f64| {
            // A join tests the edges as `place` gives them, so those decide.
            let edge = (near + 0.5) as i64;
            let is_before = match is_upright {
                true => (place - (first + edge as f64 * step)) * step.signum() < 0.0,
                false => near < edge as f64,
            };
            let index = edge.saturating_sub(i64::from(is_before) + offset[axis] as i64);
            (near > -1.0 && (index as usize) < size[axis]).then_some(index as usize)
        };
        move |place| {
            let near = inverse(place);
            let column = index(0, near.x, place.x, x, x_by_column)?;
            Some([column, index(1, near.y, place.y, y, y_by_row)?])
        }
    }
}
