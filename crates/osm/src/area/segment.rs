//! Segments between locations, with exact tests in integers.

use std::cmp::Ordering;

use quadlake_geometry::{Bbox, RTree};

use super::FEW_SEGMENTS;
use crate::location::Location;

/// `from` precedes `to`. So a segment runs east, or else north, and its left is its upper side.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Segment {
    pub from: Location,
    pub to: Location,
}

/// Twice the area of a triangle, positive if it turns left. On the globe this cannot overflow.
#[inline]
pub(super) fn turn(a: Location, b: Location, c: Location) -> i64 {
    let offset = |to: Location| {
        (
            i64::from(to.x) - i64::from(a.x),
            i64::from(to.y) - i64::from(a.y),
        )
    };
    let (b, c) = (offset(b), offset(c));
    b.0 * c.1 - b.1 * c.0
}

/// The most by which rounding to degrees can change a [`turn`] from a segment.
#[inline]
fn slack(a: Location, b: Location) -> u64 {
    (u64::from(a.x.abs_diff(b.x)) + u64::from(a.y.abs_diff(b.y))) >> 20
}

/// Whether the segments on both sides of `b` surely meet only there.
#[inline]
pub(super) fn is_clear_corner(a: Location, b: Location, c: Location) -> bool {
    turn(a, b, c).unsigned_abs() > slack(a, b) + slack(b, c)
}

/// `Greater` for a closed ring that runs counterclockwise.
pub(super) fn orientation(ring: &[Location]) -> Ordering {
    let triangles = ring
        .array_windows()
        .map(|&[a, b]| i128::from(turn(ring[0], a, b)));
    triangles.sum::<i128>().cmp(&0)
}

impl Segment {
    #[inline]
    pub fn new(a: Location, b: Location) -> Self {
        Self {
            from: a.min(b),
            to: a.max(b),
        }
    }

    #[inline]
    fn y_range(&self) -> (i32, i32) {
        (self.from.y.min(self.to.y), self.from.y.max(self.to.y))
    }

    fn bbox(&self) -> Bbox {
        let (south, north) = self.y_range();
        Bbox::new(
            self.from.x.into(),
            south.into(),
            self.to.x.into(),
            north.into(),
        )
    }

    /// 1 if the point is above the line, and -1 if below. It is on the line if rounding to degrees
    /// could move it across, which takes a segment of over ten kilometres.
    #[inline]
    fn side(&self, point: Location) -> i64 {
        let turn = turn(self.from, self.to, point);
        if turn.unsigned_abs() > slack(self.from, self.to) {
            turn.signum()
        } else {
            0
        }
    }

    /// Where two segments meet, unless that is only at ends of both.
    #[inline]
    pub fn conflict(&self, other: &Self) -> Option<Location> {
        let (own, others) = (self.y_range(), other.y_range());
        if (self.to <= other.from)
            | (other.to <= self.from)
            | (own.1 < others.0)
            | (others.1 < own.0)
        {
            return None;
        }
        let mut crosses = true;
        for (line, ends) in [
            (self, [other.from, other.to]),
            (other, [self.from, self.to]),
        ] {
            let sides = ends.map(|end| line.side(end));
            for (end, side) in ends.into_iter().zip(sides) {
                if side == 0 && line.from < end && end < line.to {
                    return Some(end);
                }
            }
            crosses &= sides[0] * sides[1] < 0;
        }
        crosses.then(|| self.crossing(other))
    }

    #[cold]
    fn crossing(&self, other: &Self) -> Location {
        let [before, after] =
            [self.from, self.to].map(|end| turn(other.from, other.to, end) as f64);
        let (from, to) = (self.from.degrees(), self.to.degrees());
        Location::from_degrees(from + (to - from) * (before / (before - after)))
    }

    /// Orders segments by their starts, and those with one start from the lowest to the highest.
    fn order(&self, other: &Self) -> Ordering {
        (self.from.cmp(&other.from))
            .then_with(|| 0.cmp(&turn(self.from, self.to, other.to)))
            .then_with(|| self.to.cmp(&other.to))
    }
}

/// The segments that some ways have an odd number of times, in [order](Segment::order).
pub(super) struct Segments {
    pub all: Vec<Segment>,
    /// Absent for a few.
    index: Option<RTree>,
}

impl Segments {
    pub fn new(ways: &[&[Location]]) -> Self {
        let pairs = ways.iter().flat_map(|way| way.array_windows());
        let mut found: Vec<_> = pairs
            .filter(|[a, b]| a != b)
            .map(|&[a, b]| Segment::new(a, b))
            .collect();
        found.sort_unstable_by(Segment::order);
        let copies = found.chunk_by(|a, b| a == b);
        let all: Vec<_> = copies
            .filter(|copies| copies.len() % 2 == 1)
            .map(|copies| copies[0])
            .collect();
        let index = (all.len() > 4 * FEW_SEGMENTS)
            .then(|| RTree::new(&Vec::from_iter(all.iter().map(Segment::bbox))));
        Self { all, index }
    }

    /// Where two of them meet, unless that is only at ends of both.
    pub fn conflict(&self) -> Option<Location> {
        self.all.iter().enumerate().find_map(|(position, segment)| {
            let Some(index) = &self.index else {
                let mut later = self.all[position + 1..]
                    .iter()
                    .take_while(|other| other.from < segment.to);
                return later.find_map(|other| segment.conflict(other));
            };
            let mut conflict = None;
            index.search(&segment.bbox(), |other| {
                if other as usize > position {
                    conflict = conflict.or_else(|| segment.conflict(&self.all[other as usize]));
                }
            });
            conflict
        })
    }

    /// The segment just below the start of another, if none are in conflict. It comes earlier.
    pub fn below(&self, position: usize) -> Option<usize> {
        let (all, point) = (&self.all, self.all[position].from);
        if all[position.checked_sub(1)?].from == point {
            return Some(position - 1);
        }
        let mut highest: Option<usize> = None;
        let mut consider = |candidate: usize| {
            let own = &all[candidate];
            if own.from < point && point < own.to && turn(own.from, own.to, point) > 0 {
                let [earlier, later] = highest.map_or([candidate; 2], |best| {
                    [best.min(candidate), best.max(candidate)]
                });
                let (first, second) = (&all[earlier], &all[later]);
                let is_later_above = turn(first.from, first.to, second.from) >= 0;
                highest = Some(if is_later_above { later } else { earlier });
            }
        };
        match &self.index {
            None => (0..position).for_each(consider),
            Some(index) => {
                let ray = Bbox::new(point.x.into(), f64::MIN, point.x.into(), point.y.into());
                index.search(&ray, |candidate| consider(candidate as usize));
            }
        }
        highest
    }
}
