//! Overlays of polygons, by the library that `geo` uses, but on a grid of 64 bits rather than 32.

use std::collections::HashMap;

use geo::{Coord, LineString, Polygon};
use i_overlay::core::fill_rule::FillRule;
use i_overlay::core::overlay::ShapeType;
use i_overlay::core::overlay_rule::OverlayRule;
use i_overlay::core::solver::Solver;
use i_overlay::float::overlay::{FloatOverlay, OverlayOptions};
use i_overlay::i_float::adapter::FloatPointAdapter;
use i_overlay::i_float::float::rect::FloatRect;

use crate::framework::Outcome;

/// A path, or a ring without its closing vertex, as the library takes and gives them.
pub(super) type Contour = Vec<[f64; 2]>;

/// The rings of polygons.
pub(super) fn contours(polygons: &[Polygon]) -> Vec<Contour> {
    let rings = polygons.iter().flat_map(rings_of);
    let contour = |ring: &LineString| ring.coords().skip(1).map(|c| [c.x, c.y]).collect();
    rings.map(contour).collect()
}

pub(super) fn rings_of(polygon: &Polygon) -> impl Iterator<Item = &LineString> {
    std::iter::once(polygon.exterior()).chain(polygon.interiors())
}

pub(super) fn polygons(shapes: Vec<Vec<Contour>>) -> Vec<Polygon> {
    let polygons = shapes.into_iter().filter_map(|contours| {
        let mut rings = contours.into_iter().map(LineString::from);
        Some(Polygon::new(rings.next()?, rings.collect()))
    });
    polygons.collect()
}

/// Valid polygons that cover what any of the given ones winds around.
pub(super) fn dissolve(polygons: &[Polygon]) -> Outcome<Vec<Polygon>> {
    overlay(polygons, &[], OverlayRule::Subject)
}

pub(super) fn intersect(a: &[Polygon], b: &[Polygon]) -> Outcome<Vec<Polygon>> {
    match b.is_empty() {
        true => Ok(Vec::new()),
        false => overlay(a, b, OverlayRule::Intersect),
    }
}

/// New vertices are rounded to about a unit in the last place of the largest ordinate. Those of the
/// inputs come back as they went in.
fn overlay(subject: &[Polygon], clip: &[Polygon], rule: OverlayRule) -> Outcome<Vec<Polygon>> {
    if subject.is_empty() {
        return Ok(Vec::new());
    }
    let (subject, clip) = (contours(subject), contours(clip));
    let vertices = || subject.iter().chain(&clip).flatten();
    let reach = vertices().flatten().fold(0.0, |most, v| v.abs().max(most));
    // Centred on the origin, the grid holds most doubles exactly.
    let bounds = FloatRect::new(-reach, reach, -reach, reach);
    let bounds = bounds.map_err(|_| "a coordinate is out of range")?;
    let grid = FloatPointAdapter::<[f64; 2], i64>::new_conservative(bounds);
    let moved = vertices().filter_map(|vertex| {
        let snapped = grid.snap_to_grid(vertex);
        (snapped != *vertex).then(|| (bits(snapped.into()), *vertex))
    });
    let originals: HashMap<_, _> = moved.collect();

    let mut options = OverlayOptions::ogc();
    options.preserve_input_collinear = true;
    options.preserve_output_collinear = true;
    let mut shapes = FloatOverlay::new_custom(grid, options, Solver::default(), vertices().count())
        .unsafe_add_source(&subject, ShapeType::Subject)
        .unsafe_add_source(&clip, ShapeType::Clip)
        .overlay(rule, FillRule::NonZero);
    for vertex in shapes.iter_mut().flatten().flatten() {
        *vertex = *originals.get(&bits((*vertex).into())).unwrap_or(vertex);
    }
    Ok(polygons(shapes))
}

/// A key that is the same for equal points; adding zero turns -0 into 0.
pub(super) fn bits(point: Coord) -> [u64; 2] {
    [point.x, point.y].map(|ordinate| (ordinate + 0.0).to_bits())
}
