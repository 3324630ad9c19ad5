//! Unions and differences. Areas come from the polygon overlay; lines are cut where they meet
//! anything, and they and points are kept where nothing covers them.

use geo::{Coord, Line, LineString, MultiLineString, MultiPoint, MultiPolygon};
use quadlake_geometry::wkb::{Dimensions, Kind, Wkb};
use quadlake_geometry::{Bbox, Shape};

use super::members::{dimension, plain_points, write_point, write_points};
use super::network::cut;
use super::overlay::{FIRST_ALONE, ONE_ALONE, dissolve, overlay};
use super::parts::{Parts, rounding_in, shape_of};
use crate::framework::Outcome;

pub(crate) fn union(geometries: &[Wkb<'_>], out: &mut Vec<u8>) -> Outcome<()> {
    if let [a, b] = geometries
        && let Some(points) = plain_points(a, b)
    {
        write_pair(points, Some(points[0]), out);
        return Ok(());
    }
    let mut filled = geometries.iter().filter(|geometry| !geometry.is_empty());
    if let (only, None) = (filled.next(), filled.next())
        && (geometries.len() > 1 || only.is_none())
    {
        out.extend(only.or(geometries.last()).map_or(&[][..], Wkb::bytes));
        return Ok(());
    }
    let mut all = Parts::default();
    for geometry in geometries {
        all.append(Parts::read(geometry)?);
    }
    all.polygons = dissolve(&all.polygons)?;
    without_covered(all)?.write(Kind::GeometryCollection, geometries, out)
}

pub(crate) fn difference(a: &Wkb<'_>, b: &Wkb<'_>, out: &mut Vec<u8>) -> Outcome<()> {
    if let Some([own, other]) = plain_points(a, b) {
        write_point((own != other).then_some(own), Dimensions::Xy, out);
        return Ok(());
    }
    if a.is_empty() || b.is_empty() {
        out.extend(a.bytes());
        return Ok(());
    }
    let (own, other) = (Parts::read(a)?, Parts::read(b)?);
    let mut rest = outside(&own, &other)?;
    if !own.polygons.is_empty() {
        rest.polygons = overlay(&own.polygons, &other.polygons, FIRST_ALONE)?;
    }
    without_covered(rest)?.write(Kind::ALL[dimension(a)], &[*a, *b], out)
}

pub(crate) fn symmetric_difference(a: &Wkb<'_>, b: &Wkb<'_>, out: &mut Vec<u8>) -> Outcome<()> {
    if let Some(points) = plain_points(a, b) {
        write_pair(points, None, out);
        return Ok(());
    }
    if a.is_empty() || b.is_empty() {
        out.extend(if b.is_empty() { a } else { b }.bytes());
        return Ok(());
    }
    let (first, second) = (Parts::read(a)?, Parts::read(b)?);
    let mut rest = outside(&first, &second)?;
    rest.append(outside(&second, &first)?);
    rest.polygons = overlay(&first.polygons, &second.polygons, ONE_ALONE)?;
    without_covered(rest)?.write(Kind::ALL[dimension(a).max(dimension(b))], &[*a, *b], out)
}

/// Writes two points in the order of [`without_covered`].
fn write_pair([a, b]: [Coord; 2], if_equal: Option<Coord>, out: &mut Vec<u8>) {
    match a.x_y() < b.x_y() {
        _ if a == b => write_point(if_equal, Dimensions::Xy, out),
        true => write_points(&[a.into(), b.into()], Dimensions::Xy, out),
        false => write_points(&[b.into(), a.into()], Dimensions::Xy, out),
    }
}

/// What some polygons and lines cover, to within rounding.
struct Cover {
    shapes: [Shape; 2],
    rounding: f64,
}

impl Cover {
    fn new(parts: &Parts, tested: &Parts) -> Outcome<Self> {
        let shapes = [
            shape_of(MultiPolygon(parts.polygons.clone()))?,
            shape_of(MultiLineString(parts.lines.clone()))?,
        ];
        let vertices = parts
            .paths()
            .chain(&tested.lines)
            .flat_map(LineString::coords);
        let rounding = rounding_in(&Bbox::of(vertices.copied()));
        Ok(Self { shapes, rounding })
    }

    fn has(&self, point: Coord) -> bool {
        let is_near =
            |shape: &Shape| !shape.is_empty() && shape.distance_to_point(point) <= self.rounding;
        self.shapes.iter().any(is_near)
    }

    fn misses(&self, piece: &Line) -> bool {
        !self.has((piece.start + piece.end) / 2.0)
    }
}

/// The lines and points of `own` that `other` does not cover.
fn outside(own: &Parts, other: &Parts) -> Outcome<Parts> {
    let mut rest = Parts::default();
    if own.lines.is_empty() && own.points.is_empty() {
        return Ok(rest);
    }
    let cover = Cover::new(other, own)?;
    rest.lines = cut(own.lines.iter(), other.paths(), |piece| cover.misses(piece))?;
    let points = shape_of(MultiPoint::from(other.points.clone()))?;
    let is_free = |point: &Coord| !cover.has(*point) && points.distance_to_point(*point) > 0.0;
    rest.points = own.points.iter().copied().filter(is_free).collect();
    Ok(rest)
}

/// Drops the lines that the polygons cover, and the points that either do or that repeat.
fn without_covered(mut parts: Parts) -> Outcome<Parts> {
    if parts.lines.is_empty() && parts.points.is_empty() {
        return Ok(parts);
    }
    let lines = Parts {
        lines: std::mem::take(&mut parts.lines),
        ..Parts::default()
    };
    let mut points = Parts {
        points: std::mem::take(&mut parts.points),
        ..Parts::default()
    };
    parts.lines = outside(&lines, &parts)?.lines;
    points
        .points
        .sort_by(|a, b| a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y)));
    points.points.dedup();
    parts.points = outside(&points, &parts)?.points;
    Ok(parts)
}
