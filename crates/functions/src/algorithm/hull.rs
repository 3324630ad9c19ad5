//! Convex hulls by the monotone chain, in buffers that serve one geometry after another.

use geo::kernels::{Kernel, Orientation, RobustKernel};
use quadlake_geometry::WkbError;
use quadlake_geometry::wkb::{self, Position};

#[derive(Default)]
pub(crate) struct Hull {
    points: Vec<Position>,
    ring: Vec<Position>,
}

impl Hull {
    /// The corners, clockwise from the lowest and back to it; a lone point is not repeated.
    pub fn of(&mut self, geometry: &[u8]) -> Result<&[Position], WkbError> {
        let Self { points, ring } = self;
        points.clear();
        wkb::walk(geometry, |_, coords| points.extend(coords.positions()))?;
        points.retain(|point| !point.x.is_nan() && !point.y.is_nan());
        // Adding zero turns -0 into 0, which `total_cmp` would tell apart.
        let order = |a: f64, b: f64| (a + 0.0).total_cmp(&(b + 0.0));
        points.sort_unstable_by(|a, b| order(a.y, b.y).then_with(|| order(a.x, b.x)));
        points.dedup_by_key(|point| point.xy());

        ring.clear();
        extend_chain(ring, points.iter());
        ring.pop();
        extend_chain(ring, points.iter().rev());
        Ok(ring)
    }
}

/// Appends the points at which a path through them all turns clockwise.
fn extend_chain<'a>(ring: &mut Vec<Position>, points: impl Iterator<Item = &'a Position>) {
    let start = ring.len();
    for point in points {
        while let [.., a, b] = &ring[start..]
            && RobustKernel::orient2d(a.xy(), b.xy(), point.xy()) != Orientation::Clockwise
        {
            ring.pop();
        }
        ring.push(*point);
    }
}
