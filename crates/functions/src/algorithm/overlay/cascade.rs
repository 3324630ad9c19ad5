//! The union of many polygons.
//!
//! In one overlay, each polygon's edges cross those of all that it overlaps. Where they lie deep on
//! one another, halves are therefore dissolved first, which leaves only their outlines to cross.

use geo::Polygon;
use quadlake_geometry::Bbox;

use super::{ANY, fill, linework, overlay};
use crate::framework::Outcome;

/// Up to this many boxes over the usual place, one overlay is faster.
const SHALLOW: usize = 8;
const SAMPLES: usize = 16;

/// Valid polygons that cover what any of the given ones winds around.
pub(crate) fn dissolve(polygons: &[Polygon]) -> Outcome<Vec<Polygon>> {
    if polygons.len() <= SHALLOW {
        return overlay(polygons, &[], ANY);
    }
    let boxes = (polygons.iter()).map(|polygon| Bbox::of(polygon.exterior().coords().copied()));
    dissolve_boxed(&mut boxes.zip(polygons).collect::<Vec<_>>())
}

fn dissolve_boxed(all: &mut [(Bbox, &Polygon)]) -> Outcome<Vec<Polygon>> {
    let samples = all.iter().step_by(all.len().div_ceil(SAMPLES));
    let depth = |(sample, _): &(Bbox, _)| {
        let over = |(bbox, _): &&(Bbox, _)| bbox.contains_point(sample.centre());
        all.iter().filter(over).count()
    };
    if samples.clone().map(depth).sum::<usize>() <= SHALLOW * samples.len() {
        let polygons: Vec<_> = all.iter().map(|(_, polygon)| *polygon).collect();
        return fill(linework(&polygons, &[]), ANY);
    }
    let (extent, half) = (
        Bbox::of(all.iter().map(|(bbox, _)| bbox.centre())),
        all.len() / 2,
    );
    let place = |bbox: &Bbox| match extent.width() > extent.height() {
        true => bbox.centre().x,
        false => bbox.centre().y,
    };
    all.select_nth_unstable_by(half, |a, b| place(&a.0).total_cmp(&place(&b.0)));
    let (low, high) = all.split_at_mut(half);
    overlay(&dissolve_boxed(low)?, &dissolve_boxed(high)?, ANY)
}
