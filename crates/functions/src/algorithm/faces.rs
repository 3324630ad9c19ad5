//! The polygons that a network of lines encloses.

use foldhash::{HashMap, HashSet};
use geo::{Contains, Coord, Geometry, LineString, Polygon};
use quadlake_geometry::wkb::{self, Kind, Wkb};
use quadlake_geometry::{Bbox, Location, RTree};

use super::centre::widest_crossing;
use super::heights;
use super::measure::ring_area;
use super::members::dimension;
use super::network::{cut, noded};
use super::overlay::{bits, dissolve, rings_of};
use super::parts::{Parts, shape_of};
use super::validity::by_direction;
use crate::framework::Outcome;

/// The faces of lines that meet only at vertices and share no segment. Shells run
/// counter-clockwise.
pub(super) fn faces(lines: &[LineString]) -> Vec<Polygon> {
    let (mut faces, mut islands) = (Vec::new(), Vec::new());
    for walk in walks(lines) {
        let (shells, mut holes): (Vec<_>, Vec<_>) = rings_in(walk)
            .into_iter()
            .partition(|ring| area(ring) > 0.0);
        for shell in shells {
            faces.push(Polygon::new(shell, std::mem::take(&mut holes)));
        }
        islands.extend(holes);
    }
    // The outline of a network is a hole in the smallest face of another network around it.
    let boxes: Vec<_> = faces
        .iter()
        .map(|face| Bbox::of(face.exterior().coords().copied()))
        .collect();
    let shells: Vec<_> = faces
        .iter()
        .map(|face| Polygon::new(face.exterior().clone(), Vec::new()))
        .collect();
    let index = RTree::new(&boxes);
    for island in islands {
        let (point, mut around) = (island.0[0], Vec::new());
        index.search(&Bbox::point(point.x, point.y), |face| {
            around.push(face as usize)
        });
        around.retain(|&face| shells[face].contains(&point));
        let size = |face: &usize| area(shells[*face].exterior());
        if let Some(face) = around
            .into_iter()
            .min_by(|a, b| size(a).total_cmp(&size(b)))
        {
            faces[face].interiors_push(island);
        }
    }
    faces
}

fn inside(face: &Polygon) -> Option<Coord> {
    let rings = || rings_of(face).map(|ring| ring.0.iter().copied());
    widest_crossing(rings, &mut Vec::new()).map(|(_, middle)| middle)
}

fn area(ring: &LineString) -> f64 {
    ring_area(ring.coords().copied())
}

/// The closed walks that keep one face on their left.
fn walks(lines: &[LineString]) -> Vec<Vec<Coord>> {
    // Edge 2n + 1 is edge 2n reversed.
    let starts: Vec<Coord> = lines
        .iter()
        .flat_map(LineString::lines)
        .flat_map(|line| [line.start, line.end])
        .collect();
    let mut edges: Vec<usize> = (0..starts.len()).collect();
    edges.sort_by(|&a, &b| {
        let order = bits(starts[a]).cmp(&bits(starts[b]));
        order.then_with(|| by_direction(starts[a], starts[a ^ 1], starts[b ^ 1]))
    });
    let mut next = vec![None; starts.len()];
    for fan in edges.chunk_by(|&a, &b| starts[a] == starts[b]) {
        for (&edge, &clockwise) in fan.iter().cycle().skip(1).zip(fan) {
            next[edge ^ 1] = Some(clockwise);
        }
    }
    let walk_from = |mut edge: usize| {
        let mut walk = Vec::new();
        while let Some(following) = next[edge].take() {
            walk.push(starts[edge]);
            edge = following;
        }
        walk
    };
    (0..starts.len())
        .map(walk_from)
        .filter(|walk| !walk.is_empty())
        .collect()
}

/// Splits a closed walk where it returns to a vertex. What it goes along and back is no ring.
fn rings_in(walk: Vec<Coord>) -> Vec<LineString> {
    let (mut rings, mut open, mut places) = (Vec::new(), Vec::<Coord>::new(), HashMap::default());
    for &vertex in walk.iter().chain(&walk[..1]) {
        if let Some(&place) = places.get(&bits(vertex)) {
            let mut ring: Vec<Coord> = open.split_off(place);
            ring.iter()
                .for_each(|vertex| _ = places.remove(&bits(*vertex)));
            ring.push(vertex);
            rings.extend((ring.len() > 3).then_some(LineString(ring)));
        }
        places.insert(bits(vertex), open.len());
        open.push(vertex);
    }
    rings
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
    let faces = faces(&noded(Parts::read(geometry)?.paths()));
    write_collection(faces.into_iter().map(Geometry::from), geometry, out)
}

/// Writes nothing if the lines enclose nothing.
pub(crate) fn build_area(geometry: &Wkb<'_>, out: &mut Vec<u8>) -> Outcome<()> {
    let faces = faces(&noded(Parts::read(geometry)?.paths()));
    if faces.is_empty() && !geometry.is_empty() {
        return Ok(());
    }
    let polygons = dissolve(&without_fillings(faces))?;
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
        let lines = cut([line].into_iter(), blades.paths().chain(&points), |_| true);
        pieces.extend(lines.into_iter().map(Geometry::from));
    }
    for polygon in &parts.polygons {
        let whole = shape_of(polygon.clone())?;
        let rings = rings_of(polygon);
        let mut faces = faces(&noded(rings.chain(&blades.lines)));
        faces.retain(|face| {
            inside(face).is_some_and(|point| whole.locate(point) == Location::Interior)
        });
        pieces.extend(faces.into_iter().map(Geometry::from));
    }
    write_collection(pieces.into_iter(), geometry, out)
}
