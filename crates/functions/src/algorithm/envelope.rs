//! A box as a geometry.

use quadlake_geometry::wkb::{Dimensions, Position, Wkb, Writer};
use quadlake_geometry::{Bbox, Coord};

/// Writes a box that is not empty as a polygon, or as a line or point where it is flat.
#[inline]
pub fn write_envelope(bbox: &Bbox, out: &mut Vec<u8>) {
    let low = Coord::from((bbox.xmin, bbox.ymin));
    let high = Coord::from((bbox.xmax, bbox.ymax));
    let mut writer = Writer::new(out, Dimensions::Xy);
    if low == high {
        writer.point(low);
    } else if low.x == high.x || low.y == high.y {
        writer.line_string([low, high]);
    } else {
        writer.rectangle(bbox);
    }
}

/// The least and the greatest of each ordinate; `None` for an empty geometry. One that the
/// geometry lacks is NaN.
#[inline]
pub(crate) fn corners(geometry: &Wkb<'_>) -> Option<[Position; 2]> {
    let each = |a: Position, b: Position, pick: fn(f64, f64) -> f64| Position {
        x: pick(a.x, b.x),
        y: pick(a.y, b.y),
        z: pick(a.z, b.z),
        m: pick(a.m, b.m),
    };
    if geometry.dimensions() == Dimensions::Xy {
        let bbox = Some(geometry.bbox()).filter(|bbox| !bbox.is_empty())?;
        return Some(
            [(bbox.xmin, bbox.ymin), (bbox.xmax, bbox.ymax)].map(|xy| Coord::from(xy).into()),
        );
    }
    let mut corners: Option<[Position; 2]> = None;
    geometry.for_each_sequence(|_, path| {
        for vertex in path.positions() {
            let [low, high] = corners.unwrap_or([vertex; 2]);
            corners = Some([each(low, vertex, f64::min), each(high, vertex, f64::max)]);
        }
    });
    corners
}
