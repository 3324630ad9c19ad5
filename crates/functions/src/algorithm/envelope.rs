//! A box as a geometry.

use quadlake_geometry::wkb::{Dimensions, Writer};
use quadlake_geometry::{Bbox, Coord};

/// Writes a box that is not empty as a polygon, or as a line or point where it is flat.
pub(crate) fn write_envelope(bbox: &Bbox, out: &mut Vec<u8>) {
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
