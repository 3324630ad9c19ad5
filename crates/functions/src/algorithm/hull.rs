//! Convex hulls by the monotone chain, in buffers that serve one geometry after another.

use geo::kernels::{Kernel, Orientation, RobustKernel};
use quadlake_geometry::wkb::{self, Coords, Position};
use quadlake_geometry::{Coord, WkbError};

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
        out.extend(coords.positions());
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
        points.sort_unstable_by(|a, b| {
            let (a, b) = (a.xy(), b.xy());
            let order = (a.y, a.x).partial_cmp(&(b.y, b.x));
            order.unwrap_or(std::cmp::Ordering::Equal)
        });
        points.dedup_by_key(|point| point.xy());

        ring.clear();
        extend_chain(ring, points.iter().copied());
        ring.pop();
        extend_chain(ring, points.iter().copied().rev());
        Ok(ring)
    }
}

/// Appends the points at which a path through them all turns clockwise.
fn extend_chain<V: Vertex>(ring: &mut Vec<V>, points: impl Iterator<Item = V>) {
    let start = ring.len();
    for point in points {
        while let [.., a, b] = &ring[start..]
            && RobustKernel::orient2d(a.xy(), b.xy(), point.xy()) != Orientation::Clockwise
        {
            ring.pop();
        }
        ring.push(point);
    }
}
