//! Walks along segments, with the inside on the left, to find each polygon's shell and holes.
//!
//! At a vertex a walk takes the sharpest left turn, so it keeps to one connected piece of the
//! inside. Where it comes back to a vertex, it has closed a ring. That leaves rings which touch
//! others only at points and never themselves, as a valid polygon needs.

use super::Flaw;
use super::segment::{Segments, orientation, turn};
use crate::location::Location;

/// Closed.
type Ring = Vec<Location>;

/// One end of a segment: twice the segment's position, and one more for its eastern end.
type End = usize;

const NOT_ON_PATH: usize = usize::MAX;

/// Each polygon's rings, of which the shell is the first.
pub(super) fn trace(segments: &Segments) -> Result<Vec<Vec<Ring>>, Flaw> {
    let mut graph = Graph::new(segments)?;
    if let Some(place) = segments.conflict() {
        return Err(Flaw::Crossing(place));
    }
    let mut polygons: Vec<Vec<Ring>> = Vec::new();
    // Each walk starts with the lowest segment at its westernmost vertex. What lies below that has
    // been walked along before, and tells whether this walk is around a polygon or within one.
    for first in 0..segments.all.len() {
        if graph.sides[first].is_some() {
            continue;
        }
        let below = segments.below(first).and_then(|below| graph.sides[below]);
        let (start, polygon) = match below.filter(|side| side.is_above) {
            Some(side) => (2 * first + 1, side.polygon),
            None => {
                polygons.push(vec![Ring::new()]);
                (2 * first, polygons.len() - 1)
            }
        };
        graph.walk(start, polygon, |ring| match orientation(&ring).is_gt() {
            true => polygons[polygon][0] = ring,
            false => polygons[polygon].push(ring),
        });
    }
    Ok(polygons)
}

/// What a segment borders.
#[derive(Clone, Copy)]
struct Side {
    polygon: usize,
    is_above: bool,
}

struct Graph<'a> {
    segments: &'a Segments,
    /// For each end: its vertex, and the next end clockwise around that.
    links: Vec<(usize, End)>,
    /// For each segment that has been walked along.
    sides: Vec<Option<Side>>,
    /// For each vertex, its place in the path of the walk.
    places: Vec<usize>,
}

fn location(segments: &Segments, end: End) -> Location {
    let segment = &segments.all[end / 2];
    [segment.from, segment.to][end % 2]
}

impl<'a> Graph<'a> {
    fn new(segments: &'a Segments) -> Result<Self, Flaw> {
        let mut ends: Vec<_> = (0..2 * segments.all.len())
            .map(|end| (location(segments, end), end))
            .collect();
        // Counterclockwise around each vertex: first the segments that start there.
        ends.sort_unstable_by(|&(vertex, a), &(other, b)| {
            let by_angle = || {
                0.cmp(&turn(
                    vertex,
                    location(segments, a ^ 1),
                    location(segments, b ^ 1),
                ))
            };
            (vertex, a % 2).cmp(&(other, b % 2)).then_with(by_angle)
        });
        let (mut links, mut vertices) = (vec![(0, 0); ends.len()], 0);
        for around in ends.chunk_by(|a, b| a.0 == b.0) {
            if around.len() % 2 == 1 {
                return Err(Flaw::Open(around[0].0));
            }
            let mut previous = around[around.len() - 1].1;
            for &(_, end) in around {
                links[end] = (vertices, std::mem::replace(&mut previous, end));
            }
            vertices += 1;
        }
        let (sides, places) = (vec![None; segments.all.len()], vec![NOT_ON_PATH; vertices]);
        Ok(Self {
            segments,
            links,
            sides,
            places,
        })
    }

    fn walk(&mut self, start: End, polygon: usize, mut found: impl FnMut(Ring)) {
        let (mut path, mut leaving) = (Vec::new(), start);
        loop {
            self.sides[leaving / 2] = Some(Side {
                polygon,
                is_above: leaving % 2 == 0,
            });
            self.places[self.links[leaving].0] = path.len();
            path.push(leaving);
            let (vertex, next) = self.links[leaving ^ 1];
            if self.places[vertex] != NOT_ON_PATH {
                let mut ring = Ring::with_capacity(path.len() - self.places[vertex] + 1);
                for end in path.drain(self.places[vertex]..) {
                    self.places[self.links[end].0] = NOT_ON_PATH;
                    ring.push(location(self.segments, end));
                }
                ring.push(ring[0]);
                found(ring);
            }
            if next == start {
                return;
            }
            leaving = next;
        }
    }
}
