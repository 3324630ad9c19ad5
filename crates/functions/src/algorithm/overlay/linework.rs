//! Paths that are cut until they meet only at their ends.
//!
//! A crossing is rounded to a pair of floats, which bends both segments a little, so that they may
//! cross others anew. Cutting therefore goes on until exact tests find nothing left to cut.

use std::cmp::Ordering::{self, Equal};

use foldhash::HashMap;
use geo::Line;
use quadlake_geometry::wkb::Role;
use quadlake_geometry::{Coord, side};

use super::crossing::crossing;
use crate::algorithm::measure::{cross, dot};
use crate::algorithm::memory::{call_memory, check_memory};
use crate::algorithm::segments::{Segment, Segments};
use crate::framework::Outcome;

/// Smaller ordinates become zero, as the products in an exact test would underflow.
const MIN_ORDINATE: f64 = 1e-100;
/// The worst tangles in the tests take about ten.
const MAX_ROUNDS: i32 = 64;
/// Of the piece that a cut makes, until it is part of a result.
const CUT_BYTES: usize = 256;
/// So many crossings on one segment, within a square of [`KNOT_WIDTH`], are a knot.
const KNOT_CUTS: usize = 16;
/// Relative to the segment's largest ordinate.
const KNOT_WIDTH: f64 = 1024.0 * f64::EPSILON;

/// For each of two operands, how many more times it winds around a path's left than its right.
pub(crate) type Winding = [i32; 2];

pub(crate) struct Linework {
    pub segments: Segments,
    /// By path.
    pub windings: Vec<Winding>,
    /// Whether crossings are rounded to whole numbers.
    pub on_grid: bool,
}

struct Cut {
    /// The first vertex of the segment.
    start: usize,
    point: Coord,
    /// Whether the point may lie beside the segment.
    bends: bool,
}

impl Linework {
    pub fn with_capacity(vertices: usize) -> Self {
        Self {
            segments: Segments::with_capacity(vertices),
            windings: Vec::new(),
            on_grid: false,
        }
    }

    pub fn add(&mut self, path: &[Coord], winding: Winding) {
        (self.segments.vertices).extend(path.iter().copied().map(flushed));
        self.end_path(winding);
    }

    fn end_path(&mut self, winding: Winding) {
        self.segments.end_path(Role::Line);
        self.windings.resize(self.segments.paths.len(), winding);
    }

    /// The pieces keep the order, the direction and the winding of their paths. Where paths run
    /// together, each piece is one segment.
    pub fn noded(mut self) -> Outcome<Self> {
        self.segments.index();
        let mut cuts = Vec::new();
        // Edges that coincide give four cuts each. Only crossings outgrow the input.
        let (mut made, free) = (0usize, 8 * self.segments.vertices.len());
        let most = free + call_memory() / CUT_BYTES;
        (self.segments).pairs(|a, b| {
            if cuts.len() <= most {
                self.find_cuts(a, b, 0.0, &mut cuts);
            }
        });
        for round in 0..MAX_ROUNDS {
            if cuts.is_empty() {
                return Ok(self);
            }
            made += cuts.len();
            check_memory(made.saturating_sub(free) * CUT_BYTES)?;
            cuts.sort_unstable_by_key(|cut| cut.start);
            if round == 0 {
                self.gather_knots(&mut cuts);
            }
            let bent;
            (self, bent) = self.split(&mut cuts);
            // Ever farther vertices stand in for crossings, so that knots come undone.
            let reach = 2f64.powi(round).sqrt();
            let segments = &self.segments;
            for a in bent {
                segments.meeting(segments.bbox_of(a), |b| {
                    let follows = a.start.abs_diff(b.start) == 1;
                    if cuts.len() <= most
                        && a != b
                        && (!follows || segments.may_fold(a.start.min(b.start)))
                    {
                        self.find_cuts(a, b, reach, &mut cuts);
                    }
                });
            }
        }
        Err("the edges cross too closely together to be told apart".into())
    }

    /// Of two segments that cross, an end within `reach` roundings of the other stands in for the
    /// crossing. New vertices would only braid lines that nearly coincide ever more finely.
    #[inline]
    fn find_cuts(&self, a: Segment, b: Segment, reach: f64, cuts: &mut Vec<Cut>) {
        let (first, second) = (self.segments.line(a), self.segments.line(b));
        let is_apart = |[start, end]: [_; 2]| start == end && start != Equal;
        let of_b = sides(first, second);
        if is_apart(of_b) {
            return;
        }
        let of_a = sides(second, first);
        if is_apart(of_a) {
            return;
        }
        let mut cut = |point, bends| {
            for (segment, line) in [(a, first), (b, second)] {
                let (start, path) = (segment.start, &self.segments.paths[segment.path].vertices);
                let (is_start, is_end) = (point == line.start, point == line.end);
                if !(is_start && start == path.start || is_end && start + 2 == path.end) {
                    let bends = bends && !is_start && !is_end;
                    cuts.push(Cut {
                        start,
                        point,
                        bends,
                    });
                }
            }
        };
        if !of_a.contains(&Equal) && !of_b.contains(&Equal) {
            let ends = [
                (first.start, second),
                (first.end, second),
                (second.start, first),
                (second.end, first),
            ];
            let mut near = (ends.into_iter())
                .filter(|&(end, line)| reach > 0.0 && self.is_beside(end, line, reach));
            cut(
                near.next()
                    .map_or_else(|| self.crossing(a, b), |(end, _)| end),
                true,
            );
            return near.for_each(|(end, _)| cut(end, true));
        }
        for (line, sides, other) in [(first, of_a, b), (second, of_b, a)] {
            for (end, side) in [line.start, line.end].into_iter().zip(sides) {
                if side == Equal && self.segments.bbox_of(other).contains_point(end) {
                    cut(end, false);
                }
            }
        }
    }

    fn crossing(&self, a: Segment, b: Segment) -> Coord {
        let point = crossing([a, b].map(|segment| self.segments.line(segment)));
        let both = (self.segments.bbox_of(a)).intersection(self.segments.bbox_of(b));
        let round = |value: f64| if self.on_grid { value.round() } else { value };
        flushed(Coord {
            x: round(point.x).max(both.xmin).min(both.xmax),
            y: round(point.y).max(both.ymin).min(both.ymax),
        })
    }

    /// Whether a point is within `reach` roundings of a segment, and would cut it into shorter ones.
    fn is_beside(&self, point: Coord, line: Line, reach: f64) -> bool {
        let Line { start, end } = line;
        let rounding = |a: f64, b: f64| match self.on_grid {
            true => 0.5,
            false => a.abs().max(b.abs()) * f64::EPSILON,
        };
        let slack =
            line.dx().abs() * rounding(start.y, end.y) + line.dy().abs() * rounding(start.x, end.x);
        cross(line.delta(), point - start).abs() <= reach * slack
            && [(start, end), (end, start)]
                .into_iter()
                .all(|(a, b)| dot(point - a, (point - b) + (a - b)) < 0.0)
    }

    /// Where many lines pass through almost one point, their crossings become one. Each bent piece
    /// would otherwise cross most of the others anew.
    fn gather_knots(&self, cuts: &mut [Cut]) {
        let mut knots = HashMap::default();
        let by_segment = cuts.chunk_by_mut(|a, b| a.start == b.start);
        for cuts in by_segment.filter(|cuts| cuts.len() >= KNOT_CUTS) {
            let ends = &self.segments.vertices[cuts[0].start..][..2];
            let largest =
                (ends.iter()).fold(0.0, |most, end| end.x.abs().max(end.y.abs()).max(most));
            let width = largest.log2().ceil().exp2() * KNOT_WIDTH;
            let square =
                |cut: &Cut| [cut.point.x, cut.point.y].map(|at| (at / width).round() as i64);
            cuts.sort_by_cached_key(|cut| (cut.bends, square(cut)));
            let squares = cuts.chunk_by_mut(|a, b| a.bends && b.bends && square(a) == square(b));
            for knot in squares.filter(|knot| knot.len() >= KNOT_CUTS) {
                let place = (width.to_bits(), square(&knot[0]));
                let point = *knots.entry(place).or_insert(knot[0].point);
                knot.iter_mut().for_each(|cut| cut.point = point);
            }
        }
    }

    /// Makes the cuts, which are in the order of their segments, and gives the segments that they have bent.
    fn split(&self, cuts: &mut Vec<Cut>) -> (Self, Vec<Segment>) {
        let vertices = &self.segments.vertices;
        let mut pieces = Self::with_capacity(vertices.len() + 2 * cuts.len());
        pieces.on_grid = self.on_grid;
        let mut bent = Vec::new();
        let mut by_segment = cuts.chunk_by_mut(|a, b| a.start == b.start).peekable();
        for (path, &winding) in self.segments.paths.iter().zip(&self.windings) {
            let (mut next, end) = (path.vertices.start + 1, path.vertices.end);
            pieces.segments.vertices.push(vertices[next - 1]);
            let mut is_fresh = true;
            while let Some(cuts) = by_segment.next_if(|cuts| cuts[0].start < end) {
                let start = cuts[0].start;
                pieces.segments.vertices.extend(&vertices[next..=start]);
                is_fresh &= next > start;
                let line = Line::new(vertices[start], vertices[start + 1]);
                sort_along(line, cuts);
                let bends = cuts.iter().any(|cut| cut.bends);
                // In a knot, a piece as long as the segment could bring it back. That cut can wait.
                let (mut before, whole) = (line.start, dot(line.delta(), line.delta()));
                let stops = cuts.iter().filter_map(|&Cut { point, bends, .. }| {
                    let waits = bends
                        && before != line.start
                        && dot(point - before, point - before) >= whole;
                    before = if waits { before } else { point };
                    (!waits).then_some((point, true))
                });
                for (point, is_node) in stops.chain([(line.end, false)]) {
                    let last = pieces.segments.vertices.len() - 1;
                    if pieces.segments.vertices[last] != point {
                        let path = pieces.windings.len();
                        bent.extend(bends.then_some(Segment { path, start: last }));
                        pieces.segments.vertices.push(point);
                        is_fresh = false;
                    }
                    if is_node && !is_fresh {
                        pieces.end_path(winding);
                        pieces.segments.vertices.push(point);
                        is_fresh = true;
                    }
                }
                next = start + 2;
            }
            // Nothing may be left of the path. One that is a point stays, to cut bent segments.
            if is_fresh && next == end {
                pieces.segments.vertices.pop();
            }
            pieces.segments.vertices.extend(&vertices[next..end]);
            pieces.end_path(winding);
        }
        cuts.clear();
        pieces.segments.index();
        (pieces, bent)
    }
}

fn sort_along(line: Line, cuts: &mut [Cut]) {
    // Points that are level along one axis differ along the other.
    let Coord { x: dx, y: dy } = line.delta();
    let place = |Coord { x, y }| match dx.abs() >= dy.abs() {
        true => (x * dx.signum(), y * dy.signum()),
        false => (y * dy.signum(), x * dx.signum()),
    };
    cuts.sort_unstable_by(|a, b| {
        let (a, b) = (place(a.point), place(b.point));
        a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1))
    });
}

/// The sides of a segment that the ends of another are on.
#[inline(always)]
fn sides(line: Line, other: Line) -> [Ordering; 2] {
    // The exact test is slowest where it gives zero.
    let side_of = |end| match (end == line.start) | (end == line.end) {
        true => Equal,
        false => side(line.start, line.end, end),
    };
    [side_of(other.start), side_of(other.end)]
}

#[inline]
fn flushed(point: Coord) -> Coord {
    let flush = |value: f64| {
        if value.abs() < MIN_ORDINATE {
            0.0
        } else {
            value
        }
    };
    Coord {
        x: flush(point.x),
        y: flush(point.y),
    }
}
