//! Buffers in metres, made on a map that keeps distances from the geometry's centre true.

use quadlake_geometry::Coord;
use quadlake_geometry::wkb::{Dimensions, Position, Wkb, map_vertices};

use super::{Earth, along_arc, centroid, check_places};
use crate::algorithm::buffer::Buffer;
use crate::algorithm::paths::Editor;
use crate::algorithm::refine::segmentize;
use crate::framework::Outcome;

/// At this distance from its centre, the map stretches by 2.6%.
const MAX_RADIUS: f64 = 2_500_000.0;
/// With it, a buffer stays within a hemisphere.
const MAX_DISTANCE: f64 = 7_000_000.0;
/// An arc this short is as good as straight on the map.
const MAX_STEP: f64 = 50_000.0;

pub(crate) fn buffer(
    geometry: &Wkb<'_>,
    metres: f64,
    style: &Buffer,
    out: &mut Vec<u8>,
) -> Outcome<()> {
    check_places(geometry)?;
    let Some(centre) = centroid(geometry) else {
        return style.write(geometry, metres, out);
    };
    let (earth, sphere) = (Earth::wgs84(true), Earth::wgs84(false));
    let (mut dense, mut flat, mut grown) = (Vec::new(), Vec::new(), Vec::new());
    let pieces = |a: Position, b: Position| (sphere.distance(a.xy(), b.xy()) / MAX_STEP).ceil();
    segmentize(
        geometry,
        &mut Editor::default(),
        pieces,
        along_arc,
        &mut dense,
    )?;
    let mut radius = 0.0f64;
    map_vertices(
        &Wkb::parse(&dense)?,
        Dimensions::Xy,
        &mut flat,
        &mut |vertex| {
            let (distance, azimuth) = earth.course(centre, vertex.xy());
            radius = radius.max(distance);
            (Coord::from(azimuth.sin_cos()) * distance).into()
        },
    );
    if radius > MAX_RADIUS || metres > MAX_DISTANCE {
        return Err("the geography must lie within 2,500 km of its centre, \
                    and the distance be at most 7,000 km"
            .into());
    }
    style.write(&Wkb::parse(&flat)?, metres, &mut grown)?;
    map_vertices(
        &Wkb::parse(&grown)?,
        Dimensions::Xy,
        out,
        &mut |Position { x, y, .. }| earth.destination(centre, x.hypot(y), x.atan2(y)).into(),
    );
    Ok(())
}
