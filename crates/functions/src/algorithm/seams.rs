//! Taking out the borders that neighbouring polygons share, which is most of a dissolve.

use foldhash::HashMap;

use super::overlay::{Contour, bits};

/// Rings that wind around each point as often as the given ones do, without the pairs of edges
/// that run against one another between the same two vertices.
pub(super) fn without_seams(rings: &[Contour]) -> Vec<Contour> {
    let key = |[start, end]: [[f64; 2]; 2]| {
        let (start, end) = (bits(start.into()), bits(end.into()));
        if start <= end {
            ([start, end], 1)
        } else {
            ([end, start], -1)
        }
    };
    let edges = || {
        rings.iter().flat_map(|ring| {
            let ends = ring.iter().cycle().skip(1);
            ring.iter().zip(ends).map(|(start, end)| [*start, *end])
        })
    };
    let mut surplus: HashMap<[[u64; 2]; 2], i32> = HashMap::default();
    surplus.reserve(rings.iter().map(Vec::len).sum());
    for (edge, direction) in edges().map(key) {
        *surplus.entry(edge).or_default() += direction;
    }

    let mut paths: Vec<Contour> = Vec::new();
    for [start, end] in edges() {
        let (edge, direction) = key([start, end]);
        let Some(count) = surplus
            .get_mut(&edge)
            .filter(|count| count.signum() == direction)
        else {
            continue;
        };
        *count -= direction;
        match paths.last_mut() {
            Some(path) if path.last() == Some(&start) => path.push(end),
            _ => paths.push(vec![start, end]),
        }
    }
    join(paths)
}

/// As many paths leave each vertex as arrive at it, so any walk along them comes back to its start.
fn join(paths: Vec<Contour>) -> Vec<Contour> {
    let starts: Vec<[u64; 2]> = paths.iter().map(|path| bits(path[0].into())).collect();
    let mut leaving: HashMap<[u64; 2], Vec<Contour>> = HashMap::default();
    for (start, path) in starts.iter().zip(paths) {
        leaving.entry(*start).or_default().push(path);
    }
    let mut rings = Vec::new();
    for mut place in starts {
        let mut ring = Contour::new();
        while let Some(path) = leaving.get_mut(&place).and_then(Vec::pop) {
            place = bits(path[path.len() - 1].into());
            ring.extend_from_slice(&path[1..]);
        }
        if !ring.is_empty() {
            rings.push(ring);
        }
    }
    rings
}
