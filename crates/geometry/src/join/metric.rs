//! What "near" means to a search for neighbours.

use geo::Coord;

use super::ShapeIndex;
use super::index::Operand;
use crate::{Bbox, Shape, wkb};

pub type Measured<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Measures from one probe at a time to the indexed rows.
pub trait Metric {
    /// What is worth keeping of an indexed row, from one probe to the next.
    type Parsed: Default;

    /// Of two rows, one is surely farther if its [`Self::distance`] is over this many times the
    /// other's. Closer calls are left to [`Self::exact_distance`].
    const DOUBT: f64 = 1.0;

    /// No geometries in these boxes have a smaller [`Self::distance`].
    fn least_distance(a: &Bbox, b: &Bbox) -> f64;

    fn set_probe(&mut self, wkb: &[u8]) -> Measured<()>;

    fn distance(&self, row: u32, parsed: &mut Self::Parsed) -> Measured<f64>;

    /// It may have another unit than [`Self::distance`].
    fn exact_distance(&self, row: u32) -> Measured<f64> {
        self.distance(row, &mut Default::default())
    }
}

/// Distance in the plane.
pub struct Planar<'a> {
    index: &'a ShapeIndex,
    /// The probe, which is `shape` unless it is a point.
    point: Option<Coord>,
    shape: Shape,
}

impl<'a> Planar<'a> {
    pub fn new(index: &'a ShapeIndex) -> Self {
        Self {
            index,
            point: None,
            shape: Shape::default(),
        }
    }
}

/// An indexed row's geometry, once it has been read.
#[derive(Default)]
pub struct Parsed<'a>(Option<Operand<'a>>);

impl<'a> Metric for Planar<'a> {
    type Parsed = Parsed<'a>;

    #[inline]
    fn least_distance(a: &Bbox, b: &Bbox) -> f64 {
        a.distance(b)
    }

    #[inline]
    fn set_probe(&mut self, wkb: &[u8]) -> Measured<()> {
        self.point = wkb::point_xy(wkb);
        if self.point.is_none() {
            self.shape.read_wkb(wkb)?;
        }
        Ok(())
    }

    #[inline]
    fn distance(&self, row: u32, parsed: &mut Parsed<'a>) -> Measured<f64> {
        let probe = (self.point).map_or(Operand::Shape(&self.shape), Operand::Point);
        Ok(probe.distance(self.index.operand(row, &mut parsed.0)?))
    }
}
