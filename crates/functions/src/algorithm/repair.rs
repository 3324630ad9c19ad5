//! Making geometries valid.

use foldhash::HashSet;
use geo::{Coord, CoordsIter, Geometry, LineString, MapCoordsInPlace, MultiPolygon};
use quadlake_geometry::wkb::{self, Dimensions, Kind, Position, Wkb, Writer};

use super::faces::without_fillings;
use super::heights;
use super::network::{key, merged, noded};
use super::overlay::{ODD, dissolve, dissolve_on_grid, faces, overlay, rings_of};
use super::parts::{Parts, is_in_range};
use super::paths::Editor;
use super::segments::Segments;
use super::validity::validate;
use crate::framework::Outcome;

/// Past this, not every whole number is a float.
const MAX_CELL: f64 = (1u64 << 53) as f64;
/// Up to this, a vertex is farther from any edge than scaling a cell can round it.
const MAX_SAFE_CELL: f64 = (1 << 24) as f64;

/// Writes a valid geometry that has all the finite vertices. `segments` lends its buffers.
pub(crate) fn make_valid(
    geometry: &Wkb<'_>,
    segments: &mut Segments,
    out: &mut Vec<u8>,
) -> Outcome<()> {
    let (kind, start) = (geometry.kind(), out.len());
    if validate(geometry, segments).is_ok() {
        out.extend(geometry.bytes());
        return Ok(());
    }
    let mut finite = Vec::new();
    let is_finite = |vertex: &Position| vertex.x.is_finite() && vertex.y.is_finite();
    Editor::default().rewrite(geometry, &mut finite, |_, path| path.retain(is_finite))?;
    if finite.is_empty() {
        Writer::new(out, geometry.dimensions()).empty(kind);
        return Ok(());
    }
    let finite = Wkb::parse(&finite)?;
    if kind == Kind::GeometryCollection {
        // The parts are flat until the end, as a repaired one loses its M.
        let mut flat = Vec::new();
        wkb::from_geo(&wkb::to_geo(&finite), &mut flat);
        let flat = Wkb::parse(&flat)?;
        Writer::new(out, Dimensions::Xy).collection(kind, flat.parts().len());
        flat.parts()
            .try_for_each(|part| make_valid(&part, segments, out))?;
        return heights::restore(&[finite], out, start);
    }
    let mut parts = Parts::read(&finite)?;
    if !parts.polygons.is_empty() {
        parts = rebuilt(&parts)?;
    }
    match parts.into_geometry() {
        Some(Geometry::Polygon(only)) if kind == Kind::MultiPolygon => {
            wkb::from_geo(&MultiPolygon(vec![only]).into(), out)
        }
        Some(valid) => wkb::from_geo(&valid, out),
        None => Writer::new(out, Dimensions::Xy).empty(kind),
    }
    heights::restore(&[finite], out, start)
}

/// Peels areas off the rings' network from the outside in; each turns inside and outside over.
/// Edges that bound no area are left as lines, and rings of no length as points.
fn rebuilt(parts: &Parts) -> Outcome<Parts> {
    let edges = noded(parts.rings())?;
    let mut edges: Vec<LineString> = edges
        .iter()
        .flat_map(LineString::lines)
        .map(Into::into)
        .collect();
    let mut layers = Vec::new();
    loop {
        let layer = without_fillings(faces(&edges));
        let mut outline = HashSet::default();
        for edge in layer.iter().flat_map(rings_of).flat_map(LineString::lines) {
            if !outline.remove(&key(&edge)) {
                outline.insert(key(&edge));
            }
        }
        if outline.is_empty() {
            break;
        }
        edges.retain(|edge| !edge.lines().any(|line| outline.contains(&key(&line))));
        layers.extend(layer);
    }
    let collapsed = parts.rings().filter(|ring| ring.0.len() == 1);
    Ok(Parts {
        points: collapsed.map(|ring| ring.0[0]).collect(),
        lines: merged(&edges.iter().collect::<Vec<_>>(), false),
        polygons: overlay(&layers, &[], ODD)?,
    })
}

/// Rounds every vertex to a multiple of `size`, and keeps polygons valid.
pub(crate) fn reduce_precision(geometry: &Wkb<'_>, size: f64, out: &mut Vec<u8>) -> Outcome<()> {
    if size == 0.0 {
        out.extend(geometry.bytes());
        return Ok(());
    }
    if !size.is_normal() || size < 0.0 {
        return Err(format!("the size of the grid is {size}, not a positive number").into());
    }
    let scale = size.recip();
    let each = |Coord { x, y }, change: &dyn Fn(f64) -> f64| Coord::from((change(x), change(y)));
    let to_cell = |vertex| each(vertex, &|ordinate| (ordinate * scale + 0.5).floor());
    // Three tenths are 0.3 by dividing, and not by multiplying.
    let from_cell = |vertex| {
        each(vertex, &|cell| {
            if size < 1.0 {
                cell / scale
            } else {
                cell * size
            }
        })
    };
    let round = |vertex: &mut Coord| *vertex = from_cell(to_cell(*vertex));
    if let Some(point) = wkb::point_xy(geometry.bytes()).filter(|point| is_in_range(*point)) {
        Writer::new(out, Dimensions::Xy).point(from_cell(to_cell(point)));
        return Ok(());
    }
    let mut parts = Parts::read(geometry)?;
    // Only in whole cells are vertices that fall on one line exactly so.
    (parts.polygons.iter_mut()).for_each(|polygon| polygon.map_coords_in_place(to_cell));
    let cells = parts.polygons.iter().flat_map(CoordsIter::coords_iter);
    let farthest = cells.fold(0.0, |most, cell| cell.x.abs().max(cell.y.abs()).max(most));
    if farthest > MAX_CELL {
        return Err("the grid is finer than the coordinates".into());
    }
    parts.polygons = dissolve_on_grid(&parts.polygons)?;
    (parts.polygons.iter_mut()).for_each(|polygon| polygon.map_coords_in_place(from_cell));
    if farthest > MAX_SAFE_CELL {
        parts.polygons = dissolve(&parts.polygons)?;
    }
    parts.points.iter_mut().for_each(round);
    parts.lines.retain_mut(|line| {
        line.0.iter_mut().for_each(round);
        line.0.dedup();
        line.0.len() > 1
    });
    parts.write(geometry.kind(), &[*geometry], out)
}
