//! Boxes, WKB views, exact predicates, prepared shapes, distance and coordinate systems.

pub mod crs;
pub mod field;
pub mod geojson;
pub mod join;
pub mod native;

mod bbox;
pub mod curve;
pub mod decimal;
mod exact;
mod predicate;
mod quadtree;
mod relate;
mod rtree;
mod segment;
mod shape;
pub mod wkb;
pub mod wkt;

pub use bbox::Bbox;
pub use exact::side;
pub use geo::Coord;
pub use predicate::Predicate;
pub use quadtree::Quadtree;
pub use relate::Matrix;
pub use rtree::RTree;
pub use shape::{BoxLocation, Location, Region, Shape, positions, unindexed};
pub use wkb::WkbError;
