//! Geometry of one kind as nested lists of coordinates, to and from WKB.

mod read;
mod write;

pub use read::to_wkb;
pub use write::{data_type, from_wkb};

use crate::wkb::Kind;

/// The kind that a GeoParquet encoding or a GeoMesa type, such as `multipolygon`, stands for.
pub fn kind_named(name: &str) -> Option<Kind> {
    let mut kinds = Kind::ALL.into_iter();
    kinds.find(|&kind| kind != Kind::GeometryCollection && kind.name().eq_ignore_ascii_case(name))
}

/// How many lists lie around the coordinates.
fn depth(kind: Kind) -> usize {
    match kind {
        Kind::Point => 0,
        Kind::LineString | Kind::MultiPoint => 1,
        Kind::Polygon | Kind::MultiLineString => 2,
        Kind::MultiPolygon | Kind::GeometryCollection => 3,
    }
}
