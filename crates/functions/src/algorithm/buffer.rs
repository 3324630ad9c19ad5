//! The area within a distance of a geometry.

use std::f64::consts::FRAC_PI_2;

use geo::{Coord, LineString, Polygon};
use quadlake_geometry::wkb::{self, Dimensions, Kind, Wkb, Writer};

use super::offset::{Join, Offset};
use super::overlay::{Linework, POSITIVE, dissolve, fill, rings_of};
use super::parts::{MAX_ORDINATE, Parts, is_in_range};
use super::validity::is_valid_area;
use crate::framework::Outcome;

const MAX_QUAD_SEGS: i64 = 1000;
const MAX_MITRE_LIMIT: f64 = 1e6;

/// How the edge of a buffer goes around ends and corners.
pub(crate) struct Style {
    quad_segs: i64,
    cap: Join,
    join: Join,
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
        let cap = match cap {
            "round" => Join::Round,
            "flat" | "butt" => Join::Bevel,
            "square" => Join::Mitre(1.0),
            _ => return Err(format!("endcap is round, flat or square, not `{cap}`").into()),
        };
        let join = match join {
            "round" => Join::Round,
            "mitre" | "miter" if mitre_limit >= 1.0 => {
                Join::Mitre(mitre_limit.min(MAX_MITRE_LIMIT))
            }
            "mitre" | "miter" => Join::Mitre(1.0),
            "bevel" => Join::Bevel,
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
    /// Of a point's ordinates: at a smaller distance, rounding could tangle the ring around it.
    least_share: f64,
}

impl Buffer {
    pub fn new(style: Style) -> Self {
        let mut around_point: Vec<Coord> = match style.cap {
            Join::Bevel => Vec::new(),
            Join::Mitre(_) => [(1.0, 1.0), (1.0, -1.0), (-1.0, -1.0), (-1.0, 1.0)]
                .map(Coord::from)
                .into(),
            Join::Round => {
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
            least_share: 4.0 * f64::EPSILON * (style.quad_segs as f64).powi(2),
            style,
            around_point,
        }
    }

    pub fn write(&self, geometry: &Wkb<'_>, distance: f64, out: &mut Vec<u8>) -> Outcome<()> {
        if distance.is_nan() || distance.abs() > MAX_ORDINATE {
            return Err(format!("the distance is NaN or beyond {MAX_ORDINATE:e}").into());
        }
        if let Some(point) = wkb::point_xy(geometry.bytes())
            && distance > self.least_share * point.x.abs().max(point.y.abs())
            && !self.around_point.is_empty()
            && is_in_range(point)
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
        let parts = match is_valid_area(geometry) {
            true => Parts::read(geometry)?,
            false => untangled(geometry, distance > 0.0)?,
        };
        let polygons = areas(parts, distance, self)?;
        Parts {
            polygons,
            ..Parts::default()
        }
        .write(Kind::Polygon, &[], out)
    }
}

/// An outline is right only for valid polygons. `with_rings` adds the rings of the invalid ones as
/// lines, since spikes and flat rings bound no area.
fn untangled(geometry: &Wkb<'_>, with_rings: bool) -> Outcome<Parts> {
    let (mut parts, mut rings) = (Parts::default(), Vec::new());
    parts.add_members(geometry, |invalid| {
        rings.extend(invalid.rings().filter(|_| with_rings).cloned());
    })?;
    parts.polygons = dissolve(&parts.polygons)?;
    for ring in rings {
        match ring.0[..] {
            [point] => parts.points.push(point),
            _ => parts.lines.push(ring),
        }
    }
    Ok(parts)
}

fn areas(parts: Parts, distance: f64, buffer: &Buffer) -> Outcome<Vec<Polygon>> {
    if distance == 0.0 {
        return Ok(parts.polygons);
    }
    let Style {
        quad_segs,
        cap,
        join,
    } = buffer.style;
    let offset = Offset {
        distance,
        step: FRAC_PI_2 / quad_segs as f64,
        join,
        cap,
        made: 0.into(),
    };
    offset.count(parts.points.len() * buffer.around_point.len())?;
    let curves_of = |polygon| rings_of(polygon).map(|ring| offset.of_ring(ring.coords().copied()));
    if distance < 0.0 {
        return within(parts.polygons.iter().flat_map(curves_of));
    }
    // Each part has its own buffer first, as one overlay of many that overlap is slow.
    let mut areas = Vec::new();
    for polygon in &parts.polygons {
        areas.extend(within(curves_of(polygon))?);
    }
    for LineString(line) in &parts.lines {
        let path = line.iter().copied();
        areas.extend(within(match line[0] == line[line.len() - 1] {
            true => vec![offset.of_ring(path.clone()), offset.of_ring(path.rev())],
            false => vec![offset.of_line(line)],
        })?);
    }
    for &point in &parts.points {
        let around = buffer.around_point.iter().rev();
        let ring = around.map(|&offset| point + offset * distance);
        areas.push(Polygon::new(ring.collect(), Vec::new()));
    }
    match (parts.polygons.len() + parts.lines.len(), parts.points.len()) {
        (1, 0) => Ok(areas),
        _ => dissolve(&areas),
    }
}

fn within(curves: impl IntoIterator<Item = Outcome<Vec<Coord>>>) -> Outcome<Vec<Polygon>> {
    let curves = curves.into_iter().collect::<Outcome<Vec<_>>>()?;
    let mut linework = Linework::with_capacity(curves.iter().map(Vec::len).sum());
    curves.iter().for_each(|curve| linework.add(curve, [1, 0]));
    fill(linework, POSITIVE)
}
