//! The polygons that a network of lines encloses.

use foldhash::HashSet;
use geo::{Coord, Geometry, LineString, Polygon};
use quadlake_geometry::Location;
use quadlake_geometry::wkb::{self, Kind, Wkb};

use super::centre::widest_crossing;
use super::heights;
use super::measure::ring_area;
use super::members::dimension;
use super::network::{cut, noded};
use super::overlay::{bits, dissolve, faces, rings_of};
use super::parts::{Parts, area_of};
use crate::framework::Outcome;

fn inside(face: &Polygon) -> Option<Coord> {
    let rings = || rings_of(face).map(|ring| ring.0.iter().copied());
    widest_crossing(rings, &mut Vec::new()).map(|(_, middle)| middle)
}

fn area(ring: &LineString) -> f64 {
    ring_area(ring.coords().copied())
}

/// Drops each face that fills a hole of a face that is kept.
pub(super) fn without_fillings(mut faces: Vec<Polygon>) -> Vec<Polygon> {
    let vertices = |ring: &LineString| {
        let mut vertices: Vec<_> = ring.coords().skip(1).map(|vertex| bits(*vertex)).collect();
        vertices.sort_unstable();
        vertices
    };
    faces.sort_by_cached_key(|face| std::cmp::Reverse(area(face.exterior()).to_bits()));
    let mut holes = HashSet::default();
    faces.retain(|face| {
        let is_kept = !holes.contains(&vertices(face.exterior()));
        holes.extend(face.interiors().iter().filter(|_| is_kept).map(vertices));
        is_kept
    });
    faces
}

fn write_collection(
    parts: impl Iterator<Item = Geometry>,
    source: &Wkb<'_>,
    out: &mut Vec<u8>,
) -> Outcome<()> {
    let start = out.len();
    wkb::from_geo(&Geometry::GeometryCollection(parts.collect()), out);
    heights::restore(&[*source], out, start)
}

pub(crate) fn polygonize(geometry: &Wkb<'_>, out: &mut Vec<u8>) -> Outcome<()> {
    let faces = faces(&noded(Parts::read(geometry)?.paths())?);
    write_collection(faces.into_iter().map(Geometry::from), geometry, out)
}

/// Writes nothing if the lines enclose nothing.
pub(crate) fn build_area(geometry: &Wkb<'_>, out: &mut Vec<u8>) -> Outcome<()> {
    let faces = faces(&noded(Parts::read(geometry)?.paths())?);
    if faces.is_empty() && !geometry.is_empty() {
        return Ok(());
    }
    let polygons = match faces.len() {
        1 => faces,
        _ => dissolve(&without_fillings(faces))?,
    };
    Parts {
        polygons,
        ..Parts::default()
    }
    .write(Kind::Polygon, &[*geometry], out)
}

pub(crate) fn split(geometry: &Wkb<'_>, blade: &Wkb<'_>, out: &mut Vec<u8>) -> Outcome<()> {
    let (parts, blades) = (Parts::read(geometry)?, Parts::read(blade)?);
    if !parts.points.is_empty() || (!parts.polygons.is_empty() && dimension(blade) != 1) {
        return Err(format!("cannot split a {} by a {}", geometry.kind(), blade.kind()).into());
    }
    let points: Vec<_> = blades
        .points
        .iter()
        .map(|&point| LineString(vec![point]))
        .collect();
    let mut pieces = Vec::new();
    for line in &parts.lines {
        let lines = cut([line].into_iter(), blades.paths().chain(&points))?;
        pieces.extend(lines.into_iter().map(Geometry::from));
    }
    for polygon in &parts.polygons {
        let whole = area_of(std::slice::from_ref(polygon));
        let rings = rings_of(polygon);
        let mut faces = faces(&noded(rings.chain(&blades.lines))?);
        faces.retain(|face| {
            inside(face).is_some_and(|point| whole.locate(point) == Location::Interior)
        });
        pieces.extend(faces.into_iter().map(Geometry::from));
    }
    write_collection(pieces.into_iter(), geometry, out)
}
