//! Boxes, WKB views, exact predicates, prepared shapes, distance and coordinate systems.

pub mod crs;
pub mod field;

mod bbox;
pub mod curve;
mod predicate;
mod rtree;
mod shape;
pub mod wkb;
pub mod wkt;

pub use bbox::Bbox;
pub use geo::Coord;
pub use predicate::Predicate;
pub use rtree::{Nearest, RTree};
pub use shape::{BoxLocation, Location, Shape};
pub use wkb::WkbError;
