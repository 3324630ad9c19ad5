//! Overlays of polygons, by how often their rings wind around each face that they enclose.
//!
//! All decisions are exact tests on the floats that the result is written in, so it is always
//! valid. Vertices of the inputs come back as they went in.

mod cascade;
mod crossing;
mod graph;
mod linework;
mod mixed;
mod rings;
mod seams;

use std::borrow::Borrow;

use geo::{Coord, Line, LineString, Polygon};

use super::network::{key, merged};
use super::parts::Parts;
use crate::framework::Outcome;
pub(super) use cascade::dissolve;
use graph::Graph;
pub(super) use linework::{Linework, Winding};
pub(super) use mixed::{Choice, Cover, lines_and_points};
use seams::without_seams;

/// Whether a face belongs to the result, given how often each operand winds around it.
pub(super) type Rule = fn(Winding) -> bool;

pub(super) const ANY: Rule = |[a, b]| a != 0 || b != 0;
pub(super) const BOTH: Rule = |[a, b]| a != 0 && b != 0;
pub(super) const FIRST_ALONE: Rule = |[a, b]| a != 0 && b == 0;
pub(super) const ONE_ALONE: Rule = |[a, b]| (a != 0) != (b != 0);
pub(super) const ODD: Rule = |[a, _]| a % 2 != 0;
pub(super) const POSITIVE: Rule = |[a, _]| a > 0;

/// With fewer polygons than this, seams are left to the overlay itself.
const MANY_POLYGONS: usize = 3;

pub(super) fn rings_of(polygon: &Polygon) -> impl Iterator<Item = &LineString> {
    std::iter::once(polygon.exterior()).chain(polygon.interiors())
}

/// Like [`dissolve`], for polygons whose ordinates are whole numbers, as the result's will be.
pub(super) fn dissolve_on_grid(polygons: &[Polygon]) -> Outcome<Vec<Polygon>> {
    let mut linework = linework(polygons, &[]);
    linework.on_grid = true;
    fill(linework, ANY)
}

pub(super) fn overlay(a: &[Polygon], b: &[Polygon], rule: Rule) -> Outcome<Vec<Polygon>> {
    match a.is_empty() && b.is_empty() {
        true => Ok(Vec::new()),
        false => fill(linework(a, b), rule),
    }
}

/// The area that a rule picks from closed paths.
pub(super) fn fill(linework: Linework, rule: Rule) -> Outcome<Vec<Polygon>> {
    with_faces(linework, |graph, faces| area(graph, faces, rule))
}

/// The areas that two sets of polygons share, and the lines and points where they only touch.
pub(super) fn shared_by(a: &[Polygon], b: &[Polygon]) -> Outcome<Parts> {
    with_faces(linework(a, b), |graph, faces| {
        let only_touch = |halves: &[usize]| {
            let any = |rule: Rule| halves.iter().any(|&half| rule(faces[half]));
            any(|[a, _]| a != 0) && any(|[_, b]| b != 0) && !any(BOTH)
        };
        let is_line = |edge: usize| only_touch(&[2 * edge, 2 * edge + 1]);
        let line = |&edge: &usize| LineString(graph.path(edge).to_vec());
        let lines: Vec<_> = (graph.edges.iter())
            .filter(|edge| is_line(**edge))
            .map(line)
            .collect();
        let points = (0..graph.node_count())
            .map(|node| graph.fan(node))
            .filter(|fan| only_touch(fan) && !fan.iter().any(|half| is_line(half / 2)))
            .map(|fan| (graph.path(fan[0] / 2), fan[0] % 2))
            .map(|(path, end)| path[end * (path.len() - 1)]);
        Parts {
            points: points.collect(),
            lines: merged(&lines.iter().collect::<Vec<_>>(), false),
            polygons: area(graph, faces, BOTH),
        }
    })
}

/// The faces of lines that meet only at their ends and share no segment.
pub(super) fn faces(lines: &[LineString]) -> Vec<Polygon> {
    let mut linework = Linework::with_capacity(lines.iter().map(|line| line.0.len()).sum());
    lines.iter().for_each(|line| linework.add(&line.0, [0; 2]));
    linework.segments.index();
    let graph = Graph::new(&linework.segments, (0..lines.len()).collect());
    rings::polygons(&graph, |_| true)
}

fn area(graph: &Graph<'_>, faces: &[Winding], rule: Rule) -> Vec<Polygon> {
    rings::polygons(graph, |half| rule(faces[half]) && !rule(faces[half ^ 1]))
}

fn linework<P: Borrow<Polygon>>(a: &[P], b: &[P]) -> Linework {
    let rings = |polygons| {
        let rings = <[P]>::iter(polygons).map(P::borrow).flat_map(rings_of);
        rings.map(|ring| &ring.0[..]).filter(|ring| ring.len() > 3)
    };
    let mut linework = Linework::with_capacity(rings(a).chain(rings(b)).map(<[_]>::len).sum());
    for (polygons, unit) in [(a, [1, 0]), (b, [0, 1])] {
        let mut add = |path: &[Coord], count: i32| linework.add(path, unit.map(|one| one * count));
        match polygons.len() < MANY_POLYGONS {
            true => rings(polygons).for_each(|ring| add(ring, 1)),
            false => without_seams(&rings(polygons).collect::<Vec<_>>(), add),
        }
    }
    linework
}

/// Calls `read` with the graph of the paths, and the windings of each half-edge's face.
fn with_faces<T>(linework: Linework, read: impl FnOnce(&Graph<'_>, &[Winding]) -> T) -> Outcome<T> {
    let Linework {
        segments,
        mut windings,
        ..
    } = linework.noded()?;
    // Of the paths that are the same segment, the first takes the windings of all.
    let single = |path| match *segments.path(path) {
        [start, end] => Some((key(&Line::new(start, end)), path)),
        _ => None,
    };
    let mut singles: Vec<_> = (0..windings.len()).filter_map(single).collect();
    singles.sort_unstable();
    for same in singles.chunk_by(|a, b| a.0 == b.0) {
        let ([start, end], first) = same[0];
        for &(_, path) in &same[1..] {
            let runs_along = segments.path(path)[0] == segments.path(first)[0];
            let (sign, winding) = (
                if runs_along { 1 } else { -1 },
                std::mem::take(&mut windings[path]),
            );
            windings[first] =
                [0, 1].map(|operand| windings[first][operand] + sign * winding[operand]);
        }
        if start == end {
            windings[first] = [0; 2];
        }
    }
    let edges = (0..windings.len()).filter(|&path| windings[path] != [0; 2]);
    let graph = Graph::new(&segments, edges.collect());
    Ok(read(&graph, &graph.face_windings(&windings)))
}

/// A key that is the same for equal points; adding zero turns -0 into 0.
#[inline]
pub(super) fn bits(point: Coord) -> [u64; 2] {
    [point.x, point.y].map(|ordinate| (ordinate + 0.0).to_bits())
}
