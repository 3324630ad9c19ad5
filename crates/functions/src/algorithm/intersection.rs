//! The points that two geometries share.
//!
//! Polygons alone need only the overlay. Otherwise, lines and points come from cutting each
//! geometry's edges at the other's, and keeping what no area already covers.

use std::collections::HashSet;

use geo::{Coord, Line, LineString, MultiLineString, MultiPolygon};
use quadlake_geometry::wkb::{Dimensions, Kind, Wkb};
use quadlake_geometry::{Bbox, Location, Shape};

use super::cutting::{Edges, Piece, edges_in};
use super::members::{plain_points, write_point};
use super::network::noded;
use super::overlay::{BOTH, bits, overlay, shared_by};
use super::parts::{Parts, rounding_in, shape_of};
use crate::framework::Outcome;

pub(crate) fn intersection(a: &Wkb<'_>, b: &Wkb<'_>, out: &mut Vec<u8>) -> Outcome<()> {
    if let Some([first, second]) = plain_points(a, b) {
        write_point((first == second).then_some(first), Dimensions::Xy, out);
        return Ok(());
    }
    if let Some(empty) = [b, a].into_iter().find(|geometry| geometry.is_empty()) {
        out.extend(empty.bytes());
        return Ok(());
    }
    let sources = [*a, *b];
    let (a, b) = (Operand::read(a)?, Operand::read(b)?);
    shared_parts(&a, &b)?.write(a.top_kind().min(b.top_kind()), &sources, out)
}

struct Operand<'a> {
    wkb: &'a [u8],
    parts: Parts,
    bbox: Bbox,
}

impl<'a> Operand<'a> {
    fn read(geometry: &Wkb<'a>) -> Outcome<Self> {
        Ok(Self {
            wkb: geometry.bytes(),
            parts: Parts::read(geometry)?,
            bbox: geometry.bbox(),
        })
    }

    /// The kind of its parts with the most dimensions.
    fn top_kind(&self) -> Kind {
        match (self.parts.polygons.len(), self.parts.lines.len()) {
            (1.., _) => Kind::Polygon,
            (0, 1..) => Kind::LineString,
            (0, 0) => Kind::Point,
        }
    }
}

fn shared_parts(a: &Operand<'_>, b: &Operand<'_>) -> Outcome<Parts> {
    if !a.bbox.intersects(&b.bbox) {
        return Ok(Parts::default());
    }
    let is_area = |parts: &Parts| parts.lines.is_empty() && parts.points.is_empty();
    if is_area(&a.parts) && is_area(&b.parts) {
        return shared_by(&a.parts.polygons, &b.parts.polygons);
    }
    let rounding = rounding_in(&a.bbox.union(&b.bbox));
    let covers = |shape: &Shape, point| shape.distance_to_point(point) <= rounding;

    let mut shared = Parts::default();
    if !a.parts.polygons.is_empty() && !b.parts.polygons.is_empty() {
        shared.polygons = overlay(&a.parts.polygons, &b.parts.polygons, BOTH)?;
    }
    let areas = shape_of(MultiPolygon(shared.polygons.clone()))?;
    let (pieces, mut points) = shared_pieces_and_points(a, b)?;

    // In a collection, one part's area can cover just a stretch of another part's edge.
    let outlines = Edges::new(
        &shared,
        &Bbox::of(pieces.iter().flat_map(|p| [p.start, p.end])),
    );
    let (mut seen, mut uncovered) = (HashSet::new(), Vec::new());
    for piece in pieces {
        outlines.cut(piece, &mut Vec::new(), |Piece { line, .. }| {
            let (start, end) = (bits(line.start), bits(line.end));
            if seen.insert((start.min(end), start.max(end))) && !covers(&areas, midpoint(&line)) {
                uncovered.push(line);
            }
        });
    }
    // Each side cuts a shared stretch at the other's edges only, so their pieces can overlap.
    shared.lines = noded(chain(uncovered).iter())?;

    let paths = shape_of(MultiLineString(shared.lines.clone()))?;
    points.retain(|&point| !covers(&areas, point) && !covers(&paths, point));
    points.sort_by(|a, b| a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y)));
    points.dedup();
    Ok(Parts { points, ..shared })
}

/// The stretches of edges, and the points, that lie in both; some more than once.
fn shared_pieces_and_points(a: &Operand<'_>, b: &Operand<'_>) -> Outcome<(Vec<Line>, Vec<Coord>)> {
    let window = a.bbox.intersection(&b.bbox);
    let (mut pieces, mut points) = (Vec::new(), Vec::new());
    // Where edges meet, the first round sees it from both sides.
    for (own, other, with_rings) in [(&a.parts, b, true), (&b.parts, a, false)] {
        if !own.points.is_empty() {
            let shape = Shape::from_wkb(other.wkb)?;
            let is_inside = |point: &&Coord| shape.locate(**point) != Location::Exterior;
            points.extend(own.points.iter().filter(is_inside));
        }
        if own.lines.is_empty() && !with_rings {
            continue;
        }
        let edges = Edges::new(&other.parts, &window);
        if !own.lines.is_empty() {
            let area = shape_of(MultiPolygon(other.parts.polygons.clone()))?;
            for edge in edges_in(own.lines.iter(), &window) {
                edges.cut(edge, &mut points, |piece| {
                    if piece.is_shared || area.locate(midpoint(&piece.line)) != Location::Exterior {
                        pieces.push(piece.line);
                    }
                });
            }
        }
        // Against a line, a ring is met from the line's side.
        if with_rings && !other.parts.polygons.is_empty() {
            for edge in edges_in(own.rings(), &window) {
                edges.cut(edge, &mut points, |piece| {
                    pieces.extend(piece.is_shared.then_some(piece.line));
                });
            }
        }
    }
    Ok((pieces, points))
}

/// Joins each piece to the one before it, where that ends at its start.
fn chain(pieces: Vec<Line>) -> Vec<LineString> {
    let mut lines: Vec<LineString> = Vec::new();
    for piece in pieces {
        match lines.last_mut() {
            Some(line) if line.0.last() == Some(&piece.start) => line.0.push(piece.end),
            _ => lines.push(piece.into()),
        }
    }
    lines
}

fn midpoint(piece: &Line) -> Coord {
    (piece.start + piece.end) / 2.0
}
