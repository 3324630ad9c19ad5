//! Taking geometries apart, and putting them together.

use std::collections::BTreeMap;

use quadlake_geometry::Coord;
use quadlake_geometry::wkb::{self, Coords, Dimensions, Kind, Position, Role, Wkb, Writer};

use super::overlay::bits;
use super::parts::is_in_range;
use crate::framework::Outcome;

#[inline]
pub(crate) fn expect(geometry: &Wkb<'_>, kind: Kind) -> Outcome<()> {
    match geometry.kind() == kind {
        true => Ok(()),
        false => Err(other_kind(kind, geometry.kind()).into()),
    }
}

#[cold]
fn other_kind(expected: Kind, found: Kind) -> String {
    format!("expected a {expected}, not a {found}")
}

/// The vertex of what must be a point; `None` if it is empty.
#[inline(always)]
pub(crate) fn vertex_of(point: &Wkb<'_>) -> Outcome<Option<Position>> {
    if let Some(place) = wkb::point_xy(point.bytes()) {
        return Ok(Some(place.into()));
    }
    expect(point, Kind::Point)?;
    Ok(point.coords().positions().next())
}

/// The places of two ordinary points that have no Z or M.
#[inline]
pub(crate) fn plain_points(a: &Wkb<'_>, b: &Wkb<'_>) -> Option<[Coord; 2]> {
    let place = |point: &Wkb<'_>| wkb::point_xy(point.bytes()).filter(|place| is_in_range(*place));
    Some([place(a)?, place(b)?])
}

/// The vertices of what must be a line.
#[inline(always)]
pub(crate) fn vertices_of<'a>(line: &Wkb<'a>) -> Outcome<Coords<'a>> {
    expect(line, Kind::LineString)?;
    Ok(line.coords())
}

/// The points, lines and polygons, at any depth, that are not empty.
pub(crate) fn leaves<'a>(geometry: &Wkb<'a>) -> Vec<Wkb<'a>> {
    fn gather<'a>(geometry: &Wkb<'a>, found: &mut Vec<Wkb<'a>>) {
        if geometry.kind().is_collection() {
            geometry.parts().for_each(|part| gather(&part, found));
        } else if !geometry.is_empty() {
            found.push(*geometry);
        }
    }
    let mut found = Vec::new();
    gather(geometry, &mut found);
    found
}

/// 0 for points, 1 for lines and 2 for polygons, empty or not; the highest in a collection.
pub(crate) fn dimension(geometry: &Wkb<'_>) -> usize {
    match geometry.kind() {
        Kind::GeometryCollection => geometry
            .parts()
            .map(|part| dimension(&part))
            .max()
            .unwrap_or(0),
        kind => (kind as usize - 1) % 3,
    }
}

/// The kind that holds several geometries of a kind.
#[inline]
pub(crate) fn multiple(kind: Kind) -> Kind {
    match kind.is_collection() {
        true => Kind::GeometryCollection,
        false => Kind::ALL[kind as usize + 2],
    }
}

#[inline]
pub(crate) fn write_collection(
    kind: Kind,
    dimensions: Dimensions,
    parts: &[Wkb<'_>],
    out: &mut Vec<u8>,
) {
    Writer::new(out, dimensions).collection(kind, parts.len());
    parts.iter().for_each(|part| out.extend(part.bytes()));
}

/// Writes an empty point for `None`.
#[inline]
pub(crate) fn write_point(
    point: Option<impl Into<Position>>,
    dimensions: Dimensions,
    out: &mut Vec<u8>,
) {
    let mut writer = Writer::new(out, dimensions);
    match point {
        Some(point) => writer.point(point),
        None => writer.empty(Kind::Point),
    }
}

#[inline]
pub(crate) fn write_points(points: &[Position], dimensions: Dimensions, out: &mut Vec<u8>) {
    let mut writer = Writer::new(out, dimensions);
    writer.collection(Kind::MultiPoint, points.len());
    points.iter().for_each(|&point| writer.point(point));
}

#[inline]
pub(crate) fn write_path(path: &Coords<'_>, dimensions: Dimensions, out: &mut Vec<u8>) {
    let mut writer = Writer::new(out, dimensions);
    writer.header(Kind::LineString);
    writer.sequence(path);
}

/// The dimensions that all have.
#[inline]
pub(crate) fn common_dimensions(geometries: &[Wkb<'_>]) -> Outcome<Dimensions> {
    let dimensions = geometries.first().map_or(Dimensions::Xy, Wkb::dimensions);
    match geometries
        .iter()
        .all(|other| other.dimensions() == dimensions)
    {
        true => Ok(dimensions),
        false => Err("the geometries do not agree in having Z and M".into()),
    }
}

/// Writes the simplest geometry with the same points, lines and polygons.
pub(crate) fn homogenize(geometry: &Wkb<'_>, out: &mut Vec<u8>) {
    let dimensions = geometry.dimensions();
    let mut parts = leaves(geometry);
    parts.sort_by_key(Wkb::kind);
    let groups = parts.chunk_by(|a, b| a.kind() == b.kind());
    match groups.clone().count() {
        0 => Writer::new(out, dimensions).empty(geometry.kind()),
        1 => {}
        count => Writer::new(out, dimensions).collection(Kind::GeometryCollection, count),
    }
    for group in groups {
        match group {
            [only] => out.extend(only.bytes()),
            _ => write_collection(multiple(group[0].kind()), dimensions, group, out),
        }
    }
}

/// Writes the parts of one kind; by default, those with the most dimensions.
#[inline]
pub(crate) fn extract(geometry: &Wkb<'_>, kind: Option<Kind>, out: &mut Vec<u8>) {
    let dimensions = geometry.dimensions();
    match kind {
        _ if geometry.kind().is_collection() => extract_parts(geometry, kind, out),
        Some(kind) if kind != geometry.kind() => Writer::new(out, dimensions).empty(kind),
        _ => out.extend(geometry.bytes()),
    }
}

fn extract_parts(geometry: &Wkb<'_>, kind: Option<Kind>, out: &mut Vec<u8>) {
    let (dimensions, mut parts) = (geometry.dimensions(), leaves(geometry));
    match kind.or_else(|| parts.iter().map(Wkb::kind).max()) {
        Some(kind) => {
            parts.retain(|part| part.kind() == kind);
            write_collection(multiple(kind), dimensions, &parts, out);
        }
        None => Writer::new(out, dimensions).empty(Kind::GeometryCollection),
    }
}

/// Writes the rings of polygons, and the points where an odd number of lines end.
pub(crate) fn boundary(geometry: &Wkb<'_>, out: &mut Vec<u8>) -> Outcome<()> {
    let dimensions = geometry.dimensions();
    if geometry.rings().len() == 1 && !geometry.is_empty() {
        geometry
            .rings()
            .for_each(|ring| write_path(&ring, dimensions, out));
        return Ok(());
    }
    let (mut rings, mut ends) = (Vec::new(), BTreeMap::new());
    geometry.for_each_sequence(|role, path| match role {
        _ if path.is_empty() => {}
        Role::Point => {}
        Role::Shell | Role::Hole => rings.push(path),
        Role::Line => {
            for end in [path.position(0), path.position(path.len() - 1)] {
                let order = rings.len() + ends.len();
                ends.entry(bits(end.xy())).or_insert((order, end, false)).2 ^= true;
            }
        }
    });
    let mut ends: Vec<_> = ends.into_values().filter(|(.., is_odd)| *is_odd).collect();
    ends.sort_by_key(|(order, ..)| *order);
    let ends: Vec<_> = ends.into_iter().map(|(_, end, _)| end).collect();
    match geometry.kind() {
        Kind::Point | Kind::MultiPoint => Writer::new(out, dimensions).empty(geometry.kind()),
        Kind::LineString | Kind::MultiLineString => write_points(&ends, dimensions, out),
        Kind::Polygon | Kind::MultiPolygon => {
            if rings.len() != 1 {
                Writer::new(out, dimensions).collection(Kind::MultiLineString, rings.len());
            }
            rings
                .iter()
                .for_each(|ring| write_path(ring, dimensions, out));
        }
        Kind::GeometryCollection => {
            let mut all = Vec::new();
            Writer::new(&mut all, dimensions).collection(geometry.kind(), geometry.parts().len());
            geometry
                .parts()
                .try_for_each(|part| boundary(&part, &mut all))?;
            homogenize(&Wkb::parse(&all)?, out);
        }
    }
    Ok(())
}

/// Whether every line and ring ends where it starts, in Z too. An empty geometry is not closed.
#[inline]
pub(crate) fn is_closed(geometry: &Wkb<'_>) -> bool {
    let mut closed = !geometry.is_empty();
    geometry.for_each_sequence(|_, path| {
        let ends = path.positions().next().zip(path.positions().next_back());
        closed &= ends.is_some_and(|(a, b)| a.xy() == b.xy() && (a.z == b.z || a.z.is_nan()));
    });
    closed
}
