//! WKB to text.

use std::fmt::Write;
use std::ops::Range;

use crate::wkb::{Coords, Dimensions, Kind, Wkb};

/// Appends WKT as PostGIS spells it, with the shortest digits that read back exactly.
pub fn write(wkb: &Wkb<'_>, out: &mut String) {
    let start = out.len();
    out.push_str(wkb.kind().name());
    out[start..].make_ascii_uppercase();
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
    !wkb.coords().is_empty() || wkb.rings().len() + wkb.parts().len() > 0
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
        write_pair([position.x, position.y], out);
        let z = dimensions.has_z().then_some(position.z);
        let m = dimensions.has_m().then_some(position.m);
        for ordinate in z.into_iter().chain(m) {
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

/// Here zmij, which is several times faster than `Display`, writes no exponent.
const ORDINARY: Range<f64> = 1e-4..1e15;

fn ordinary_digits(value: f64, buffer: &mut zmij::Buffer) -> &str {
    let digits = buffer.format_finite(value);
    digits.strip_suffix(".0").unwrap_or(digits)
}

/// Appends two numbers as [`write_number`] does, with a space between them.
#[inline]
pub fn write_pair([x, y]: [f64; 2], out: &mut String) {
    if ORDINARY.contains(&x.abs()) && ORDINARY.contains(&y.abs()) {
        // Digits are slow to copy just after they were written, so both numbers are made first.
        let (mut first, mut second) = (zmij::Buffer::new(), zmij::Buffer::new());
        let (x, y) = (
            ordinary_digits(x, &mut first),
            ordinary_digits(y, &mut second),
        );
        out.push_str(x);
        out.push(' ');
        out.push_str(y);
    } else {
        write_number(x, out);
        out.push(' ');
        write_number(y, out);
    }
}

/// Appends the shortest digits that read back exactly.
pub fn write_number(value: f64, out: &mut String) {
    // Writing to a string cannot fail.
    let _ = match value.abs() {
        f64::INFINITY => out.write_str(if value > 0.0 { "Infinity" } else { "-Infinity" }),
        size if ORDINARY.contains(&size) => {
            out.write_str(ordinary_digits(value, &mut zmij::Buffer::new()))
        }
        0.0 | 1e-8..1e-4 => write!(out, "{value}"),
        _ => write!(out, "{value:e}"),
    };
}
