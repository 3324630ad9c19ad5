//! WKB to GeoJSON geometries.

use crate::wkb::{Coords, Kind, Position, Wkb};

/// Why a geometry has no GeoJSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("GeoJSON cannot hold a NaN or infinite x or y")]
pub struct NotFinite;

/// Appends a geometry object, as ASCII. On an error `out` is unchanged.
pub fn write(geometry: &Wkb<'_>, out: &mut Vec<u8>) -> Result<(), NotFinite> {
    write_checked::<true>(geometry, out)
}

/// Like [`write`], but a whole number has no decimal point, as in PostGIS.
pub fn write_short(geometry: &Wkb<'_>, out: &mut Vec<u8>) -> Result<(), NotFinite> {
    write_checked::<false>(geometry, out)
}

fn write_checked<const POINT: bool>(geometry: &Wkb, out: &mut Vec<u8>) -> Result<(), NotFinite> {
    let mut is_finite = true;
    geometry.for_each_sequence(|_, coords| {
        is_finite &= coords.is_finite();
    });
    is_finite
        .then(|| write_geometry::<POINT>(geometry, out))
        .ok_or(NotFinite)
}

fn write_geometry<const POINT: bool>(geometry: &Wkb, out: &mut Vec<u8>) {
    out.extend(br#"{"type":""#);
    out.extend(geometry.kind().name().as_bytes());
    if geometry.kind() == Kind::GeometryCollection {
        out.extend(br#"","geometries":"#);
        write_array(geometry.parts(), out, |part, out| {
            write_geometry::<POINT>(&part, out)
        });
    } else {
        out.extend(br#"","coordinates":"#);
        write_coordinates::<POINT>(geometry, out);
    }
    out.push(b'}');
}

fn write_coordinates<const POINT: bool>(geometry: &Wkb, out: &mut Vec<u8>) {
    let write_line = |line: Coords, out: &mut Vec<u8>| {
        write_array(line.positions(), out, write_position::<POINT>);
    };
    match geometry.kind() {
        Kind::Point => match geometry.coords().positions().next() {
            Some(position) => write_position::<POINT>(position, out),
            None => out.extend(b"[]"),
        },
        Kind::LineString => write_line(geometry.coords(), out),
        Kind::Polygon => write_array(geometry.rings(), out, write_line),
        _ => {
            // Other readers take an empty part for a malformed one.
            let parts = geometry.parts().filter(|part| !part.is_empty());
            write_array(parts, out, |part, out| {
                write_coordinates::<POINT>(&part, out)
            });
        }
    }
}

/// GeoJSON has no M. A missing Z is NaN.
#[inline]
fn write_position<const POINT: bool>(Position { x, y, z, .. }: Position, out: &mut Vec<u8>) {
    let mut write = |before: u8, digits: &str| {
        out.push(before);
        out.extend(
            digits
                .strip_suffix(".0")
                .filter(|_| !POINT)
                .unwrap_or(digits)
                .as_bytes(),
        );
    };
    // Digits are slow to copy just after they were written, so both numbers are made first.
    let (mut first, mut second) = (zmij::Buffer::new(), zmij::Buffer::new());
    let (x, y) = (first.format_finite(x), second.format_finite(y));
    write(b'[', x);
    write(b',', y);
    if z.is_finite() {
        write(b',', first.format_finite(z));
    }
    out.push(b']');
}

fn write_array<T>(
    items: impl Iterator<Item = T>,
    out: &mut Vec<u8>,
    write_item: impl Fn(T, &mut Vec<u8>),
) {
    out.push(b'[');
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_item(item, out);
    }
    out.push(b']');
}
