//! A geometry taken apart by dimension, as overlays need it.

use geo::{Geometry, LineString, MultiLineString, MultiPoint, MultiPolygon, Point, Polygon};
use quadlake_geometry::wkb::{self, Dimensions, Kind, Role, Wkb, Writer};
use quadlake_geometry::{Bbox, Coord, Shape};

use super::heights;
use super::measure::ring_area;
use super::overlay::{dissolve, rings_of};
use super::segments::Segments;
use super::validity::validate;
use crate::framework::Outcome;

/// How far rounding can move a computed point, relative to the largest ordinate.
const ROUNDING: f64 = 4.0 * f64::EPSILON;

/// Past this, a [`Shape`] is not exact.
pub(super) const MAX_ORDINATE: f64 = 1e75;

/// Shells run counter-clockwise and holes clockwise. No part is empty.
#[derive(Clone, Default)]
pub(crate) struct Parts {
    pub points: Vec<Coord>,
    pub lines: Vec<LineString>,
    pub polygons: Vec<Polygon>,
}

impl Parts {
    pub fn read(geometry: &Wkb<'_>) -> Outcome<Self> {
        let mut parts = Self::default();
        let (mut in_range, mut has_shell) = (true, false);
        geometry.for_each_sequence(|role, coords| {
            let mut vertices = Vec::new();
            coords.append_to(&mut vertices);
            in_range = (vertices.iter()).fold(in_range, |all, &vertex| all & is_in_range(vertex));
            vertices.dedup();
            match (role, vertices.len()) {
                (Role::Shell, 0) => has_shell = false,
                (_, 0) => {}
                (Role::Point | Role::Line, 1) => parts.points.push(vertices[0]),
                (Role::Point | Role::Line, _) => parts.lines.push(LineString(vertices)),
                (Role::Shell, _) => {
                    has_shell = true;
                    let shell = wound(vertices, 1.0);
                    parts.polygons.push(Polygon::new(shell, Vec::new()));
                }
                (Role::Hole, _) => {
                    if let Some(polygon) = parts.polygons.last_mut().filter(|_| has_shell) {
                        polygon.interiors_push(wound(vertices, -1.0));
                    }
                }
            }
        });
        match in_range {
            true => Ok(parts),
            false => Err(format!("a coordinate is NaN or beyond {MAX_ORDINATE:e}").into()),
        }
    }

    /// Like [`Self::read`], but the members of a collection may overlap.
    pub fn read_operand(geometry: &Wkb<'_>) -> Outcome<Self> {
        if geometry.kind() != Kind::GeometryCollection {
            return Self::read(geometry);
        }
        let mut parts = Self::default();
        parts.add_members(geometry, |_| {})?;
        Ok(parts)
    }

    /// Adds the members of a geometry, with each invalid polygon dissolved: it may wind backwards
    /// around some place, which would cancel out another polygon there. `on_invalid` sees it first.
    pub fn add_members(
        &mut self,
        geometry: &Wkb<'_>,
        mut on_invalid: impl FnMut(&Self),
    ) -> Outcome<()> {
        let (mut segments, mut pending) = (Segments::default(), vec![*geometry]);
        while let Some(member) = pending.pop() {
            if matches!(member.kind(), Kind::MultiPolygon | Kind::GeometryCollection) {
                let count = pending.len();
                pending.extend(member.parts());
                pending[count..].reverse();
                continue;
            }
            let mut own = Self::read(&member)?;
            if member.kind() == Kind::Polygon && validate(&member, &mut segments).is_err() {
                on_invalid(&own);
                own.polygons = dissolve(&own.polygons)?;
            }
            self.append(own);
        }
        Ok(())
    }

    /// Whether it has neither lines nor points.
    pub fn is_area(&self) -> bool {
        self.lines.is_empty() && self.points.is_empty()
    }

    pub fn rings(&self) -> impl Iterator<Item = &LineString> {
        self.polygons.iter().flat_map(rings_of)
    }

    pub fn append(&mut self, other: Self) {
        self.points.extend(other.points);
        self.lines.extend(other.lines);
        self.polygons.extend(other.polygons);
    }

    /// Its lines and rings.
    pub fn paths(&self) -> impl Iterator<Item = &LineString> {
        self.lines.iter().chain(self.rings())
    }

    /// Writes the simplest geometry that holds all parts, or an empty one of the kind given, with
    /// the heights of the geometries that the parts were made from.
    pub fn write(self, if_empty: Kind, sources: &[Wkb<'_>], out: &mut Vec<u8>) -> Outcome<()> {
        let start = out.len();
        match self.into_geometry() {
            Some(geometry) => wkb::from_geo(&geometry, out),
            None => Writer::new(out, Dimensions::Xy).empty(if_empty),
        }
        heights::restore(sources, out, start)
    }

    /// The simplest geometry that holds all parts; `None` if there are none.
    pub fn into_geometry(self) -> Option<Geometry> {
        let points = self.points.into_iter().map(Point);
        let counts = (self.polygons.len(), self.lines.len(), points.len());
        Some(match counts {
            (2.., 0, 0) => MultiPolygon(self.polygons).into(),
            (0, 2.., 0) => MultiLineString(self.lines).into(),
            (0, 0, 2..) => MultiPoint(points.collect()).into(),
            _ => {
                let mut all = (self.polygons.into_iter().map(Geometry::from))
                    .chain(self.lines.into_iter().map(Geometry::from))
                    .chain(points.map(Geometry::from));
                match counts.0 + counts.1 + counts.2 {
                    0 | 1 => all.next()?,
                    _ => Geometry::GeometryCollection(all.collect()),
                }
            }
        })
    }
}

#[inline]
pub(super) fn is_in_range(vertex: Coord) -> bool {
    (vertex.x.abs() <= MAX_ORDINATE) & (vertex.y.abs() <= MAX_ORDINATE)
}

/// A closed ring whose area has the given sign.
fn wound(vertices: Vec<Coord>, sign: f64) -> LineString {
    let mut ring = LineString(vertices);
    ring.close();
    if ring_area(ring.coords().copied()) * sign < 0.0 {
        ring.0.reverse();
    }
    ring
}

pub(super) fn shape_of(geometry: impl Into<Geometry>) -> Shape {
    let mut bytes = Vec::new();
    wkb::from_geo(&geometry.into(), &mut bytes);
    Shape::from_wkb(&bytes).expect("it was just written")
}

pub(super) fn area_of(polygons: &[Polygon]) -> Shape {
    shape_of(MultiPolygon(polygons.to_vec()))
}

/// How far rounding can move a point that is computed within a box.
pub(super) fn rounding_in(bbox: &Bbox) -> f64 {
    let ordinates = [bbox.xmin, bbox.ymin, bbox.xmax, bbox.ymax];
    ordinates.into_iter().map(f64::abs).fold(0.0, f64::max) * ROUNDING
}
