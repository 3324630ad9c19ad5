//! The area within a distance of a geometry.

use std::f64::consts::FRAC_PI_2;

use geo::{Coord, Polygon};
use i_overlay::mesh::float::outline::offset::OutlineOffset;
use i_overlay::mesh::float::stroke::offset::StrokeOffset;
use i_overlay::mesh::float::style::{LineCap, LineJoin, OutlineStyle, StrokeStyle};
use i_overlay::mesh::math::MathMode;
use quadlake_geometry::wkb::{self, Dimensions, Kind, Wkb, Writer};

use super::overlay::{Contour, contours, dissolve, polygons};
use super::parts::{MAX_ORDINATE, Parts};
use super::validity::is_valid_area;
use crate::framework::Outcome;

const MAX_QUAD_SEGS: i64 = 1000;

/// How the edge of a buffer goes around ends and corners.
pub(crate) struct Style {
    quad_segs: i64,
    cap: LineCap<[f64; 2]>,
    join: LineJoin<f64>,
}

impl Style {
    /// Reads a number of segments for a quarter circle, or settings such as `endcap=flat`.
    pub fn parse(text: &str) -> Outcome<Self> {
        let (mut quad_segs, mut cap, mut join, mut mitre_limit) = (8, "round", "round", 5.0f64);
        for setting in text.split_whitespace() {
            let not_a_number = || format!("expected a number in `{setting}`");
            match setting.split_once('=').unwrap_or(("quad_segs", setting)) {
                ("quad_segs", value) => quad_segs = value.parse().map_err(|_| not_a_number())?,
                ("endcap", value) => cap = value,
                ("join", value) => join = value,
                ("mitre_limit" | "miter_limit", value) => {
                    mitre_limit = value.parse().map_err(|_| not_a_number())?
                }
                ("side", "both") => {}
                _ => {
                    return Err(format!(
                        "the style takes quad_segs, endcap, join and mitre_limit, not `{setting}`"
                    )
                    .into());
                }
            }
        }
        if !(1..=MAX_QUAD_SEGS).contains(&quad_segs) {
            return Err(format!("quad_segs is {quad_segs}, not from 1 to {MAX_QUAD_SEGS}").into());
        }
        // A hair wider, so that rounding cannot add a segment to a whole arc.
        let angle = FRAC_PI_2 / quad_segs as f64 * (1.0 + 1e-12);
        let cap = match cap {
            "round" => LineCap::Round(angle),
            "flat" | "butt" => LineCap::Butt,
            "square" => LineCap::Square,
            _ => return Err(format!("endcap is round, flat or square, not `{cap}`").into()),
        };
        let join = match join {
            "round" => LineJoin::Round(angle),
            // The sharpest corner whose mitre is within the limit.
            "mitre" | "miter" => LineJoin::Miter(2.0 * mitre_limit.max(1.0).recip().asin()),
            "bevel" => LineJoin::Bevel,
            _ => return Err(format!("join is round, mitre or bevel, not `{join}`").into()),
        };
        Ok(Self {
            quad_segs,
            cap,
            join,
        })
    }
}

/// Buffers geometries in one style.
pub(crate) struct Buffer {
    style: Style,
    /// The buffer of the origin by 1, clockwise; empty if ends are flat.
    around_point: Vec<Coord>,
}

impl Buffer {
    pub fn new(style: Style) -> Self {
        let mut around_point: Vec<Coord> = match style.cap {
            LineCap::Butt => Vec::new(),
            LineCap::Square => [(1.0, 1.0), (1.0, -1.0), (-1.0, -1.0), (-1.0, 1.0)]
                .map(Coord::from)
                .into(),
            _ => {
                let angles = (0..4 * style.quad_segs)
                    .map(|step| FRAC_PI_2 * step as f64 / style.quad_segs as f64);
                angles
                    .map(|angle| Coord {
                        x: angle.cos(),
                        y: -angle.sin(),
                    })
                    .collect()
            }
        };
        around_point.extend(around_point.first().copied());
        Self {
            style,
            around_point,
        }
    }

    pub fn write(&self, geometry: &Wkb<'_>, distance: f64, out: &mut Vec<u8>) -> Outcome<()> {
        if distance.is_nan() || distance.abs() > MAX_ORDINATE {
            return Err(format!("the distance is NaN or beyond {MAX_ORDINATE:e}").into());
        }
        if let Some(point) = wkb::point_xy(geometry.bytes())
            && distance > 0.0
            && !self.around_point.is_empty()
            && point.x.abs().max(point.y.abs()) <= MAX_ORDINATE
        {
            let mut writer = Writer::new(out, Dimensions::Xy);
            writer.polygon(1);
            writer.ring(
                self.around_point
                    .iter()
                    .map(|&offset| point + offset * distance),
            );
            return Ok(());
        }
        let mut parts = Parts::read(geometry)?;
        // An outline is right only for valid polygons.
        if !is_valid_area(geometry) {
            parts.polygons = dissolve(&parts.polygons)?;
        }
        let polygons = areas(parts, distance, self)?;
        Parts {
            polygons,
            ..Parts::default()
        }
        .write(Kind::Polygon, &[], out)
    }
}

fn areas(parts: Parts, distance: f64, buffer: &Buffer) -> Outcome<Vec<Polygon>> {
    let Style { cap, join, .. } = &buffer.style;
    let mut areas = parts.polygons;
    if distance != 0.0 && !areas.is_empty() {
        let style = OutlineStyle::new(distance)
            .line_join(join.clone())
            .math(MathMode::Float);
        areas = polygons(contours(&areas).outline_as::<i64>(&style));
    }
    if distance <= 0.0 {
        return Ok(areas);
    }
    let mut sources = usize::from(!areas.is_empty());
    if !parts.lines.is_empty() {
        let style = StrokeStyle::new(2.0 * distance)
            .line_join(join.clone())
            .start_cap(cap.clone())
            .end_cap(cap.clone())
            .math(MathMode::Float);
        let paths = parts
            .lines
            .iter()
            .map(|line| line.coords().map(|c| [c.x, c.y]));
        let paths: Vec<Contour> = paths.map(Iterator::collect).collect();
        areas.extend(polygons(paths.stroke_as::<i64>(style, false)));
        sources += 1;
    }
    for &point in parts
        .points
        .iter()
        .filter(|_| !buffer.around_point.is_empty())
    {
        let ring = buffer
            .around_point
            .iter()
            .rev()
            .map(|&offset| point + offset * distance);
        areas.push(Polygon::new(ring.collect(), Vec::new()));
        sources += 1;
    }
    match sources {
        0 | 1 => Ok(areas),
        _ => dissolve(&areas),
    }
}
