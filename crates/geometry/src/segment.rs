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

    /// Never less than the squared distance of the point from the segment's box, however it
    /// rounds, so that pruning by boxes cannot change a result.
    #[inline]
    pub fn distance_squared(&self, point: Coord) -> f64 {
        let dot = |a: Coord, b: Coord| a.x * b.x + a.y * b.y;
        let along = self.end - self.start;
        let (from_start, from_end) = (point - self.start, point - self.end);
        let to_ends = min(dot(from_start, from_start), dot(from_end, from_end));
        if !(dot(from_start, along) > 0.0 && dot(from_end, along) < 0.0) {
            return to_ends;
        }
        let to_box = self.bbox().distance_squared(&Bbox::point(point.x, point.y));
        if along.x == 0.0 || along.y == 0.0 {
            return to_box;
        }
        let cross = along.x * from_start.y - along.y * from_start.x;
        min(to_ends, max(to_box, cross * cross / dot(along, along)))
    }
}

/// The segments between consecutive vertices.
#[inline]
pub(crate) fn segments(coords: &[Coord]) -> impl Iterator<Item = Segment> {
    coords
        .array_windows()
        .map(|&[start, end]| Segment { start, end })
}
