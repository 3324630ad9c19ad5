//! Writing little-endian ISO WKB.

use super::coords::read_xy;
use super::{Coords, Dimensions, Kind, Position, Wkb};
use crate::{Bbox, Coord};

/// The length of an XY point.
pub const POINT_LEN: usize = 21;

/// An XY point, without touching the heap.
#[inline]
pub fn point_bytes(point: Coord) -> [u8; POINT_LEN] {
    let mut bytes = [0; POINT_LEN];
    bytes[..2].fill(1);
    bytes[5..13].copy_from_slice(&point.x.to_le_bytes());
    bytes[13..].copy_from_slice(&point.y.to_le_bytes());
    bytes
}

/// Appends a geometry as little-endian ISO WKB, keeping Z and M and dropping an SRID.
pub fn normalize(wkb: &Wkb<'_>, out: &mut Vec<u8>) {
    let mut writer = Writer::new(out, wkb.dimensions());
    if wkb.kind().is_collection() {
        writer.collection(wkb.kind(), wkb.parts().len());
        wkb.parts().for_each(|part| normalize(&part, out));
    } else {
        writer.geometry(wkb);
    }
}

/// Appends geometries of one set of dimensions to a buffer. Vertices are [`Coord`]s or
/// [`Position`]s.
///
/// ```
/// use quadlake_geometry::Coord;
/// use quadlake_geometry::wkb::{Dimensions, Kind, Wkb, Writer};
///
/// let mut bytes = Vec::new();
/// let mut writer = Writer::new(&mut bytes, Dimensions::Xy);
/// writer.collection(Kind::MultiPoint, 2);
/// writer.point(Coord { x: 1.0, y: 2.0 });
/// writer.point(Coord { x: 3.0, y: 4.0 });
/// assert_eq!(Wkb::parse(&bytes).unwrap().vertex_count(), 2);
/// ```
#[derive(Debug)]
pub struct Writer<'a> {
    out: &'a mut Vec<u8>,
    dimensions: Dimensions,
}

/// The place of a count that is not known yet; see [`Writer::reserve_count`].
#[derive(Debug)]
#[must_use]
pub struct Count(usize);

impl<'a> Writer<'a> {
    #[inline]
    pub fn new(out: &'a mut Vec<u8>, dimensions: Dimensions) -> Self {
        Self { out, dimensions }
    }

    #[inline(always)]
    pub fn point(&mut self, vertex: impl Into<Position>) {
        let Position { x, y, z, m } = vertex.into();
        match self.dimensions {
            Dimensions::Xy => self.out.extend_from_slice(&point_bytes(Coord { x, y })),
            Dimensions::Xyz => self.long_point::<29>(&[x, y, z]),
            Dimensions::Xym => self.long_point::<29>(&[x, y, m]),
            Dimensions::Xyzm => self.long_point::<37>(&[x, y, z, m]),
        }
    }

    #[inline(always)]
    fn long_point<const LEN: usize>(&mut self, ordinates: &[f64]) {
        let mut bytes = [1; LEN];
        bytes[1..5].copy_from_slice(&(1 + 1000 * self.dimensions as u32).to_le_bytes());
        for (room, ordinate) in bytes[5..].as_chunks_mut().0.iter_mut().zip(ordinates) {
            *room = ordinate.to_le_bytes();
        }
        self.out.extend_from_slice(&bytes);
    }

    #[inline]
    pub fn line_string(&mut self, vertices: impl IntoIterator<Item: Into<Position>>) {
        self.header(Kind::LineString);
        self.ring(vertices);
    }

    /// Opens a polygon; that many calls of [`ring`](Self::ring) must follow.
    #[inline]
    pub fn polygon(&mut self, rings: usize) {
        self.header(Kind::Polygon);
        self.count(rings);
    }

    /// A count and then the vertices, as given.
    #[inline]
    pub fn ring(&mut self, vertices: impl IntoIterator<Item: Into<Position>>) {
        let (place, mut vertices) = (self.reserve_count(), vertices.into_iter());
        let mut count = 0;
        if self.dimensions == Dimensions::Xy {
            count = self.fill::<2>(&mut vertices, |Position { x, y, .. }| [x, y]);
        }
        for vertex in vertices {
            self.vertex(vertex);
            count += 1;
        }
        self.set_count(place, count);
    }

    /// Writes as many vertices as there are sure to be, with one check for room, and counts them.
    #[inline(always)]
    fn fill<const N: usize>(
        &mut self,
        vertices: &mut impl Iterator<Item: Into<Position>>,
        ordinates: impl Fn(Position) -> [f64; N],
    ) -> usize {
        let (start, count) = (self.out.len(), vertices.size_hint().0);
        self.out.resize(start + 8 * N * count, 0);
        let (room, _) = self.out[start..]
            .as_chunks_mut::<8>()
            .0
            .as_chunks_mut::<N>();
        for (room, vertex) in room.iter_mut().zip(vertices) {
            *room = ordinates(vertex.into()).map(f64::to_le_bytes);
        }
        count
    }

    /// The vertices alone, each changed.
    #[inline(always)]
    fn changed(&mut self, coords: Coords<'_>, change: &mut impl FnMut(Position) -> Position) {
        let Some(bytes) = coords.bytes_as(Dimensions::Xy) else {
            return coords
                .positions()
                .for_each(|vertex| self.vertex(change(vertex)));
        };
        let vertices = &mut (bytes.as_chunks().0.iter()).map(|xy| change(read_xy(xy).into()));
        match self.dimensions {
            Dimensions::Xy => self.fill(vertices, |Position { x, y, .. }| [x, y]),
            Dimensions::Xyz => self.fill(vertices, |Position { x, y, z, .. }| [x, y, z]),
            Dimensions::Xym => self.fill(vertices, |Position { x, y, m, .. }| [x, y, m]),
            Dimensions::Xyzm => self.fill(vertices, |Position { x, y, z, m }| [x, y, z, m]),
        };
    }

    /// Opens a multi-geometry or collection; that many geometries must follow.
    #[inline]
    pub fn collection(&mut self, kind: Kind, parts: usize) {
        self.header(kind);
        self.count(parts);
    }

    #[inline]
    pub fn empty(&mut self, kind: Kind) {
        self.header(kind);
        match kind {
            Kind::Point => self.vertex(Coord {
                x: f64::NAN,
                y: f64::NAN,
            }),
            _ => self.count(0),
        }
    }

    /// A box as a polygon, clockwise from its lower left corner.
    #[inline]
    pub fn rectangle(&mut self, bbox: &Bbox) {
        let Bbox {
            xmin,
            ymin,
            xmax,
            ymax,
        } = *bbox;
        let corners = [
            [xmin, ymin],
            [xmin, ymax],
            [xmax, ymax],
            [xmax, ymin],
            [xmin, ymin],
        ];
        if self.dimensions != Dimensions::Xy {
            self.polygon(1);
            return self.ring(corners.map(Coord::from));
        }
        let mut bytes = [0; 93];
        bytes[..13].copy_from_slice(&[1, 3, 0, 0, 0, 1, 0, 0, 0, 5, 0, 0, 0]);
        for (room, ordinate) in bytes[13..]
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(corners.as_flattened())
        {
            *room = ordinate.to_le_bytes();
        }
        self.out.extend_from_slice(&bytes);
    }

    /// Copies a geometry in this writer's dimensions; ordinates that it lacks become NaN.
    pub fn geometry(&mut self, wkb: &Wkb<'_>) {
        match wkb.kind() {
            Kind::Point => match wkb.coords().positions().next() {
                Some(position) => self.point(position),
                None => self.empty(Kind::Point),
            },
            Kind::LineString => {
                self.header(Kind::LineString);
                self.sequence(&wkb.coords());
            }
            Kind::Polygon => {
                self.polygon(wkb.rings().len());
                wkb.rings().for_each(|ring| self.sequence(&ring));
            }
            kind => {
                self.collection(kind, wkb.parts().len());
                wkb.parts().for_each(|part| self.geometry(&part));
            }
        }
    }

    /// Like [`ring`](Self::ring), copying the bytes where their layout allows.
    #[inline]
    pub fn sequence(&mut self, coords: &Coords<'_>) {
        match coords.bytes_as(self.dimensions) {
            Some(bytes) => {
                self.count(coords.len());
                self.out.extend_from_slice(bytes);
            }
            None => self.ring(coords.positions()),
        }
    }

    /// Like [`sequence`](Self::sequence), from the last vertex to the first.
    pub fn reversed(&mut self, coords: &Coords<'_>) {
        let start = self.out.len() + 4;
        self.sequence(coords);
        let vertices = &mut self.out[start..];
        match self.dimensions.size() {
            2 => vertices.as_chunks_mut::<16>().0.reverse(),
            3 => vertices.as_chunks_mut::<24>().0.reverse(),
            _ => vertices.as_chunks_mut::<32>().0.reverse(),
        }
    }

    /// The byte order and type alone.
    #[inline]
    pub fn header(&mut self, kind: Kind) {
        let [a, b, c, d] = (kind as u32 + 1000 * self.dimensions as u32).to_le_bytes();
        self.out.extend_from_slice(&[1, a, b, c, d]);
    }

    /// A count of vertices, rings or parts.
    #[inline]
    pub fn count(&mut self, count: usize) {
        self.out.extend_from_slice(&(count as u32).to_le_bytes());
    }

    /// Leaves room for a count, which [`set_count`](Self::set_count) fills in.
    #[inline]
    pub fn reserve_count(&mut self) -> Count {
        let place = Count(self.out.len());
        self.count(0);
        place
    }

    #[inline]
    pub fn set_count(&mut self, Count(at): Count, count: usize) {
        self.out[at..at + 4].copy_from_slice(&(count as u32).to_le_bytes());
    }

    /// The ordinates of one vertex alone.
    #[inline]
    pub fn vertex(&mut self, vertex: impl Into<Position>) {
        let Position { x, y, z, m } = vertex.into();
        self.out
            .extend_from_slice([x.to_le_bytes(), y.to_le_bytes()].as_flattened());
        if self.dimensions.has_z() {
            self.out.extend_from_slice(&z.to_le_bytes());
        }
        if self.dimensions.has_m() {
            self.out.extend_from_slice(&m.to_le_bytes());
        }
    }
}

/// Appends a geometry in other dimensions, with each vertex changed.
#[inline]
pub fn map_vertices(
    geometry: &Wkb<'_>,
    dimensions: Dimensions,
    out: &mut Vec<u8>,
    change: &mut impl FnMut(Position) -> Position,
) {
    match super::point_xy(geometry.bytes()) {
        Some(point) => Writer::new(out, dimensions).point(change(point.into())),
        None => map_any(*geometry, dimensions, out, change),
    }
}

fn map_any(
    geometry: Wkb<'_>,
    dimensions: Dimensions,
    out: &mut Vec<u8>,
    change: &mut impl FnMut(Position) -> Position,
) {
    let (mut writer, kind) = (Writer::new(out, dimensions), geometry.kind());
    match kind {
        Kind::Point if geometry.is_empty() => return writer.empty(kind),
        Kind::Point | Kind::LineString => writer.header(kind),
        Kind::Polygon => writer.polygon(geometry.rings().len()),
        _ => {
            writer.collection(kind, geometry.parts().len());
            return (geometry.parts()).for_each(|part| map_any(part, dimensions, out, change));
        }
    }
    let path = (kind != Kind::Polygon).then(|| geometry.coords());
    for path in path.into_iter().chain(geometry.rings()) {
        if kind != Kind::Point {
            writer.count(path.len());
        }
        writer.changed(path, change);
    }
}
