//! PostGIS's extended WKT and WKB, which carry an SRID.

use quadlake_geometry::wkb::{Dimensions, Kind, Wkb, Writer};
use quadlake_geometry::wkt;

/// The length of the byte order mark and the type.
const HEADER_LEN: usize = 5;

/// An SRID of 0 is left out.
pub(crate) fn write_wkb(geometry: &Wkb<'_>, srid: i32, out: &mut Vec<u8>) {
    let (kind, dimensions) = (geometry.kind(), geometry.dimensions());
    let flags = [dimensions.has_z(), dimensions.has_m(), srid != 0];
    let flags = flags
        .into_iter()
        .fold(0, |flags, is_set| flags << 1 | u32::from(is_set));
    out.push(1);
    out.extend((flags << 29 | kind as u32).to_le_bytes());
    if srid != 0 {
        out.extend(srid.to_le_bytes());
    }
    if kind.is_collection() {
        Writer::new(out, dimensions).count(geometry.parts().len());
        geometry.parts().for_each(|part| write_wkb(&part, 0, out));
    } else {
        out.extend(&geometry.bytes()[HEADER_LEN..]);
    }
}

/// It names M only where there is no Z, and puts no brackets around the points of a multipoint.
pub(crate) fn write_wkt(geometry: &Wkb<'_>, srid: i32, out: &mut String) {
    if srid != 0 {
        out.push_str(&format!("SRID={srid};"));
    }
    let (kind, start) = (geometry.kind(), out.len());
    if geometry.dimensions() == Dimensions::Xy
        && !matches!(kind, Kind::MultiPoint | Kind::GeometryCollection)
    {
        return wkt::write(geometry, out);
    }
    out.push_str(kind.name());
    out[start..].make_ascii_uppercase();
    out.extend((geometry.dimensions() == Dimensions::Xym).then_some('M'));
    if kind == Kind::GeometryCollection && geometry.parts().len() > 0 {
        for (index, part) in geometry.parts().enumerate() {
            out.push(if index == 0 { '(' } else { ',' });
            write_wkt(&part, 0, out);
        }
        return out.push(')');
    }
    let mut plain = String::new();
    wkt::write(geometry, &mut plain);
    match plain.find('(').map(|open| &plain[open..]) {
        None => out.push_str(" EMPTY"),
        Some(body) if kind == Kind::MultiPoint => {
            out.extend(["(", &body.replace(['(', ')'], ""), ")"])
        }
        Some(body) => out.push_str(body),
    }
}
