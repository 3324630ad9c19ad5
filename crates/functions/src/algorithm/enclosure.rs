//! The smallest rectangle and circle around a convex hull, given as a closed clockwise ring.

use quadlake_geometry::Coord;

use super::measure::{cross, dot, segment_length};

/// The closed ring of the rectangle of least area, found by rotating calipers.
pub(crate) fn smallest_rectangle(hull: &[Coord]) -> [Coord; 5] {
    let count = hull.len() - 1;
    let at = |index: usize| hull[index % count];
    let mut best = (f64::INFINITY, [hull[0]; 5]);
    // The vertices that are farthest ahead of an edge, to its right, and behind it.
    let mut farthest = [1; 3];
    for edge in 0..count {
        let (origin, ahead) = (at(edge), at(edge + 1) - at(edge));
        let right = Coord {
            x: ahead.y,
            y: -ahead.x,
        };
        let mut index = edge + 1;
        for (farthest, direction) in farthest.iter_mut().zip([ahead, right, -ahead]) {
            index = index.max(*farthest);
            while index < edge + count && dot(at(index + 1) - at(index), direction) > 0.0 {
                index += 1;
            }
            *farthest = index;
        }
        let scale = dot(ahead, ahead);
        let share = |index: usize, direction| dot(at(farthest[index]) - origin, direction) / scale;
        let (front, width, back) = (share(0, ahead), share(1, right), share(2, ahead));
        let area = (front - back) * width * scale;
        if area < best.0 {
            let corners = [
                (back, 0.0),
                (front, 0.0),
                (front, width),
                (back, width),
                (back, 0.0),
            ];
            best = (area, corners.map(|(a, b)| origin + ahead * a + right * b));
        }
    }
    best.1
}

/// The centre and radius of the smallest circle around some points, by Welzl's method.
pub(crate) fn smallest_circle(points: &[Coord]) -> (Coord, f64) {
    // In the order of a hull the method takes cubic time; in a scattered one, linear.
    let mut points: Vec<_> = points.iter().copied().enumerate().collect();
    points.sort_unstable_by_key(|(index, _)| (*index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let misses = |(centre, radius): (Coord, f64), point| {
        segment_length(centre, point) > radius * (1.0 + 1e-10)
    };
    let origin = points[0].1;
    let points: Vec<_> = points
        .into_iter()
        .map(|(_, point)| point - origin)
        .collect();
    let mut circle = (points[0], 0.0);
    for (i, &a) in points.iter().enumerate() {
        if !misses(circle, a) {
            continue;
        }
        circle = (a, 0.0);
        for (j, &b) in points[..i].iter().enumerate() {
            if !misses(circle, b) {
                continue;
            }
            circle = ((a + b) / 2.0, segment_length(a, b) / 2.0);
            for &c in &points[..j] {
                if misses(circle, c) {
                    circle = circle_through(a, b, c);
                }
            }
        }
    }
    (circle.0 + origin, circle.1)
}

fn circle_through(a: Coord, b: Coord, c: Coord) -> (Coord, f64) {
    let (b, c) = (b - a, c - a);
    let turned = c * dot(b, b) - b * dot(c, c);
    let offset = Coord {
        x: turned.y,
        y: -turned.x,
    } / (2.0 * cross(b, c));
    (a + offset, dot(offset, offset).sqrt())
}
