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
    let is_polygonal = matches!(polygons.kind(), Kind::Polygon | Kind::MultiPolygon);
    let mut cover = (is_polygonal && is_ordinary(point)).then_some(0)?;
    let mut is_sure = true;
    polygons.for_each_sequence(|role, ring| match goes_around(ring, point) {
        Some(false) => {}
        Some(true) => cover += if role == Role::Shell { 1 } else { -1 },
        None => is_sure = false,
    });
    is_sure.then_some(cover > 0)
}

/// The distance from polygons that are not empty.
#[inline]
pub fn distance(polygons: &Wkb<'_>, point: Coord) -> Option<f64> {
    if encloses(polygons, point)? {
        return Some(0.0);
    }
    let (mut least, mut is_sure) = (f64::INFINITY, true);
    polygons.for_each_sequence(|_, ring| {
        let Some(last) = ring.iter().next_back() else {
            return;
        };
        let mut approach = Approach::new(point, last);
        ring.iter().for_each(|vertex| approach.go_to(vertex));
        is_sure &= approach.total < MAX_ORDINATE;
        least = least.min(approach.least);
    });
    (is_sure && least.is_finite()).then(|| least.sqrt())
}

#[inline]
fn goes_around(ring: Coords<'_>, point: Coord) -> Option<bool> {
    let Some(mut start) = ring.iter().next_back() else {
        return Some(false);
    };
    let mut is_odd = false;
    for end in ring.iter() {
        let stays_away = (start.y - point.y) * (end.y - point.y) > 0.0;
        if !stays_away {
            let side = (is_ordinary(start) && is_ordinary(end)).then(|| side(start, end, point))?;
            if side.is_eq() {
                return None;
            }
            let straddles = (start.y > point.y) != (end.y > point.y);
            is_odd ^= straddles && side.is_gt() == (start.y < end.y);
        }
        start = end;
    }
    Some(is_odd)
}

#[inline]
fn is_ordinary(point: Coord) -> bool {
    (point.x.abs() <= MAX_ORDINATE) & (point.y.abs() <= MAX_ORDINATE)
}
