//! Writing little-endian ISO WKB.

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

    #[inline]
    pub fn point(&mut self, vertex: impl Into<Position>) {
        self.header(Kind::Point);
        self.vertex(vertex);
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
        let place = self.reserve_count();
        let mut count = 0;
        for vertex in vertices {
            self.vertex(vertex);
            count += 1;
        }
        self.set_count(place, count);
    }

    /// Opens a multi-geometry or collection; that many geometries must follow.
    #[inline]
    pub fn collection(&mut self, kind: Kind, parts: usize) {
        self.header(kind);
        self.count(parts);
    }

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
    pub fn rectangle(&mut self, bbox: &Bbox) {
        let Bbox {
            xmin,
            ymin,
            xmax,
            ymax,
        } = *bbox;
        self.polygon(1);
        self.ring(
            [
                (xmin, ymin),
                (xmin, ymax),
                (xmax, ymax),
                (xmax, ymin),
                (xmin, ymin),
            ]
            .map(Coord::from),
        );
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
    pub fn sequence(&mut self, coords: &Coords<'_>) {
        match coords.bytes_as(self.dimensions) {
            Some(bytes) => {
                self.count(coords.len());
                self.out.extend_from_slice(bytes);
            }
            None => self.ring(coords.positions()),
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
pub fn map_vertices(
    geometry: &Wkb<'_>,
    dimensions: Dimensions,
    out: &mut Vec<u8>,
    change: &mut impl FnMut(Position) -> Position,
) {
    let mut writer = Writer::new(out, dimensions);
    match geometry.kind() {
        Kind::Point => match geometry.coords().positions().next() {
            Some(point) => writer.point(change(point)),
            None => writer.empty(Kind::Point),
        },
        Kind::LineString => writer.line_string(geometry.coords().positions().map(change)),
        Kind::Polygon => {
            writer.polygon(geometry.rings().len());
            for ring in geometry.rings() {
                writer.ring(ring.positions().map(&mut *change));
            }
        }
        kind => {
            writer.collection(kind, geometry.parts().len());
            for part in geometry.parts() {
                map_vertices(&part, dimensions, out, change);
            }
        }
    }
}
