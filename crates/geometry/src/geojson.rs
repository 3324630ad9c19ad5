//! GeoJSON geometry objects, written from WKB.

use crate::wkb::{Coords, Kind, Position, Wkb};

/// Why a geometry has no GeoJSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("GeoJSON cannot hold a NaN or infinite x or y")]
pub struct NotFinite;

/// Appends a geometry object, as ASCII. On an error `out` is unchanged.
pub fn write(geometry: &Wkb<'_>, out: &mut Vec<u8>) -> Result<(), NotFinite> {
    let mut is_finite = true;
    geometry.for_each_sequence(|_, coords| {
        is_finite &= coords.iter().all(|c| c.x.is_finite() && c.y.is_finite());
    });
    is_finite
        .then(|| write_geometry(geometry, out))
        .ok_or(NotFinite)
}

fn write_geometry(geometry: &Wkb, out: &mut Vec<u8>) {
    out.extend(br#"{"type":""#);
    out.extend(geometry.kind().name().bytes());
    out.push(b'"');
    if geometry.kind() == Kind::GeometryCollection {
        out.extend(br#","geometries":"#);
        write_array(geometry.parts(), out, |part, out| {
            write_geometry(&part, out)
        });
    } else {
        out.extend(br#","coordinates":"#);
        write_coordinates(geometry, out);
    }
    out.push(b'}');
}

fn write_coordinates(geometry: &Wkb, out: &mut Vec<u8>) {
    let write_line = |line: Coords, out: &mut Vec<u8>| {
        write_array(line.positions(), out, write_position);
    };
    match geometry.kind() {
        Kind::Point => match geometry.coords().positions().next() {
            Some(position) => write_position(position, out),
            None => out.extend(b"[]"),
        },
        Kind::LineString => write_line(geometry.coords(), out),
        Kind::Polygon => write_array(geometry.rings(), out, write_line),
        _ => {
            // Other readers take an empty part for a malformed one.
            let parts = geometry.parts().filter(|part| !part.is_empty());
            write_array(parts, out, |part, out| write_coordinates(&part, out));
        }
    }
}

/// GeoJSON has no M. A missing Z is NaN.
fn write_position(Position { x, y, z, .. }: Position, out: &mut Vec<u8>) {
    let ordinates = &[x, y, z][..2 + usize::from(z.is_finite())];
    serde_json::to_writer(out, ordinates).expect("a Vec takes any numbers");
}

fn write_array<T>(
    items: impl Iterator<Item = T>,
    out: &mut Vec<u8>,
    write_item: impl Fn(T, &mut Vec<u8>),
) {
    out.push(b'[');
    for (index, item) in items.enumerate() {
        out.extend((index > 0).then_some(b','));
        write_item(item, out);
    }
    out.push(b']');
}
