//! Convex hulls by the monotone chain, in buffers that serve one geometry after another.

use quadlake_geometry::wkb::{self, Coords, Position};
use quadlake_geometry::{Coord, WkbError, side};

use super::measure::cross;

/// With fewer points, sorting them all is faster than leaving some out.
const MANY: usize = 32;

/// What a hull keeps of each vertex.
pub(crate) trait Vertex: Copy {
    fn read(coords: Coords<'_>, out: &mut Vec<Self>);
    fn xy(&self) -> Coord;
}

impl Vertex for Coord {
    #[inline]
    fn read(coords: Coords<'_>, out: &mut Vec<Self>) {
        coords.append_to(out);
    }

    fn xy(&self) -> Coord {
        *self
    }
}

impl Vertex for Position {
    fn read(coords: Coords<'_>, out: &mut Vec<Self>) {
        coords.append_positions_to(out);
    }

    fn xy(&self) -> Coord {
        Position::xy(self)
    }
}

pub(crate) struct Hull<V> {
    points: Vec<V>,
    ring: Vec<V>,
}

impl<V: Vertex> Hull<V> {
    pub fn new() -> Self {
        Self {
            points: Vec::new(),
            ring: Vec::new(),
        }
    }

    /// The corners, clockwise from the lowest and back to it; a lone point is not repeated.
    pub fn of(&mut self, geometry: &[u8]) -> Result<&[V], WkbError> {
        let Self { points, ring } = self;
        points.clear();
        wkb::walk(geometry, |_, coords| V::read(coords, points))?;
        points.retain(|point| !point.xy().x.is_nan() && !point.xy().y.is_nan());
        if points.len() >= MANY {
            drop_inner(points);
        }
        points.sort_unstable_by(|a, b| {
            let (a, b) = (a.xy(), b.xy());
            (a.y + 0.0)
                .total_cmp(&(b.y + 0.0))
                .then_with(|| (a.x + 0.0).total_cmp(&(b.x + 0.0)))
        });
        points.dedup_by_key(|point| point.xy());

        ring.clear();
        extend_chain(ring, points.iter().copied());
        ring.pop();
        extend_chain(ring, points.iter().copied().rev());
        Ok(ring)
    }
}

/// Drops the points that are surely inside the polygon of those that are farthest in eight
/// directions, as Akl and Toussaint do.
fn drop_inner<V: Vertex>(points: &mut Vec<V>) {
    let mut farthest = [(f64::NEG_INFINITY, points[0].xy()); 8];
    for point in points.iter().map(V::xy) {
        let Coord { x, y } = point;
        for (best, reach) in farthest
            .iter_mut()
            .zip([x, x + y, y, y - x, -x, -x - y, -y, x - y])
        {
            if reach > best.0 {
                *best = (reach, point);
            }
        }
    }
    let size = (farthest[0].0 + farthest[4].0) * (farthest[2].0 + farthest[6].0);
    let edges: [_; 8] = std::array::from_fn(|at| {
        let (start, end) = (farthest[at].1, farthest[(at + 1) % 8].1);
        // The margin is far more than rounding; an edge of no length passes every point.
        (
            start,
            end - start,
            if start == end { -1.0 } else { size * 1e-12 },
        )
    });
    if size.is_normal() {
        points.retain(|point| {
            let is_left =
                |all, &(start, along, margin)| all & (cross(along, point.xy() - start) > margin);
            !edges.iter().fold(true, is_left)
        });
    }
}

/// Appends the points at which a path through them all turns clockwise.
fn extend_chain<V: Vertex>(ring: &mut Vec<V>, points: impl Iterator<Item = V>) {
    let start = ring.len();
    for point in points {
        while let [.., a, b] = &ring[start..]
            && side(a.xy(), b.xy(), point.xy()).is_ge()
        {
            ring.pop();
        }
        ring.push(point);
    }
}
