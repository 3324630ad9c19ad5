//! Well-known text, read into and written from WKB.
#![allow(clippy::todo, unused_variables, clippy::ptr_arg)]

use crate::wkb::Wkb;

/// Why some text is not a geometry.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid WKT: expected {expected} at character {position}")]
pub struct WktError {
    expected: &'static str,
    position: usize,
}

/// Appends the WKB of WKT or EWKT, and gives the SRID of the latter. On an error `out` is unchanged.
pub fn parse(text: &str, out: &mut Vec<u8>) -> Result<Option<i32>, WktError> {
    todo!()
}

/// Appends WKT as PostGIS spells it, with the shortest digits that read back exactly.
pub fn write(wkb: &Wkb<'_>, out: &mut String) {
    todo!()
}
