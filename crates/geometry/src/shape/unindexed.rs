//! One point against polygons, in one pass over their WKB, which costs less than making a [`Shape`].
//!
//! An answer is the one that the shape would give. There is none for a point that may be on a ring,
//! for odd ordinates, or for other geometries than polygons.

#[cfg(doc)]
use super::Shape;
use super::read::MAX_ORDINATE;
use crate::exact::side;
use crate::segment::Approach;
use crate::wkb::{Coords, Kind, Role, Wkb};
use crate::{Bbox, Coord};

/// A longer ring is measured in stretches of so many segments.
const STRETCH: usize = 32;
/// How many of them are boxed before any is measured.
const STRETCHES: usize = 64;

/// Whether the point is in the interior, and not the exterior.
#[inline]
pub fn encloses(polygons: &Wkb<'_>, point: Coord) -> Option<bool> {
    pass::<false>(polygons, point).map(|(is_inside, _)| is_inside)
}

/// The distance from polygons that are not empty.
#[inline]
pub fn distance(polygons: &Wkb<'_>, point: Coord) -> Option<f64> {
    match pass::<true>(polygons, point)? {
        (true, _) => Some(0.0),
        (false, squared) => squared.is_finite().then(|| squared.sqrt()),
    }
}

/// Whether the point is inside, and if it is to `MEASURE`, its squared distance from the rings.
#[inline(always)]
fn pass<const MEASURE: bool>(polygons: &Wkb<'_>, point: Coord) -> Option<(bool, f64)> {
    let is_polygonal = matches!(polygons.kind(), Kind::Polygon | Kind::MultiPolygon);
    let mut cover = (is_polygonal && is_ordinary(point)).then_some(0)?;
    let (mut least, mut is_sure) = (f64::INFINITY, true);
    polygons.for_each_sequence(|role, ring| match pass_ring::<MEASURE>(ring, point) {
        Some((is_odd, squared)) => {
            cover += i32::from(is_odd) * if role == Role::Shell { 1 } else { -1 };
            least = least.min(squared);
        }
        None => is_sure = false,
    });
    is_sure.then_some((cover > 0, least))
}

fn pass_ring<const MEASURE: bool>(ring: Coords<'_>, point: Coord) -> Option<(bool, f64)> {
    match ring.iter().next_back() {
        None => Some((false, f64::INFINITY)),
        Some(last) if MEASURE && ring.len() > 2 * STRETCH => pass_long_ring(ring, last, point),
        Some(last) => pass_path::<MEASURE>(last, ring, point),
    }
}

/// The box of a stretch costs far less than its segments do, and mostly shows that it is too far.
#[inline(never)]
fn pass_long_ring(ring: Coords<'_>, mut last: Coord, point: Coord) -> Option<(bool, f64)> {
    let target = Bbox::point(point.x, point.y);
    let (mut least, mut is_odd) = (f64::INFINITY, false);
    let mut stretches = [(last, Bbox::EMPTY); STRETCHES];
    for block in ring.chunks(STRETCH * STRETCHES) {
        for (stretch, slot) in block.chunks(STRETCH).zip(&mut stretches) {
            // The sum is NaN if an ordinate is.
            let (bbox, sum) = stretch.fold((Bbox::EMPTY, Coord::zero()), |(bbox, sum), vertex| {
                let (Coord { x, y }, size) =
                    (vertex, Coord::from((vertex.x.abs(), vertex.y.abs())));
                (bbox.union(&Bbox::point(x, y)), sum + size)
            });
            let start = is_ordinary(sum).then(|| Bbox::point(last.x, last.y))?;
            *slot = (last, bbox.union(&start));
            least = least.min(start.distance_squared(&target));
            last = stretch.xy(stretch.len() - 1);
        }
        for (stretch, &(start, bbox)) in block.chunks(STRETCH).zip(&stretches) {
            let is_level = (bbox.ymin..=bbox.ymax).contains(&point.y);
            if is_level || bbox.distance_squared(&target) <= least {
                let (crosses, squared) = pass_path::<true>(start, stretch, point)?;
                (is_odd, least) = (is_odd ^ crosses, least.min(squared));
            }
        }
    }
    Some((is_odd, least))
}

#[inline(always)]
fn pass_path<const MEASURE: bool>(
    mut start: Coord,
    rest: Coords<'_>,
    point: Coord,
) -> Option<(bool, f64)> {
    let (mut is_odd, mut approach) = (false, Approach::new(point, start));
    for end in rest.iter() {
        let stays_away = (start.y - point.y) * (end.y - point.y) > 0.0;
        if !stays_away {
            is_odd ^= crosses_ray(start, end, point)?;
        }
        if MEASURE {
            approach.go_to(end);
        }
        start = end;
    }
    (!MEASURE || approach.total < MAX_ORDINATE).then_some((is_odd, approach.least))
}

#[inline(always)]
fn crosses_ray(start: Coord, end: Coord, point: Coord) -> Option<bool> {
    let side = (is_ordinary(start) & is_ordinary(end)).then(|| side(start, end, point))?;
    let straddles = (start.y > point.y) != (end.y > point.y);
    side.is_ne()
        .then_some(straddles & (side.is_gt() == (start.y < end.y)))
}

#[inline]
fn is_ordinary(point: Coord) -> bool {
    (point.x.abs() <= MAX_ORDINATE) & (point.y.abs() <= MAX_ORDINATE)
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;
    use crate::Shape;
    use crate::wkb::{Dimensions, Writer};

    #[test]
    fn the_distance_from_a_long_ring_is_that_of_its_shape() {
        let mut rng = StdRng::seed_from_u64(1);
        for round in 0..2000 {
            let (mut vertex, mut wkb) = (Coord::zero(), Vec::new());
            let mut step =
                |reach: f64| Coord::from([(); 2].map(|()| rng.random_range(-reach..reach)));
            let walk = (0..if round < 20 { 4500 } else { 60 + round % 150 }).map(|_| {
                vertex = vertex + step(1.0);
                vertex
            });
            let mut ring: Vec<_> = walk.collect();
            ring.push(ring[0]);
            let is_odd = round % 10 == 0;
            ring[50].x = if is_odd { f64::NAN } else { ring[50].x };
            let mut writer = Writer::new(&mut wkb, Dimensions::new(round % 3 == 0, false));
            writer.polygon(1);
            writer.ring(ring);
            let point = step(8.0);
            let expected = Shape::from_wkb(&wkb).unwrap().distance_to_point(point);
            let found = distance(&Wkb::parse(&wkb).unwrap(), point);
            assert_eq!(found, (!is_odd).then_some(expected), "round {round}");
        }
    }
}
