//! Where two geometries are nearest and farthest, and how alike they are.

use geo::line_intersection::{LineIntersection, line_intersection};
use quadlake_geometry::wkb::{Position, Wkb};
use quadlake_geometry::{Bbox, Coord, Location, Predicate, Shape};

use super::hull::Hull;
use super::measure::dot;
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
        self.read(a, b);
        self.shapes[0].read_wkb(a.bytes())?;
        self.shapes[1].read_wkb(b.bytes())?;
        if Predicate::Intersects.test(&self.shapes[0], &self.shapes[1]) {
            return Ok(self.shared_point().map(|point| [point; 2]));
        }
        let (mut least, mut found) = (f64::INFINITY, None);
        for side in 0..2 {
            for vertex in self.segments[side].vertices.iter().map(Position::xy) {
                if let Some((other, squared)) = self.segments[1 - side].nearest(vertex, least) {
                    least = squared;
                    found = Some(if side == 0 {
                        [vertex, other.xy()]
                    } else {
                        [other.xy(), vertex]
                    });
                }
            }
        }
        Ok(found)
    }

    fn shared_point(&self) -> Option<Coord> {
        let start_within = |side: usize| {
            let own = &self.segments[side];
            let mut starts = (0..own.paths.len()).map(|path| own.path(path)[0].xy());
            starts.find(|&start| self.shapes[1 - side].locate(start) != Location::Exterior)
        };
        let [a, b] = &self.segments;
        let crossing = || {
            let mut edges = (0..a.paths.len()).flat_map(|path| a.path(path).array_windows());
            edges.find_map(|[start, end]| {
                let (edge, mut found) = (geo::Line::new(start.xy(), end.xy()), None);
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
        self.read(a, b);
        let mut most: Option<f64> = None;
        for side in 0..2 {
            // A vertex is no farther from the other than from where the last one was nearest to it.
            let mut last: Option<Coord> = None;
            for vertex in self.segments[side].vertices.iter().map(Position::xy) {
                if last
                    .zip(most)
                    .is_some_and(|(last, most)| squared(vertex, last) <= most)
                {
                    continue;
                }
                let (nearest, distance) = self.segments[1 - side].nearest(vertex, f64::INFINITY)?;
                (last, most) = (Some(nearest.xy()), Some(distance.max(most.unwrap_or(0.0))));
            }
        }
        most.map(f64::sqrt)
    }

    fn read(&mut self, a: &Wkb<'_>, b: &Wkb<'_>) {
        self.segments[0].read(a);
        self.segments[1].read(b);
    }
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
