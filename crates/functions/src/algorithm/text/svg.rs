//! The attributes and path data of SVG, whose y runs downwards.

use quadlake_geometry::wkb::{Coords, Kind, Wkb};
use quadlake_geometry::wkt::{write_number, write_pair};

pub(crate) fn write(geometry: &Wkb<'_>, out: &mut String) {
    let separator = match geometry.kind() {
        Kind::GeometryCollection => ";",
        Kind::MultiPoint => ",",
        _ => " ",
    };
    for (index, part) in geometry.parts().filter(|part| !part.is_empty()).enumerate() {
        out.push_str(if index > 0 { separator } else { "" });
        write(&part, out);
    }
    for (index, ring) in geometry.rings().enumerate() {
        out.push_str(if index > 0 { separator } else { "" });
        write_path(ring, ring.len().saturating_sub(1), out);
        out.push_str(" Z");
    }
    match geometry.coords() {
        path if geometry.kind() != Kind::Point || path.is_empty() => {
            write_path(path, path.len(), out)
        }
        point => {
            for (text, ordinate) in [("cx=\"", point.xy(0).x), ("\" cy=\"", 0.0 - point.xy(0).y)] {
                out.push_str(text);
                write_number(ordinate, out);
            }
            out.push('"');
        }
    }
}

fn write_path(path: Coords<'_>, count: usize, out: &mut String) {
    for (index, vertex) in path.iter().take(count).enumerate() {
        match index {
            0 => out.push_str("M "),
            1 => out.push_str(" L "),
            _ => out.push(' '),
        }
        write_pair([vertex.x, 0.0 - vertex.y], out);
    }
}
