//! Ways to write a geometry down, other than plain WKT and WKB.

pub(crate) mod extended;
pub(crate) mod geohash;
pub(crate) mod geojson;
pub(crate) mod polyline;
pub(crate) mod svg;

use quadlake_geometry::wkb::{Position, Wkb, map_vertices};

use crate::framework::Outcome;

/// The geometry with so many decimals, written to `buffer`; itself if `digits` is `None`.
pub(crate) fn rounded<'a>(
    geometry: Wkb<'a>,
    digits: Option<i64>,
    buffer: &'a mut Vec<u8>,
) -> Outcome<Wkb<'a>> {
    let Some(digits) = digits else {
        return Ok(geometry);
    };
    let digits = digits.clamp(0, 20) as usize;
    // Scaling by a power of ten would round twice.
    let round = |value: f64| format!("{value:.digits$}").parse().unwrap_or(value) + 0.0;
    buffer.clear();
    map_vertices(
        &geometry,
        geometry.dimensions(),
        buffer,
        &mut |Position { x, y, z, m }| {
            let [x, y, z, m] = [x, y, z, m].map(|value| {
                if value.is_finite() {
                    round(value)
                } else {
                    value
                }
            });
            Position { x, y, z, m }
        },
    );
    Ok(Wkb::parse(buffer)?)
}
