//! Well-known binary: zero-copy reading of ISO WKB and EWKB, and writing of little-endian ISO WKB.

mod convert;
mod coords;
mod header;
mod view;
mod writer;

pub use convert::{from_geo, to_geo};
pub use coords::{Coords, Position};
pub use header::{Dimensions, Kind, iso_type};
pub use view::{Parts, Rings, Wkb};
pub use writer::{Count, POINT_LEN, Writer, map_vertices, normalize, point_bytes};

use crate::{Bbox, Coord};

/// How many collections may nest in one another.
pub const MAX_NESTING: usize = 64;

/// Why some bytes are not a geometry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WkbError {
    #[error("invalid WKB: it ends before its geometry does")]
    Truncated,
    #[error("invalid WKB: the byte order mark is {0}, not 0 or 1")]
    ByteOrder(u8),
    #[error(
        "unsupported WKB geometry type {0}: only points, lines, polygons and their collections are read"
    )]
    UnsupportedType(u32),
    #[error("invalid WKB: a {parent} holds a {part}")]
    WrongPart { parent: Kind, part: Kind },
    #[error("invalid WKB: collections nest more than {MAX_NESTING} deep")]
    TooDeep,
    #[error("invalid WKB: {0} bytes follow the geometry")]
    TrailingBytes(usize),
}

/// The coordinate of a little-endian XY point that has no NaN; `None` for anything else.
#[inline]
pub fn point_xy(bytes: &[u8]) -> Option<Coord> {
    let [1, 1, 0, 0, 0, ordinates @ ..] = <&[u8; POINT_LEN]>::try_from(bytes).ok()? else {
        return None;
    };
    let point = coords::read_xy(ordinates);
    (!point.x.is_nan() && !point.y.is_nan()).then_some(point)
}

/// Validates a geometry and gives its box, in one pass. An empty geometry has [`Bbox::EMPTY`].
#[inline]
pub fn bbox(bytes: &[u8]) -> Result<Bbox, WkbError> {
    if let Some(point) = point_xy(bytes) {
        return Ok(Bbox::point(point.x, point.y));
    }
    let mut bbox = Bbox::EMPTY;
    walk(bytes, |_, coords| bbox = bbox.union(&coords.bbox()))?;
    Ok(bbox)
}

/// What a coordinate sequence is to its geometry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Point,
    Line,
    Shell,
    Hole,
}

/// Validates a geometry while visiting each of its coordinate sequences, and gives its kind.
#[inline]
pub fn walk<'a>(
    bytes: &'a [u8],
    mut visit: impl FnMut(Role, Coords<'a>),
) -> Result<Kind, WkbError> {
    match Wkb::plain(bytes) {
        Some(wkb) => {
            wkb.visit_only_sequence(visit);
            Ok(wkb.kind())
        }
        None => Wkb::check(bytes, &mut visit).map(|header| header.kind),
    }
}
