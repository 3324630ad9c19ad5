//! Geometries in the form that predicates and distances work on.
#![allow(clippy::todo, unused_variables)]

use crate::wkb::WkbError;
use crate::{Bbox, Coord};

/// Where a point lies in a shape.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Interior,
    Boundary,
    Exterior,
}

/// Where all points of a box lie in a shape. `Mixed` promises nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoxLocation {
    Interior,
    Exterior,
    Mixed,
}

/// An owned two-dimensional geometry that indexes itself as it is probed. The default is empty.
#[derive(Debug, Default)]
pub struct Shape {}

impl Shape {
    pub fn from_wkb(bytes: &[u8]) -> Result<Self, WkbError> {
        todo!()
    }
    /// Becomes another geometry, reusing the buffers.
    pub fn read_wkb(&mut self, bytes: &[u8]) -> Result<(), WkbError> {
        todo!()
    }
    /// The points of a box: a polygon, or a line or point where the box is flat.
    pub fn from_bbox(bbox: &Bbox) -> Self {
        todo!()
    }
    pub fn bbox(&self) -> Bbox {
        todo!()
    }
    pub fn is_empty(&self) -> bool {
        todo!()
    }
    /// The coordinate of a shape that is one point.
    pub fn as_point(&self) -> Option<Coord> {
        todo!()
    }
    pub fn vertex_count(&self) -> usize {
        todo!()
    }
    pub fn memory_size(&self) -> usize {
        todo!()
    }
    pub fn locate(&self, point: Coord) -> Location {
        todo!()
    }
    pub fn locate_box(&self, bbox: &Bbox) -> BoxLocation {
        todo!()
    }
    /// Infinite for an empty shape.
    pub fn distance_to_point(&self, point: Coord) -> f64 {
        todo!()
    }
    /// `None` if either is empty.
    pub fn distance(&self, other: &Self) -> Option<f64> {
        todo!()
    }
    pub fn within_distance(&self, other: &Self, distance: f64) -> bool {
        todo!()
    }
}
