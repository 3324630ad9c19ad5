//! Cutting the edges of one geometry where they meet the edges of another.

use geo::line_intersection::{LineIntersection, line_intersection};
use geo::{Coord, Line, LineString};
use quadlake_geometry::{Bbox, RTree};

use super::parts::Parts;

/// The edges of a geometry's lines and rings that reach into a window.
pub(super) struct Edges {
    edges: Vec<Line>,
    index: RTree,
}

/// A stretch of an edge that nothing crosses.
pub(super) struct Piece {
    pub line: Line,
    /// Whether it runs along an edge of the other geometry.
    pub is_shared: bool,
}

impl Edges {
    pub fn new(parts: &Parts, window: &Bbox) -> Self {
        let paths = parts.paths();
        let edges: Vec<Line> = edges_in(paths, window).collect();
        let boxes: Vec<Bbox> = edges.iter().map(bbox_of).collect();
        let index = RTree::new(&boxes);
        Self { edges, index }
    }

    /// Cuts `edge` into pieces, in order, and adds the lone points where it meets these edges.
    pub fn cut(&self, edge: Line, meetings: &mut Vec<Coord>, mut visit: impl FnMut(Piece)) {
        let along = position_along(edge);
        let mut cuts = Vec::new();
        let mut shared = Vec::new();
        self.index.search(&bbox_of(&edge), |id| {
            match line_intersection(edge, self.edges[id as usize]) {
                Some(LineIntersection::SinglePoint { intersection, .. }) => {
                    cuts.push(intersection);
                    meetings.push(intersection);
                }
                Some(LineIntersection::Collinear { intersection }) => {
                    let Line { start, end } = intersection;
                    cuts.extend([start, end]);
                    meetings.push(start);
                    shared.push(along(start).min(along(end))..=along(start).max(along(end)));
                }
                None => {}
            }
        });
        cuts.retain(|&cut| along(edge.start) < along(cut) && along(cut) < along(edge.end));
        cuts.sort_by(|a, b| along(*a).total_cmp(&along(*b)));
        cuts.dedup_by_key(|cut| along(*cut));

        let mut start = edge.start;
        for end in cuts.into_iter().chain([edge.end]) {
            let is_shared = (shared.iter())
                .any(|range| range.contains(&along(start)) && range.contains(&along(end)));
            let line = Line { start, end };
            visit(Piece { line, is_shared });
            start = end;
        }
    }
}

pub(super) fn edges_in<'a>(
    paths: impl Iterator<Item = &'a LineString>,
    window: &Bbox,
) -> impl Iterator<Item = Line> {
    let edges = paths.flat_map(LineString::lines);
    edges.filter(|edge| bbox_of(edge).intersects(window))
}

fn bbox_of(edge: &Line) -> Bbox {
    Bbox::of([edge.start, edge.end])
}

/// A number that rises from an edge's start to its end, and involves no rounding.
pub(super) fn position_along(edge: Line) -> impl Fn(Coord) -> f64 {
    let Coord { x: dx, y: dy } = edge.delta();
    move |point| match dx.abs() >= dy.abs() {
        true => point.x * dx.signum(),
        false => point.y * dy.signum(),
    }
}
