//! WKB to text.

use std::fmt::Write;

use crate::wkb::{Coords, Dimensions, Kind, Wkb};

/// Appends WKT as PostGIS spells it, with the shortest digits that read back exactly.
pub fn write(wkb: &Wkb<'_>, out: &mut String) {
    out.extend(
        wkb.kind()
            .name()
            .chars()
            .map(|letter| letter.to_ascii_uppercase()),
    );
    out.push_str(match wkb.dimensions() {
        Dimensions::Xy if has_elements(wkb) => "",
        Dimensions::Xy => " ",
        Dimensions::Xyz => " Z ",
        Dimensions::Xym => " M ",
        Dimensions::Xyzm => " ZM ",
    });
    write_body(wkb, wkb.dimensions(), out);
}

fn has_elements(wkb: &Wkb<'_>) -> bool {
    wkb.coords().len() + wkb.rings().len() + wkb.parts().len() > 0
}

fn write_body(wkb: &Wkb<'_>, dimensions: Dimensions, out: &mut String) {
    match wkb.kind() {
        Kind::Point | Kind::LineString => write_sequence(wkb.coords(), dimensions, out),
        Kind::Polygon => write_list(wkb.rings(), out, |ring, out| {
            write_sequence(ring, dimensions, out)
        }),
        Kind::GeometryCollection => write_list(wkb.parts(), out, |part, out| write(&part, out)),
        _ => write_list(wkb.parts(), out, |part, out| {
            write_body(&part, dimensions, out)
        }),
    }
}

fn write_sequence(coords: Coords<'_>, dimensions: Dimensions, out: &mut String) {
    write_list(coords.positions(), out, |position, out| {
        write_number(position.x, out);
        let z = dimensions.has_z().then_some(position.z);
        let m = dimensions.has_m().then_some(position.m);
        for ordinate in [Some(position.y), z, m].into_iter().flatten() {
            out.push(' ');
            write_number(ordinate, out);
        }
    });
}

fn write_list<T>(
    items: impl ExactSizeIterator<Item = T>,
    out: &mut String,
    write_item: impl Fn(T, &mut String),
) {
    if items.len() == 0 {
        return out.push_str("EMPTY");
    }
    for (index, item) in items.enumerate() {
        out.push(if index == 0 { '(' } else { ',' });
        write_item(item, out);
    }
    out.push(')');
}

/// Appends the shortest digits that read back exactly.
pub fn write_number(value: f64, out: &mut String) {
    // Writing to a string cannot fail.
    let _ = match value.abs() {
        f64::INFINITY => out.write_str(if value > 0.0 { "Infinity" } else { "-Infinity" }),
        // Several times faster, and in this range it writes no exponent.
        1e-4..1e15 => {
            let mut buffer = zmij::Buffer::new();
            let digits = buffer.format_finite(value);
            out.write_str(digits.strip_suffix(".0").unwrap_or(digits))
        }
        0.0 | 1e-8..1e-4 => write!(out, "{value}"),
        _ => write!(out, "{value:e}"),
    };
}
