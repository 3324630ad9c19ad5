//! Lengths and areas of vertex sequences.

use quadlake_geometry::Coord;

#[inline]
pub(crate) fn segment_length(start: Coord, end: Coord) -> f64 {
    let Coord { x, y } = end - start;
    (x * x + y * y).sqrt()
}

#[inline]
pub(crate) fn path_length(mut vertices: impl Iterator<Item = Coord>) -> f64 {
    let Some(mut previous) = vertices.next() else {
        return 0.0;
    };
    vertices.fold(0.0, |length, vertex| {
        length + segment_length(std::mem::replace(&mut previous, vertex), vertex)
    })
}

/// Positive for a counter-clockwise ring.
#[inline]
pub(crate) fn ring_area(mut vertices: impl Iterator<Item = Coord>) -> f64 {
    // Measuring from a vertex keeps the digits of a small ring far from the origin.
    let Some(origin) = vertices.next() else {
        return 0.0;
    };
    let mut previous = Coord::zero();
    let doubled = vertices.fold(0.0, |sum, vertex| {
        let next = vertex - origin;
        let last = std::mem::replace(&mut previous, next);
        sum + (last.x * next.y - last.y * next.x)
    });
    doubled / 2.0
}
