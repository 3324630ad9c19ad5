//! Paths that meet only at their ends, as a graph in the plane.
//!
//! Path n is two half-edges: 2n runs its way, and 2n + 1 back. Each belongs to the face on its left.

use std::cmp::Ordering;
use std::ops::Range;

use geo::Line;
use quadlake_geometry::{Bbox, Coord, side};

use super::{Winding, bits};
use crate::algorithm::segments::Segments;
use crate::algorithm::validity::by_direction;

pub(crate) struct Graph<'a> {
    segments: &'a Segments,
    /// The half-edges by the node that they leave, and there counter-clockwise from the east.
    spokes: Vec<usize>,
    /// The spokes of each node.
    fans: Vec<Range<usize>>,
    /// The node and the spoke of each half-edge; `None` if its path is no edge.
    places: Vec<Option<(usize, usize)>>,
    /// The index of each path's [tip](Self::tip).
    tips: Vec<usize>,
    /// The paths that are edges, by their tips, from east to west.
    pub edges: Vec<usize>,
    east: f64,
}

impl<'a> Graph<'a> {
    /// No two of the `edges` may be the same segment.
    pub fn new(segments: &'a Segments, mut edges: Vec<usize>) -> Self {
        let first_step = |half: usize| match (segments.path(half / 2), half % 2) {
            (path, 0) => (bits(path[0]), path[0], path[1], half),
            (path, _) => {
                let end = path[path.len() - 1];
                (bits(end), end, path[path.len() - 2], half)
            }
        };
        let halves = edges.iter().flat_map(|edge| [2 * edge, 2 * edge + 1]);
        let mut steps: Vec<_> = halves.map(first_step).collect();
        steps.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| by_direction(a.1, a.2, b.2)));

        let mut places = vec![None; 2 * segments.paths.len()];
        let (mut spokes, mut fans) = (Vec::with_capacity(steps.len()), Vec::new());
        for fan in steps.chunk_by(|a, b| a.0 == b.0) {
            for &(.., half) in fan {
                places[half] = Some((fans.len(), spokes.len()));
                spokes.push(half);
            }
            fans.push(spokes.len() - fan.len()..spokes.len());
        }

        let vertices = &segments.vertices;
        let mut tips = vec![0; segments.paths.len()];
        for &edge in &edges {
            tips[edge] = segments.paths[edge].vertices.start + tip_of(segments.path(edge));
        }
        edges.sort_unstable_by(|&a, &b| eastwards(vertices[tips[b]], vertices[tips[a]]));
        Self {
            segments,
            spokes,
            fans,
            places,
            east: edges.first().map_or(0.0, |&edge| vertices[tips[edge]].x),
            tips,
            edges,
        }
    }

    /// The vertices of an edge.
    pub fn path(&self, edge: usize) -> &'a [Coord] {
        self.segments.path(edge)
    }

    pub fn half_count(&self) -> usize {
        self.places.len()
    }

    pub fn node_count(&self) -> usize {
        self.fans.len()
    }

    /// An edge's easternmost vertex; of several, the northernmost.
    pub fn tip(&self, edge: usize) -> Coord {
        self.segments.vertices[self.tips[edge]]
    }

    /// The node that a half-edge leaves.
    pub fn node(&self, half: usize) -> usize {
        self.place(half).0
    }

    /// The half-edges that leave a node, counter-clockwise.
    pub fn fan(&self, node: usize) -> &[usize] {
        &self.spokes[self.fans[node].clone()]
    }

    /// The other half-edges that leave the same node, clockwise, and then this one.
    pub fn clockwise_from(&self, half: usize) -> impl Iterator<Item = usize> {
        let (node, spoke) = self.place(half);
        let (before, rest) = self.fan(node).split_at(spoke - self.fans[node].start);
        before.iter().rev().chain(rest.iter().rev()).copied()
    }

    fn place(&self, half: usize) -> (usize, usize) {
        self.places[half].expect("half-edges are only made of edges")
    }

    /// How often each operand winds around the face of each half-edge, given the paths' windings.
    pub fn face_windings(&self, windings: &[Winding]) -> Vec<Winding> {
        let across = |left: Winding, half: usize| {
            let (winding, sign) = (windings[half / 2], 1 - 2 * (half as i32 % 2));
            [0, 1].map(|operand| left[operand] - sign * winding[operand])
        };
        let mut faces = vec![[0; 2]; self.half_count()];
        let (mut is_done, mut pending) = (vec![false; self.fans.len()], Vec::new());
        for &edge in &self.edges {
            if is_done[self.node(2 * edge)] {
                continue;
            }
            // This is the tip of a whole network, and what lies east of it is known.
            let around = self.facing(self.tip(edge), |_| true);
            let outside = around.map_or([0; 2], |half| faces[half]);
            pending.push((self.half_around_tip(edge), outside));
            while let Some((first, mut left)) = pending.pop() {
                if std::mem::replace(&mut is_done[self.node(first)], true) {
                    continue;
                }
                let mut half = first;
                for next in self.clockwise_from(first) {
                    faces[half] = left;
                    left = across(left, half);
                    pending.push((half ^ 1, left));
                    half = next;
                }
            }
        }
        faces
    }

    /// A half-edge of the face just east of an edge's tip, where no other edge leads eastwards.
    fn half_around_tip(&self, edge: usize) -> usize {
        let (tip, path) = (self.tips[edge], &self.segments.paths[edge].vertices);
        if tip == path.start || tip + 1 == path.end {
            let fan = self.fan(self.node(2 * edge + usize::from(tip != path.start)));
            return fan[fan.len() - 1];
        }
        let [before, tip, after] = [tip - 1, tip, tip + 1].map(|at| self.segments.vertices[at]);
        2 * edge + usize::from(side(before, tip, after).is_gt())
    }

    /// Of the `wanted` edges, the first that a ray hits, as the half-edge that faces the ray. The
    /// ray runs eastwards, from just east of `point` and by even less to the north of it.
    pub fn facing(&self, point: Coord, wanted: impl Fn(usize) -> bool) -> Option<usize> {
        if point.x >= self.east {
            return None;
        }
        // A long ray costs as much as all that it passes, so shorter ones go first.
        let count = self.edges.len() as f64;
        let mut share = if count < 16.0 { 1.0 } else { count.recip() };
        let mut first: Option<(Line, usize)> = None;
        loop {
            let x = match share < 1.0 {
                true => point.x + (self.east - point.x) * share,
                false => self.east,
            };
            let ray = Bbox::new(point.x, point.y, x, point.y);
            self.segments.meeting(&ray, |segment| {
                let Line { start, end } = self.segments.line(segment);
                let (rising, half) = match (start.y > point.y, end.y > point.y) {
                    (false, true) => (Line::new(start, end), 2 * segment.path),
                    (true, false) => (Line::new(end, start), 2 * segment.path + 1),
                    _ => return,
                };
                if self.places[half].is_some()
                    && wanted(segment.path)
                    && side(rising.start, rising.end, point).is_gt()
                    && first.is_none_or(|(other, _)| is_west_of(rising, other))
                {
                    first = Some((rising, half));
                }
            });
            let reached = |line: Line| side(line.start, line.end, Coord { x, ..point }).is_le();
            if share >= 1.0 || first.is_some_and(|(line, _)| reached(line)) {
                break;
            }
            share *= 8.0;
        }
        first.map(|(_, half)| half)
    }
}

/// For rising segments that do not cross, and have some heights in common.
fn is_west_of(a: Line, b: Line) -> bool {
    let seen_from = |line: Line, other: Line| {
        let side_of = |point| side(line.start, line.end, point);
        side_of(other.start).then_with(|| side_of(other.end))
    };
    match a.start.y >= b.start.y {
        true => seen_from(b, a).is_gt(),
        false => seen_from(a, b).is_lt(),
    }
}

fn eastwards(a: Coord, b: Coord) -> Ordering {
    a.x.total_cmp(&b.x).then(a.y.total_cmp(&b.y))
}

/// The position of the first of the easternmost and then northernmost vertices.
pub(super) fn tip_of(path: &[Coord]) -> usize {
    let mut tip = (0, path[0]);
    for (index, &vertex) in path.iter().enumerate() {
        if vertex.x >= tip.1.x && (vertex.x > tip.1.x || vertex.y > tip.1.y) {
            tip = (index, vertex);
        }
    }
    tip.0
}
