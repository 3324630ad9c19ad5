//! The area within a distance of a geometry.

use std::f64::consts::FRAC_PI_2;

use geo::buffer::{Buffer, BufferStyle};
use geo::{Point, Polygon};
use i_overlay::mesh::float::outline::offset::OutlineOffset;
use i_overlay::mesh::float::stroke::offset::StrokeOffset;
use i_overlay::mesh::float::style::{LineCap, LineJoin, OutlineStyle, StrokeStyle};
use i_overlay::mesh::math::MathMode;
use quadlake_geometry::wkb::{self, Dimensions, Kind, Wkb, Writer};

use super::overlay::{Contour, contours, dissolve, polygons};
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
    let result = Parts {
        polygons: areas(Parts::read(geometry)?, distance, angle)?,
        ..Parts::default()
    };
    match result.into_geometry() {
        Some(area) => wkb::from_geo(&area, out),
        None => Writer::new(out, Dimensions::Xy).empty(Kind::Polygon),
    }
    Ok(())
}

/// An arc has a vertex every `angle` radians.
fn areas(parts: Parts, distance: f64, angle: f64) -> Outcome<Vec<Polygon>> {
    // An outline is right only for valid polygons.
    let mut areas = dissolve(&parts.polygons)?;
    if distance != 0.0 && !areas.is_empty() {
        let style = OutlineStyle::new(distance)
            .line_join(LineJoin::Round(angle))
            .math(MathMode::Float);
        areas = polygons(contours(&areas).outline_as::<i64>(&style));
    }
    if distance <= 0.0 {
        return Ok(areas);
    }
    let mut sources = usize::from(!areas.is_empty());
    if !parts.lines.is_empty() {
        let style = StrokeStyle::new(2.0 * distance)
            .line_join(LineJoin::Round(angle))
            .start_cap(LineCap::Round(angle))
            .end_cap(LineCap::Round(angle))
            .math(MathMode::Float);
        let paths = parts
            .lines
            .iter()
            .map(|line| line.coords().map(|c| [c.x, c.y]));
        let paths: Vec<Contour> = paths.map(Iterator::collect).collect();
        areas.extend(polygons(paths.stroke_as::<i64>(style, false)));
        sources += 1;
    }
    for &point in &parts.points {
        let style = BufferStyle::new(distance).line_cap(LineCap::Round(angle));
        areas.extend(Point(point).buffer_with_style(style));
        sources += 1;
    }
    match sources {
        0 | 1 => Ok(areas),
        _ => dissolve(&areas),
    }
}
