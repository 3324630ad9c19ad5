//! The area within a distance of a geometry.

use std::f64::consts::FRAC_PI_2;

use geo::buffer::{Buffer, BufferStyle, LineCap, LineJoin};
use geo::{MultiLineString, MultiPolygon, Point, unary_union};
use quadlake_geometry::wkb::{self, Dimensions, Kind, Wkb, Writer};

use super::parts::{MAX_ORDINATE, Parts};
use crate::framework::Outcome;

const MAX_QUAD_SEGS: i64 = 1000;

pub(crate) fn buffer(
    geometry: &Wkb<'_>,
    distance: f64,
    quad_segs: i64,
    out: &mut Vec<u8>,
) -> Outcome<()> {
    if distance.is_nan() || distance.abs() > MAX_ORDINATE {
        return Err(format!("the distance is NaN or beyond {MAX_ORDINATE:e}").into());
    }
    if !(1..=MAX_QUAD_SEGS).contains(&quad_segs) {
        return Err(format!("quad_segs is {quad_segs}, not from 1 to {MAX_QUAD_SEGS}").into());
    }
    // A hair wider, so that rounding cannot add a segment to a whole arc.
    let angle = FRAC_PI_2 / quad_segs as f64 * (1.0 + 1e-12);
    let style = || {
        BufferStyle::new(distance)
            .line_cap(LineCap::Round(angle))
            .line_join(LineJoin::Round(angle))
    };

    let parts = Parts::read(geometry)?;
    let points = parts.points.into_iter().map(Point);
    let mut areas: Vec<_> = points.map(|p| p.buffer_with_style(style())).collect();
    areas.push(MultiLineString(parts.lines).buffer_with_style(style()));
    if !parts.polygons.is_empty() {
        areas.push(MultiPolygon(parts.polygons).buffer_with_style(style()));
    }
    areas.retain(|area| !area.0.is_empty());
    let polygons = match areas.len() {
        0 | 1 => areas.pop().map_or_else(Vec::new, |area| area.0),
        _ => unary_union(&areas).0,
    };

    let result = Parts {
        polygons,
        ..Parts::default()
    };
    match result.into_geometry() {
        Some(area) => wkb::from_geo(&area, out),
        None => Writer::new(out, Dimensions::Xy).empty(Kind::Polygon),
    }
    Ok(())
}
