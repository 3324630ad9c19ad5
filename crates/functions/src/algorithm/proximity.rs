//! Where two geometries are nearest and farthest, and how alike they are.

use geo::line_intersection::{LineIntersection, line_intersection};
use quadlake_geometry::wkb::{self, Wkb};
use quadlake_geometry::{Bbox, Coord, Location, Predicate, Shape, unindexed};

use super::hull::Hull;
use super::measure::{dot, project, segment_length, squared_to_segment};
use super::members::plain_points;
use super::paths::between;
use super::segments::Segments;
use crate::framework::Outcome;

/// A method that compares every two vertices refuses more pairs than this.
const MAX_PAIRS: usize = 2_000_000_000;

/// Keeps its buffers from one pair to the next.
#[derive(Default)]
pub(crate) struct Proximity {
    segments: [Segments; 2],
    shapes: [Shape; 2],
}

impl Proximity {
    /// A point of each that are nearest to one another; `None` if either is empty.
    pub fn nearest(&mut self, a: &Wkb<'_>, b: &Wkb<'_>) -> Outcome<Option<[Coord; 2]>> {
        if let Some(points) = plain_points(a, b) {
            return Ok(Some(points));
        }
        if let Some([foot, point]) = nearest_to_point(a, b) {
            return Ok(Some([foot, point]));
        }
        if let Some([foot, point]) = nearest_to_point(b, a) {
            return Ok(Some([point, foot]));
        }
        self.read(a, b);
        self.shapes[0].read_wkb(a.bytes())?;
        self.shapes[1].read_wkb(b.bytes())?;
        if Predicate::Intersects.test(&self.shapes[0], &self.shapes[1]) {
            return Ok(self.shared_point().map(|point| [point; 2]));
        }
        let (mut least, mut found) = (f64::INFINITY, None);
        for side in 0..2 {
            let other = &self.segments[1 - side];
            for &vertex in &self.segments[side].vertices {
                if let Some(foot) = other.nearest(vertex, least) {
                    let mut ends = [vertex, other.place(foot)];
                    ends.rotate_left(side);
                    (least, found) = (foot.squared, Some(ends));
                }
            }
        }
        Ok(found)
    }

    fn shared_point(&self) -> Option<Coord> {
        let start_within = |side: usize| {
            let own = &self.segments[side];
            let mut starts = (0..own.paths.len()).map(|path| own.path(path)[0]);
            starts.find(|&start| self.shapes[1 - side].locate(start) != Location::Exterior)
        };
        let [a, b] = &self.segments;
        let crossing = || {
            let mut edges = (0..a.paths.len()).flat_map(|path| a.path(path).array_windows());
            edges.find_map(|[start, end]| {
                let (edge, mut found) = (geo::Line::new(*start, *end), None);
                b.meeting(&Bbox::of([edge.start, edge.end]), |segment| {
                    found = found.or_else(|| line_intersection(edge, b.line(segment)));
                });
                found.map(|found| match found {
                    LineIntersection::SinglePoint { intersection, .. } => intersection,
                    LineIntersection::Collinear { intersection } => intersection.start,
                })
            })
        };
        start_within(0)
            .or_else(|| start_within(1))
            .or_else(crossing)
    }

    /// The farthest that a vertex of either is from the points, lines and rings of the other.
    pub fn hausdorff(&mut self, a: &Wkb<'_>, b: &Wkb<'_>) -> Option<f64> {
        if let Some([a, b]) = plain_points(a, b) {
            return Some(segment_length(a, b));
        }
        self.read(a, b);
        let mut most: Option<f64> = None;
        for side in 0..2 {
            // A vertex is no farther from the other than from where the last one was nearest to it.
            let mut last: Option<Coord> = None;
            for &vertex in &self.segments[side].vertices {
                if last
                    .zip(most)
                    .is_some_and(|(last, most)| squared(vertex, last) <= most)
                {
                    continue;
                }
                let other = &self.segments[1 - side];
                let foot = other.nearest(vertex, f64::INFINITY)?;
                (last, most) = (
                    Some(other.place(foot)),
                    Some(foot.squared.max(most.unwrap_or(0.0))),
                );
            }
        }
        most.map(f64::sqrt)
    }

    fn read(&mut self, a: &Wkb<'_>, b: &Wkb<'_>) {
        self.segments[0].read(a);
        self.segments[1].read(b);
    }
}

/// The nearest point of some polygons to a point, and that point, if one pass is sure of it.
fn nearest_to_point(polygons: &Wkb<'_>, point: &Wkb<'_>) -> Option<[Coord; 2]> {
    let point = wkb::point_xy(point.bytes())?;
    if unindexed::encloses(polygons, point)? {
        return Some([point; 2]);
    }
    let (mut least, mut found) = (f64::INFINITY, None);
    polygons.for_each_sequence(|_, ring| {
        let mut start = ring.iter().next().unwrap_or_default();
        for end in ring.iter() {
            let squared = squared_to_segment(point, start, end);
            if squared < least {
                (least, found) = (squared, Some((start, end)));
            }
            start = end;
        }
    });
    let (start, end) = found?;
    let (fraction, _) = project(point, start, end);
    Some([between(start.into(), end.into(), fraction).xy(), point])
}

fn squared(a: Coord, b: Coord) -> f64 {
    dot(a - b, a - b)
}

fn check_pairs(a: &[Coord], b: &[Coord]) -> Outcome<()> {
    match a.len().saturating_mul(b.len()) <= MAX_PAIRS {
        true => Ok(()),
        false => Err(format!(
            "it would compare more than {MAX_PAIRS} pairs of vertices; simplify first"
        )
        .into()),
    }
}

/// A vertex of each that are farthest from one another.
pub(crate) fn farthest(
    a: &Wkb<'_>,
    b: &Wkb<'_>,
    hulls: &mut [Hull<Coord>; 2],
) -> Outcome<Option<[Coord; 2]>> {
    if let Some(point) = wkb::point_xy(b.bytes()) {
        return Ok(farthest_from(point, a).map(|vertex| [vertex, point]));
    }
    if let Some(point) = wkb::point_xy(a.bytes()) {
        return Ok(farthest_from(point, b).map(|vertex| [point, vertex]));
    }
    let [first, second] = hulls;
    let (a, b) = (first.of(a.bytes())?, second.of(b.bytes())?);
    check_pairs(a, b)?;
    let pairs = a
        .iter()
        .flat_map(|&a| b.iter().map(move |&b| (squared(a, b), [a, b])));
    Ok(pairs
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, pair)| pair))
}

#[inline]
fn farthest_from(point: Coord, geometry: &Wkb<'_>) -> Option<Coord> {
    let mut farthest = (-1.0, Coord::zero());
    geometry.for_each_sequence(|_, path| {
        let next = |best: (f64, Coord), vertex| match squared(vertex, point) {
            squared if squared > best.0 => (squared, vertex),
            _ => best,
        };
        farthest = path.iter().fold(farthest, next);
    });
    (farthest.0 >= 0.0).then_some(farthest.1)
}

/// The discrete Fréchet distance between the vertices of two geometries, in order.
pub(crate) fn frechet(a: &Wkb<'_>, b: &Wkb<'_>) -> Outcome<Option<f64>> {
    let [a, b] = [a, b].map(|geometry| {
        let mut vertices = Vec::new();
        geometry.for_each_sequence(|_, path| path.append_to(&mut vertices));
        vertices
    });
    check_pairs(&a, &b)?;
    let mut leashes = vec![f64::INFINITY; b.len()];
    for (index, &a) in a.iter().enumerate() {
        let mut diagonal = if index == 0 { 0.0 } else { f64::INFINITY };
        let mut left = f64::INFINITY;
        for (leash, &b) in leashes.iter_mut().zip(&b) {
            left = squared(a, b).max(left.min(diagonal).min(*leash));
            diagonal = std::mem::replace(leash, left);
        }
    }
    Ok(leashes
        .last()
        .filter(|_| !a.is_empty())
        .map(|leash| leash.sqrt()))
}
