//! Polygons, from walks around the faces of a graph.

use geo::{LineString, Polygon};
use quadlake_geometry::side;

use super::graph::{Graph, tip_of};

/// The faces that the `is_border` half-edges go around. Shells run counter-clockwise.
pub(crate) fn polygons(graph: &Graph<'_>, is_border: impl Fn(usize) -> bool) -> Vec<Polygon> {
    let mut polygons: Vec<Polygon> = Vec::new();
    // For each half-edge that has been walked, its polygon; it has none if its face has no bounds.
    let mut owners: Vec<Option<Option<usize>>> = vec![None; graph.half_count()];
    let mut depths = vec![None; graph.node_count()];
    let (mut walk, mut open, mut holes) = (Vec::new(), Vec::new(), Vec::new());
    for first in (graph.edges.iter()).flat_map(|edge| [2 * edge, 2 * edge + 1]) {
        let mut next = Some(first).filter(|&half| is_border(half));
        while let Some(half) = next.filter(|&half| owners[half].is_none()) {
            owners[half] = Some(None);
            walk.push(half);
            next = graph.clockwise_from(half ^ 1).find(|&next| is_border(next));
        }
        if walk.is_empty() {
            continue;
        }

        // A ring ends wherever the walk comes back to a node.
        let mut owner = None;
        for &half in &walk {
            depths[graph.node(half)] = Some(open.len());
            open.push(half);
            let Some(depth) = depths[graph.node(half ^ 1)] else {
                continue;
            };
            match ring(graph, &open[depth..]) {
                Some(shell) if is_counter_clockwise(&shell) => {
                    owner = Some(polygons.len());
                    polygons.push(Polygon::new(shell, Vec::new()));
                }
                hole => holes.extend(hole),
            }
            (open.drain(depth..)).for_each(|half| depths[graph.node(half)] = None);
        }

        // Edges are taken from east to west, so the border east of these holes has its polygon.
        let owner = owner.or_else(|| {
            let has_border = |edge| is_border(2 * edge) || is_border(2 * edge + 1);
            owners[graph.facing(graph.tip(first / 2), has_border)?]?
        });
        walk.drain(..).for_each(|half| owners[half] = Some(owner));
        for hole in holes.drain(..) {
            owner.inspect(|&owner| polygons[owner].interiors_push(hole));
        }
    }
    polygons
}

/// `None` for an edge that is walked there and back.
fn ring(graph: &Graph<'_>, halves: &[usize]) -> Option<LineString> {
    if matches!(halves, [there, back] if there ^ 1 == *back) {
        return None;
    }
    let count = halves.iter().map(|half| graph.path(half / 2).len()).sum();
    let mut vertices = Vec::with_capacity(count);
    for half in halves {
        vertices.pop();
        match half % 2 {
            0 => vertices.extend(graph.path(half / 2)),
            _ => vertices.extend(graph.path(half / 2).iter().rev()),
        }
    }
    (vertices.len() > 3).then_some(LineString(vertices))
}

/// Exact, even where the area is too small to compute.
fn is_counter_clockwise(LineString(ring): &LineString) -> bool {
    let tip = tip_of(ring);
    let before = tip.checked_sub(1).unwrap_or(ring.len() - 2);
    side(ring[before], ring[tip], ring[tip + 1]).is_gt()
}
