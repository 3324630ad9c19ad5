//! Tests and distances on single segments. A segment may have no length.

use std::cmp::Ordering;

use crate::bbox::{max, min};
use crate::exact::side;
use crate::{Bbox, Coord};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Segment {
    pub start: Coord,
    pub end: Coord,
}

impl Segment {
    #[inline]
    pub fn ends(&self) -> [Coord; 2] {
        [self.start, self.end]
    }

    #[inline]
    pub fn bbox(&self) -> Bbox {
        let Self { start, end } = self;
        Bbox::new(
            min(start.x, end.x),
            min(start.y, end.y),
            max(start.x, end.x),
            max(start.y, end.y),
        )
    }

    #[inline]
    pub fn side(&self, point: Coord) -> Ordering {
        side(self.start, self.end, point)
    }

    /// Whether the point lies on the segment and is neither of its ends.
    #[inline]
    pub fn passes_through(&self, point: Coord) -> bool {
        point != self.start
            && point != self.end
            && self.bbox().contains_point(point)
            && self.side(point).is_eq()
    }

    /// Whether two segments whose boxes meet share a point.
    #[inline]
    pub fn meets(&self, other: &Self) -> bool {
        self.reach(other) <= 0 && other.reach(self) <= 0
    }

    /// Whether the segments share exactly one point, which is an end of neither.
    #[inline]
    pub fn crosses(&self, other: &Self) -> bool {
        self.reach(other) < 0 && other.reach(self) < 0
    }

    /// Negative if `other` has an end on each side of this line, zero if it has one on the line.
    #[inline]
    fn reach(&self, other: &Self) -> i8 {
        self.side(other.start) as i8 * self.side(other.end) as i8
    }

    /// The squared distance of a point that is nearest to neither end.
    #[inline]
    fn perpendicular_squared(&self, point: Coord) -> f64 {
        let to_box = self.bbox().distance_squared(&Bbox::point(point.x, point.y));
        let (along, offset) = (self.end - self.start, point - self.start);
        if along.x == 0.0 || along.y == 0.0 {
            return to_box;
        }
        let cross = along.x * offset.y - along.y * offset.x;
        max(to_box, cross * cross / dot(along, along))
    }
}

/// The squared distance from a point to the segments between some vertices. However it rounds, it
/// is never less than that to their box, so pruning by boxes cannot change a result.
#[inline]
pub(crate) fn distance_squared(coords: &[Coord], point: Coord) -> f64 {
    let mut approach = Approach::new(point, coords[0]);
    for &vertex in &coords[1..] {
        approach.go_to(vertex);
    }
    approach.least
}

/// How near a path has come to a point, as it goes from vertex to vertex.
pub(crate) struct Approach {
    point: Coord,
    last: Coord,
    last_squared: f64,
    /// The least squared distance.
    pub least: f64,
    /// The sum of the vertices' squared distances, which is NaN if one is.
    pub total: f64,
}

impl Approach {
    #[inline]
    pub fn new(point: Coord, start: Coord) -> Self {
        let squared = dot(start - point, start - point);
        Self {
            point,
            last: start,
            last_squared: squared,
            least: squared,
            total: squared,
        }
    }

    #[inline(always)]
    pub fn go_to(&mut self, end: Coord) {
        let (start, point) = (self.last, self.point);
        let squared = dot(end - point, end - point);
        self.least = min(self.least, squared);
        let is_far = squared > 5.0 * max(self.least, dot(end - start, end - start));
        // The angles at both ends are acute.
        if !is_far && dot(start - point, end - point) < min(self.last_squared, squared) {
            self.least = min(
                self.least,
                Segment { start, end }.perpendicular_squared(point),
            );
        }
        (self.last, self.last_squared) = (end, squared);
        self.total += squared;
    }
}

#[inline]
fn dot(a: Coord, b: Coord) -> f64 {
    a.x * b.x + a.y * b.y
}

/// The segments between consecutive vertices.
#[inline]
pub(crate) fn segments(coords: &[Coord]) -> impl Iterator<Item = Segment> {
    coords
        .array_windows()
        .map(|&[start, end]| Segment { start, end })
}
