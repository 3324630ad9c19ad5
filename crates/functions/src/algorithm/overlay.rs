//! Overlays of polygons, by the library that `geo` uses, but on a grid of 64 bits rather than 32.

use foldhash::HashMap;
use geo::{Coord, LineString, Polygon};
use i_overlay::core::fill_rule::FillRule;
use i_overlay::core::overlay::{IntOverlayOptions, Overlay, ShapeType};
use i_overlay::core::overlay_rule::OverlayRule;
use i_overlay::core::solver::Solver;
use i_overlay::float::overlay::{FloatOverlay, OverlayOptions};
use i_overlay::i_float::adapter::FloatPointAdapter;
use i_overlay::i_float::float::rect::FloatRect;
use i_overlay::i_float::int::point::IntPoint;

use super::seams::without_seams;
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

/// Valid polygons that cover what an odd number of the rings go around.
pub(super) fn even_odd(polygons: &[Polygon]) -> Outcome<Vec<Polygon>> {
    overlay_filled(polygons, &[], OverlayRule::Subject, FillRule::EvenOdd)
}

/// Like [`dissolve`], with every vertex rounded to a multiple of `size`.
pub(super) fn dissolve_on_grid(areas: &[Polygon], size: f64) -> Outcome<Vec<Polygon>> {
    let scale = size.recip();
    let rings = contours(areas);
    if rings
        .iter()
        .flatten()
        .flatten()
        .any(|ordinate| (ordinate * scale).abs() > 2f64.powi(53))
    {
        return Err("the grid is finer than the coordinates".into());
    }
    let mut options = IntOverlayOptions::ogc();
    options.preserve_input_collinear = true;
    options.preserve_output_collinear = true;
    let mut overlay = Overlay::<i64>::new_custom(0, options, Solver::default());
    for ring in rings {
        let cells = ring
            .iter()
            .map(|vertex| vertex.map(|v| (v * scale + 0.5).floor() as i64));
        overlay.add_path_iter(cells.map(|[x, y]| IntPoint::new(x, y)), ShapeType::Subject);
    }
    let shapes = overlay.overlay(OverlayRule::Subject, FillRule::NonZero);
    let ring = |ring: &Vec<IntPoint<i64>>| {
        ring.iter()
            .map(|p| [p.x, p.y].map(|v| from_cell(v as f64, size)))
            .collect()
    };
    Ok(polygons(
        shapes
            .iter()
            .map(|shape| shape.iter().map(ring).collect())
            .collect(),
    ))
}

/// A multiple of `size`. Three tenths are 0.3 this way, and not by multiplying.
pub(super) fn from_cell(cell: f64, size: f64) -> f64 {
    if size < 1.0 {
        cell / size.recip()
    } else {
        cell * size
    }
}

pub(super) fn intersect(a: &[Polygon], b: &[Polygon]) -> Outcome<Vec<Polygon>> {
    match a.is_empty() || b.is_empty() {
        true => Ok(Vec::new()),
        false => overlay(a, b, OverlayRule::Intersect),
    }
}

pub(super) fn overlay(
    subject: &[Polygon],
    clip: &[Polygon],
    rule: OverlayRule,
) -> Outcome<Vec<Polygon>> {
    overlay_filled(subject, clip, rule, FillRule::NonZero)
}

/// New vertices are rounded to about a unit in the last place of the largest ordinate. Those of the
/// inputs come back as they went in.
fn overlay_filled(
    subject: &[Polygon],
    clip: &[Polygon],
    rule: OverlayRule,
    fill: FillRule,
) -> Outcome<Vec<Polygon>> {
    let has_neighbours = subject.len() > 1;
    let (mut subject, clip) = (contours(subject), contours(clip));
    if has_neighbours {
        subject = without_seams(&subject);
    }
    if subject.is_empty() && clip.is_empty() {
        return Ok(Vec::new());
    }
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
        .overlay(rule, fill);
    for vertex in shapes.iter_mut().flatten().flatten() {
        *vertex = *originals.get(&bits((*vertex).into())).unwrap_or(vertex);
    }
    Ok(polygons(shapes))
}

/// A key that is the same for equal points; adding zero turns -0 into 0.
pub(super) fn bits(point: Coord) -> [u64; 2] {
    [point.x, point.y].map(|ordinate| (ordinate + 0.0).to_bits())
}
