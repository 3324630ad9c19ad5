//! Boxes, WKB views, exact predicates, prepared shapes, distance and coordinate systems.

pub mod crs;
pub mod field;
