//! The two geometries of a predicate or distance, read as cheaply as each row allows.

use std::sync::Arc;

use quadlake_geometry::{Coord, Shape, WkbError, wkb};

use super::{Rows, constants};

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
            source: None,
        };
        Pairs(side(0), side(1))
    }
}

impl<'a, F: Fn(usize) -> &'a [u8]> Pairs<'a, F> {
    #[inline(always)]
    pub fn get(&mut self, row: usize) -> Result<Pair<'_>, WkbError> {
        let Self(a, b) = self;
        Ok(if let Some(point) = a.point(row) {
            Pair::PointAndShape(point, b.shape(row)?)
        } else if let Some(point) = b.point(row) {
            Pair::ShapeAndPoint(a.shape(row)?, point)
        } else {
            Pair::Shapes(a.shape(row)?, b.shape(row)?)
        })
    }
}

struct Side<'a, F> {
    bytes: F,
    is_constant: bool,
    constant: Option<Arc<Shape>>,
    shape: Shape,
    /// The bytes that `shape` was read from.
    source: Option<&'a [u8]>,
}

impl<'a, F: Fn(usize) -> &'a [u8]> Side<'a, F> {
    /// A constant is always the shape, so that the other side need not become one.
    #[inline(always)]
    fn point(&self, row: usize) -> Option<Coord> {
        match self.is_constant {
            true => None,
            false => wkb::point_xy((self.bytes)(row)),
        }
    }

    #[inline(always)]
    fn shape(&mut self, row: usize) -> Result<&Shape, WkbError> {
        if self.constant.is_none() {
            self.read(row)?;
        }
        Ok(self.constant.as_deref().unwrap_or(&self.shape))
    }

    fn read(&mut self, row: usize) -> Result<(), WkbError> {
        let bytes = (self.bytes)(row);
        if self.is_constant {
            self.constant = Some(constants::shape(bytes)?);
        } else if !self.source.is_some_and(|last| std::ptr::eq(last, bytes)) {
            // Rows that a join repeats share their bytes, and so keep the shape and its index.
            self.source = None;
            self.shape.read_wkb(bytes)?;
            self.source = Some(bytes);
        }
        Ok(())
    }
}
