//! The two geometries of a predicate or distance, read as cheaply as each row allows.

use std::sync::Arc;

use quadlake_geometry::wkb::{self, Kind, Wkb};
use quadlake_geometry::{Coord, Predicate, Shape, WkbError, unindexed};

use super::{Rows, constants};
use crate::algorithm::measure::segment_length;

/// The first two arguments of one row.
pub(crate) enum Pair<'a> {
    PointAndShape(Coord, &'a Shape),
    ShapeAndPoint(&'a Shape, Coord),
    Shapes(&'a Shape, &'a Shape),
}

pub(crate) struct Pairs<'a, F>(Side<'a, F>, Side<'a, F>);

impl<'a> Pairs<'a, ()> {
    pub fn new(rows: &'a Rows) -> Pairs<'a, impl Fn(usize) -> &'a [u8]> {
        let side = |argument| Side {
            bytes: rows.bytes(argument),
            is_constant: rows.is_constant(argument),
            constant: None,
            shape: Shape::default(),
            source: &[],
            last: &[],
        };
        Pairs(side(0), side(1))
    }
}

impl<'a, F: Fn(usize) -> &'a [u8]> Pairs<'a, F> {
    #[inline(always)]
    fn bytes(&self, row: usize) -> [&'a [u8]; 2] {
        [(self.0.bytes)(row), (self.1.bytes)(row)]
    }

    /// The places of a row's geometries, if both are plain points.
    #[inline(always)]
    pub fn points(&self, row: usize) -> Option<(Coord, Coord)> {
        let [a, b] = self.bytes(row);
        wkb::point_xy(a).zip(wkb::point_xy(b))
    }

    #[inline(always)]
    pub fn get(&mut self, row: usize) -> Result<Pair<'_>, WkbError> {
        let [a, b] = self.bytes(row);
        // A constant is always the shape, so that the other side need not become one.
        let point = |side: &Side<'a, F>, bytes| wkb::point_xy(bytes).filter(|_| !side.is_constant);
        Ok(if let Some(point) = point(&self.0, a) {
            Pair::PointAndShape(point, self.1.shape(b)?)
        } else if let Some(point) = point(&self.1, b) {
            Pair::ShapeAndPoint(self.0.shape(a)?, point)
        } else {
            Pair::Shapes(self.0.shape(a)?, self.1.shape(b)?)
        })
    }

    #[inline(always)]
    pub fn test(&mut self, row: usize, predicate: Predicate) -> Result<bool, WkbError> {
        let [a, b] = self.bytes(row);
        match (wkb::point_xy(a), wkb::point_xy(b)) {
            (Some(a), Some(b)) => Ok(predicate.test_points(a, b)),
            (None, Some(point)) => self.0.test_point(a, predicate, point),
            (Some(point), None) => self.1.test_point(b, predicate.converse(), point),
            (None, None) => self.test_shapes([a, b], predicate),
        }
    }

    fn test_shapes(
        &mut self,
        [a, b]: [&'a [u8]; 2],
        predicate: Predicate,
    ) -> Result<bool, WkbError> {
        if let (Some(a), Some(b)) = (self.0.if_new(a)?, self.1.if_new(b)?)
            && rules_out(predicate, &a, &b)
        {
            return Ok(false);
        }
        Ok(predicate.test(self.0.shape(a)?, self.1.shape(b)?))
    }

    /// `None` if either is empty.
    #[inline(always)]
    pub fn distance(&mut self, row: usize) -> Result<Option<f64>, WkbError> {
        let [a, b] = self.bytes(row);
        match (wkb::point_xy(a), wkb::point_xy(b)) {
            (Some(a), Some(b)) if a == b => Ok(Some(0.0)),
            (Some(a), Some(b)) => Ok(Some(segment_length(a, b))),
            (None, Some(point)) => self.0.distance(a, point),
            (Some(point), None) => self.1.distance(b, point),
            (None, None) => Ok(self.0.shape(a)?.distance(self.1.shape(b)?)),
        }
    }

    #[inline(always)]
    pub fn is_within(&mut self, row: usize, limit: f64) -> Result<bool, WkbError> {
        let [a, b] = self.bytes(row);
        if wkb::point_xy(a).is_none() && wkb::point_xy(b).is_none() {
            return Ok(self.0.shape(a)?.within_distance(self.1.shape(b)?, limit));
        }
        Ok(self
            .distance(row)?
            .is_some_and(|distance| distance <= limit))
    }
}

/// Whether the kinds or the boxes alone show that a relation does not hold.
fn rules_out(predicate: Predicate, a: &Wkb<'_>, b: &Wkb<'_>) -> bool {
    let is_area = |one: &Wkb<'_>| matches!(one.kind(), Kind::Polygon | Kind::MultiPolygon);
    match predicate {
        Predicate::Crosses => is_area(a) && is_area(b),
        Predicate::Intersects | Predicate::Touches | Predicate::Overlaps => false,
        _ => !predicate.fits_boxes(&a.bbox(), &b.bbox()),
    }
}

struct Side<'a, F> {
    bytes: F,
    is_constant: bool,
    constant: Option<Arc<Shape>>,
    shape: Shape,
    /// The bytes that `shape` was read from.
    source: &'a [u8],
    /// Those of the row before.
    last: &'a [u8],
}

impl<'a, F> Side<'a, F> {
    /// The geometry, unless it is a constant or one that a join repeats. Those pay for a shape.
    #[inline(always)]
    fn if_new(&mut self, bytes: &'a [u8]) -> Result<Option<Wkb<'a>>, WkbError> {
        let last = std::mem::replace(&mut self.last, bytes);
        let is_new = !self.is_constant && !std::ptr::eq(last, bytes);
        is_new.then(|| Wkb::parse(bytes)).transpose()
    }

    #[inline(always)]
    fn test_point(
        &mut self,
        bytes: &'a [u8],
        predicate: Predicate,
        point: Coord,
    ) -> Result<bool, WkbError> {
        use Predicate::{Contains, Covers, Intersects};
        if matches!(predicate, Intersects | Contains | Covers)
            && let Some(geometry) = self.if_new(bytes)?
            && let Some(is_inside) = unindexed::encloses(&geometry, point)
        {
            return Ok(is_inside);
        }
        Ok(predicate.test_point(self.shape(bytes)?, point))
    }

    #[inline(always)]
    fn distance(&mut self, bytes: &'a [u8], point: Coord) -> Result<Option<f64>, WkbError> {
        if let Some(geometry) = self.if_new(bytes)?
            && let Some(distance) = unindexed::distance(&geometry, point)
        {
            return Ok(Some(distance));
        }
        let shape = self.shape(bytes)?;
        Ok((!shape.is_empty()).then(|| shape.distance_to_point(point)))
    }

    #[inline(always)]
    fn shape(&mut self, bytes: &'a [u8]) -> Result<&Shape, WkbError> {
        if self.constant.is_none() {
            self.read(bytes)?;
        }
        Ok(self.constant.as_deref().unwrap_or(&self.shape))
    }

    fn read(&mut self, bytes: &'a [u8]) -> Result<(), WkbError> {
        if self.is_constant {
            self.constant = Some(constants::shape(bytes)?);
        } else if bytes.is_empty() || !std::ptr::eq(self.source, bytes) {
            self.source = &[];
            self.shape.read_wkb(bytes)?;
            self.source = bytes;
        }
        Ok(())
    }
}
