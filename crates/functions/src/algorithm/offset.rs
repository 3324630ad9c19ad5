//! Closed curves at a distance beside rings and lines.
//!
//! A curve winds around a point as often as its ring does, plus once for each strip beside a
//! segment and each wedge at a corner that covers the point; for a negative distance, minus once.

use std::cell::Cell;
use std::cmp::Ordering;

use quadlake_geometry::{Coord, side};

use super::measure::{cross, dot, segment_length};
use super::memory::check_memory;
use crate::framework::Outcome;

/// At a smaller turn, in radians, any join is as good as one point.
const STRAIGHT: f64 = 1e-3;
/// Of a vertex of a curve, until it is part of a result.
const VERTEX_BYTES: usize = 128;

/// How a curve goes around the outside of a corner, or the end of a line.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Join {
    Round,
    Bevel,
    /// Cut off at this many times the distance from the corner.
    Mitre(f64),
}

pub(super) struct Offset {
    /// To the right, if positive.
    pub distance: f64,
    /// The angle of each segment of an arc.
    pub step: f64,
    pub join: Join,
    pub cap: Join,
    /// The vertices of the arcs so far.
    pub made: Cell<usize>,
}

/// A segment's direction, as a unit vector, and its length.
type Heading = (Coord, f64);

impl Offset {
    /// The curve of a closed ring that repeats no vertex at once.
    pub fn of_ring(&self, ring: impl Iterator<Item = Coord>) -> Outcome<Vec<Coord>> {
        match self.join {
            Join::Round => self.curve(&self.without_dents(ring), |_| false),
            _ => self.curve(&ring.collect::<Vec<_>>(), |_| false),
        }
    }

    /// The curve that goes along an open line and back.
    pub fn of_line(&self, line: &[Coord]) -> Outcome<Vec<Coord>> {
        let ring = line.iter().chain(line.iter().rev().skip(1)).copied();
        if (self.join, self.cap) == (Join::Round, Join::Round) {
            return self.of_ring(ring);
        }
        let is_end = |at: usize| at.is_multiple_of(line.len() - 1);
        self.curve(&ring.collect::<Vec<_>>(), is_end)
    }

    /// Greater if the curve passes the corner `b` on its outside.
    fn turn(&self, a: Coord, b: Coord, c: Coord) -> Ordering {
        match self.distance > 0.0 {
            true => side(a, b, c),
            false => side(a, b, c).reverse(),
        }
    }

    /// Bridges the dents that are no wider than a segment of an arc is long. That moves the edge of
    /// the buffer no more than such a segment does, and saves most crossings of a detailed ring.
    fn without_dents(&self, ring: impl Iterator<Item = Coord>) -> Vec<Coord> {
        let widest = (self.distance * self.step.min(0.2)).powi(2);
        let mut kept = Vec::with_capacity(ring.size_hint().0);
        for vertex in ring {
            while let [.., a, b] = kept[..]
                && dot(vertex - a, vertex - a) <= widest
                && self.turn(a, b, vertex).is_lt()
            {
                kept.pop();
            }
            kept.push(vertex);
        }
        kept
    }

    fn curve(&self, ring: &[Coord], is_end: impl Fn(usize) -> bool) -> Outcome<Vec<Coord>> {
        let heading = |from: Coord, to: Coord| {
            let length = segment_length(from, to).max(f64::MIN_POSITIVE.sqrt());
            ((to - from) / length, length)
        };
        let mut curve = Vec::with_capacity(4 * ring.len() + 32);
        let (mut before, mut has_wedge) = (ring[ring.len() - 2], false);
        let mut incoming = heading(before, ring[0]);
        for (at, &[corner, after]) in ring.array_windows().enumerate() {
            let outgoing = heading(corner, after);
            let turn = self.turn(before, corner, after);
            if turn.is_gt() || (turn.is_eq() && dot(incoming.0, outgoing.0) < 0.0) {
                let join = match self.join {
                    _ if is_end(at) => self.cap,
                    // As in GEOS, a path that turns right back has no mitre.
                    Join::Mitre(_) if turn.is_eq() => Join::Bevel,
                    join => join,
                };
                let count = curve.len();
                self.go_outside(corner, incoming.0, outgoing.0, join, &mut curve);
                self.count(curve.len() - count - 1)?;
                has_wedge = true;
            } else {
                // If every corner were cut short, nothing would be left where all strips overlap.
                let may_cut = has_wedge || at + 2 < ring.len();
                self.go_inside(corner, incoming, outgoing, may_cut, &mut curve);
                has_wedge |= turn.is_eq();
            }
            (before, incoming) = (corner, outgoing);
        }
        curve.push(curve[0]);
        Ok(curve)
    }

    /// Fails once there are too many new vertices.
    pub fn count(&self, vertices: usize) -> Outcome<()> {
        self.made.set(self.made.get() + vertices);
        check_memory(self.made.get() * VERTEX_BYTES)
    }

    fn aside(&self, direction: Coord) -> Coord {
        Coord::from((direction.y, -direction.x)) * self.distance
    }

    /// Where the lines beside two segments meet.
    fn mitre(&self, corner: Coord, incoming: Coord, outgoing: Coord) -> Coord {
        corner + self.aside(incoming + outgoing) / (1.0 + dot(incoming, outgoing))
    }

    fn go_inside(
        &self,
        corner: Coord,
        a: Heading,
        b: Heading,
        may_cut: bool,
        curve: &mut Vec<Coord>,
    ) {
        // What is cut off must lie in both strips.
        let overlap = (self.distance * cross(a.0, b.0)).abs();
        if may_cut && dot(a.0, b.0) >= 0.0 && overlap <= a.1.min(b.1) {
            curve.push(self.mitre(corner, a.0, b.0));
        } else {
            curve.extend([corner + self.aside(a.0), corner, corner + self.aside(b.0)]);
        }
    }

    fn go_outside(
        &self,
        corner: Coord,
        incoming: Coord,
        outgoing: Coord,
        join: Join,
        curve: &mut Vec<Coord>,
    ) {
        let angle = cross(incoming, outgoing)
            .abs()
            .atan2(dot(incoming, outgoing));
        let (first, last) = (corner + self.aside(incoming), corner + self.aside(outgoing));
        match join {
            _ if angle < STRAIGHT => curve.push(self.mitre(corner, incoming, outgoing)),
            Join::Bevel => curve.extend([first, last]),
            Join::Mitre(limit) => match (angle / 2.0).sin_cos() {
                (_, cos) if cos * limit >= 1.0 => {
                    curve.push(self.mitre(corner, incoming, outgoing))
                }
                (sin, cos) => {
                    let further = self.distance.abs() * (limit - cos) / sin;
                    curve.extend([first + incoming * further, last - outgoing * further]);
                }
            },
            Join::Round => {
                curve.push(first);
                let count = (angle / self.step + 0.5) as usize;
                if count > 1 {
                    let (sin, cos) = (angle / count as f64).copysign(self.distance).sin_cos();
                    let mut radius = self.aside(incoming);
                    curve.extend((1..count).map(|_| {
                        radius = radius * cos + Coord::from((-radius.y, radius.x)) * sin;
                        corner + radius
                    }));
                }
                curve.push(last);
            }
        }
    }
}
