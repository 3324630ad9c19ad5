//! Valid polygons from ways in any order and direction, whatever their roles.
//!
//! The ways are taken apart into segments. One that comes twice lies between two rings that touch,
//! and is no border. The rest must meet only at their ends. A point is then inside if a ray from it
//! crosses an odd number of them, and `rings` walks around each piece of that inside.

mod rings;
mod rules;
mod segment;

use std::cmp::Ordering;

use quadlake_geometry::wkb::{self, Dimensions, Writer};
pub(crate) use rules::is_area;
use segment::{Segment, Segments, is_clear_corner, orientation, turn};

use crate::location::Location;

/// Up to this many segments, comparing all pairs is quicker than sorting them.
const FEW_SEGMENTS: usize = 48;

/// Why some ways make no area.
#[derive(Debug, PartialEq)]
pub(crate) enum Flaw {
    /// A ring ends here.
    Open(Location),
    /// A segment crosses another near here, or touches it where that has no node.
    Crossing(Location),
    /// Nothing is enclosed.
    Empty,
}

/// Appends the WKB of the area within ways whose locations are all known: a polygon, or several.
/// Shells run counterclockwise, and holes clockwise.
pub(crate) fn write_area(ways: &[&[Location]], out: &mut Vec<u8>) -> Result<(), Flaw> {
    let mut writer = Writer::new(out, Dimensions::Xy);
    if let [ring] = ways
        && let Some(orientation) = simple_orientation(ring)
    {
        let vertices = ring.iter().map(|vertex| vertex.degrees());
        writer.polygon(1);
        match orientation {
            Ordering::Greater => writer.ring(vertices),
            _ => writer.ring(vertices.rev()),
        }
        return Ok(());
    }
    let polygons = rings::trace(&Segments::new(ways))?;
    match polygons.len() {
        0 => return Err(Flaw::Empty),
        1 => {}
        count => writer.collection(wkb::Kind::MultiPolygon, count),
    }
    for rings in polygons {
        writer.polygon(rings.len());
        for ring in rings {
            writer.ring(ring.iter().map(|vertex| vertex.degrees()));
        }
    }
    Ok(())
}

/// Which way a ring runs, if a quick test proves it closed and simple, as nearly every building is.
fn simple_orientation(ring: &[Location]) -> Option<Ordering> {
    if ring.len() < 4 || ring.first() != ring.last() {
        return None;
    }
    star_orientation(ring).or_else(|| is_small_and_simple(ring).then(|| orientation(ring)))
}

/// A ring is simple if it circles some point once, and never turns back as seen from there.
fn star_orientation(ring: &[Location]) -> Option<Ordering> {
    /// More than rounding to degrees can change a turn by.
    const CLEAR_TURN: i64 = 1 << 14;
    let mean = |of: fn(&Location) -> i32| {
        ring[1..].iter().map(|own| i64::from(of(own))).sum::<i64>() / (ring.len() as i64 - 1)
    };
    let centre = Location::new(mean(|own| own.x), mean(|own| own.y));
    let (mut least, mut most, mut rises) = (i64::MAX, i64::MIN, 0);
    for &[from, to] in ring.array_windows() {
        let turn = turn(centre, from, to);
        (least, most) = (least.min(turn), most.max(turn));
        rises += usize::from((from.y < centre.y) & (centre.y <= to.y));
    }
    (rises == 1 && (least > CLEAR_TURN || most < -CLEAR_TURN)).then(|| least.cmp(&0))
}

fn is_small_and_simple(ring: &[Location]) -> bool {
    let count = ring.len() - 1;
    if count > FEW_SEGMENTS {
        return false;
    }
    let mut boxes = [[0; 4]; FEW_SEGMENTS];
    for (index, &[from, to]) in ring.array_windows().enumerate() {
        let own = [
            from.x.min(to.x),
            from.y.min(to.y),
            from.x.max(to.x),
            from.y.max(to.y),
        ];
        boxes[index] = own;
        // Few boxes meet, and branches on them would often be mispredicted.
        let mut near = boxes[..index].iter().rfold(0u64, |bits, other| {
            let meets = (own[0] <= other[2])
                & (own[1] <= other[3])
                & (other[0] <= own[2])
                & (other[1] <= own[3]);
            bits << 1 | u64::from(meets)
        });
        if index > 0 && is_clear_corner(ring[index - 1], from, to) {
            near &= !(1 << (index - 1));
        }
        if index + 1 == count && is_clear_corner(from, to, ring[1]) {
            near &= !1;
        }
        while near != 0 {
            let other = near.trailing_zeros() as usize;
            let earlier = Segment::new(ring[other], ring[other + 1]);
            if ring[other] == from || Segment::new(from, to).conflict(&earlier).is_some() {
                return false;
            }
            near &= near - 1;
        }
    }
    true
}

#[cfg(test)]
mod tests;
