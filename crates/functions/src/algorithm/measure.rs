//! Lengths and areas of vertex sequences.

use std::hint::select_unpredictable;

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
    // Roots are taken of several squares at once, which vectorizes.
    let (mut length, mut squares) = (0.0, [0.0; 16]);
    loop {
        let mut count = 0;
        while count < squares.len()
            && let Some(vertex) = vertices.next()
        {
            squares[count] = dot(vertex - previous, vertex - previous);
            (previous, count) = (vertex, count + 1);
        }
        squares[..count]
            .iter_mut()
            .for_each(|square| *square = square.sqrt());
        length = squares[..count].iter().fold(length, |sum, step| sum + step);
        if count < squares.len() {
            return length;
        }
    }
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
        sum + cross(last, next)
    });
    doubled / 2.0
}

/// How far along a segment its nearest point to `point` is, from 0 to 1, and the squared distance.
#[inline]
pub(crate) fn project(point: Coord, start: Coord, end: Coord) -> (f64, f64) {
    let (along, offset) = (end - start, point - start);
    let (reach, length) = (dot(along, offset), dot(along, along));
    if reach <= 0.0 {
        (0.0, dot(offset, offset))
    } else if reach >= length {
        (1.0, dot(point - end, point - end))
    } else {
        (reach / length, cross(along, offset).powi(2) / length)
    }
}

/// The squared distance of [`project`], with no branch.
#[inline]
pub(crate) fn squared_to_segment(point: Coord, start: Coord, end: Coord) -> f64 {
    let (along, offset, beyond) = (end - start, point - start, point - end);
    let (reach, length) = (dot(along, offset), dot(along, along));
    let ahead = select_unpredictable(
        reach >= length,
        dot(beyond, beyond),
        cross(along, offset).powi(2) / length,
    );
    select_unpredictable(reach <= 0.0, dot(offset, offset), ahead)
}

#[inline]
pub(crate) fn dot(a: Coord, b: Coord) -> f64 {
    a.x * b.x + a.y * b.y
}

#[inline]
pub(crate) fn cross(a: Coord, b: Coord) -> f64 {
    a.x * b.y - a.y * b.x
}

/// Radians clockwise from north, from 0 to 2π; `None` between equal points.
pub(crate) fn azimuth(from: Coord, to: Coord) -> Option<f64> {
    let angle = (to.x - from.x).atan2(to.y - from.y);
    (from != to).then_some(if angle < 0.0 {
        angle + std::f64::consts::TAU
    } else {
        angle
    })
}
