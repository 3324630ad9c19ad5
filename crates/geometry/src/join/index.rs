//! The indexed side of a join.

use std::sync::{Arc, OnceLock};

use geo::Coord;

use super::Geometries;
use crate::wkb::WkbError;
use crate::{Bbox, RTree, Shape};

/// A packed R-tree over a column, and the shapes of the rows that probes have reached so far.
#[derive(Debug)]
pub struct ShapeIndex {
    pub(super) geometries: Geometries,
    pub(super) tree: Arc<RTree>,
    shapes: Vec<OnceLock<Box<Shape>>>,
}

/// A row's geometry. Points are so common, and so simple, that they never become shapes.
#[derive(Clone, Copy)]
pub(super) enum Operand<'a> {
    Point(Coord),
    Shape(&'a Shape),
}

impl ShapeIndex {
    pub fn new(geometries: Geometries) -> Self {
        let tree = Arc::new(RTree::new(geometries.boxes()));
        let shapes = geometries.boxes().iter().map(|_| OnceLock::new()).collect();
        Self {
            geometries,
            tree,
            shapes,
        }
    }

    pub fn tree(&self) -> &Arc<RTree> {
        &self.tree
    }

    /// A row's geometry, remembered in `parsed` for the next call.
    #[inline]
    pub(super) fn operand<'a>(
        &'a self,
        row: u32,
        parsed: &mut Option<Operand<'a>>,
    ) -> Result<Operand<'a>, WkbError> {
        match *parsed {
            Some(operand) => Ok(operand),
            None => Ok(*parsed.insert(self.parse(row)?)),
        }
    }

    #[inline]
    fn parse(&self, row: u32) -> Result<Operand<'_>, WkbError> {
        if let Some(point) = self.geometries.point(row) {
            return Ok(Operand::Point(point));
        }
        let slot = &self.shapes[row as usize];
        if let Some(shape) = slot.get() {
            return Ok(Operand::Shape(shape));
        }
        let shape = Shape::from_wkb(self.geometries.wkb(row))?;
        Ok(Operand::Shape(slot.get_or_init(|| Box::new(shape))))
    }
}

impl Operand<'_> {
    #[inline]
    pub(super) fn distance(self, other: Self) -> f64 {
        match (self, other) {
            (Self::Point(a), Self::Point(b)) => {
                Bbox::point(a.x, a.y).distance(&Bbox::point(b.x, b.y))
            }
            (Self::Point(point), Self::Shape(shape)) | (Self::Shape(shape), Self::Point(point)) => {
                shape.distance_to_point(point)
            }
            (Self::Shape(a), Self::Shape(b)) => a.distance(b).unwrap_or(f64::NAN),
        }
    }
}
