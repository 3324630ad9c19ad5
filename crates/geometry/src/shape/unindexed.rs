//! One point against polygons, in one pass over their WKB, which costs less than making a [`Shape`].
//!
//! An answer is the one that the shape would give. There is none for a point that may be on a ring,
//! for odd ordinates, or for other geometries than polygons.

#[cfg(doc)]
use super::Shape;
use super::read::MAX_ORDINATE;
use crate::Coord;
use crate::exact::side;
use crate::segment::Approach;
use crate::wkb::{Coords, Kind, Role, Wkb};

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
    let Some(mut start) = ring.iter().next_back() else {
        return Some((false, f64::INFINITY));
    };
    let (mut is_odd, mut approach) = (false, Approach::new(point, start));
    for end in ring.iter() {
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
