//! Geometries computed from geometries.

use geo::Centroid;
use quadlake_geometry::wkb::{self, Dimensions, Kind, Position, Wkb, Writer};

use crate::algorithm::buffer::buffer;
use crate::algorithm::envelope::write_envelope;
use crate::algorithm::hull::Hull;
use crate::algorithm::intersection::intersection;
use crate::framework::Parameter::{Double, Geometry, Integer};
use crate::framework::{Declaration, Family, Function};

const PLANAR: Declaration = Declaration {
    planar: true,
    ..Declaration::DEFAULT
};

pub(super) static FAMILY: Family = Family {
    title: "Processing",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_Envelope",
                about: "The bounding box of `geom`: a polygon, or a line or point if it is flat.",
                example: (
                    "ST_Envelope('LINESTRING(0 1,2 0)')",
                    "POLYGON((0 0,0 1,2 1,2 0,0 0))",
                ),
                ..PLANAR
            },
            kernel: |rows| {
                rows.transform(|geometry, out| {
                    match geometry.bbox() {
                        bbox if bbox.is_empty() => out.extend(geometry.bytes()),
                        bbox => write_envelope(&bbox, out),
                    }
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_Centroid",
                about: "The centre of mass of the parts of `geom` that have the most dimensions.",
                example: ("ST_Centroid('POLYGON((0 0,3 0,0 6,0 0))')", "POINT(1 2)"),
                ..PLANAR
            },
            kernel: |rows| {
                rows.transform(|geometry, out| {
                    let mut writer = Writer::new(out, Dimensions::Xy);
                    match wkb::to_geo(geometry).centroid() {
                        Some(centre) => writer.point(centre.0),
                        None => writer.empty(Kind::Point),
                    }
                    Ok(())
                })
            },
        },
        &CONVEX_HULL,
        &Function {
            declaration: Declaration {
                name: "ST_Intersection",
                parameters: &[("a", Geometry), ("b", Geometry)],
                about: "The points that `a` and `b` share: polygons, lines, points or a collection \
                        of them, without Z and M.",
                example: (
                    "ST_Intersection(ST_MakeEnvelope(0, 0, 1, 1), ST_MakeEnvelope(1, 0, 2, 1))",
                    "LINESTRING(1 0,1 1)",
                ),
                ..PLANAR
            },
            kernel: |rows| {
                let (a, b) = (rows.bytes(0), rows.bytes(1));
                rows.map_geometries(|row, out| {
                    intersection(&Wkb::parse(a(row))?, &Wkb::parse(b(row))?, out)
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_Buffer",
                parameters: &[
                    ("geom", Geometry),
                    ("distance", Double),
                    ("quad_segs", Integer),
                ],
                optional: 1,
                about: "The area within `distance` of `geom`; a negative distance shrinks \
                        polygons. A quarter circle has `quad_segs` segments: 8 by default, at most \
                        1,000 around a point, and from 2 to 50 around anything else.",
                example: ("ST_NPoints(ST_Buffer('POINT(0 0)', 1))", "33"),
                ..PLANAR
            },
            kernel: |rows| {
                let (bytes, distance) = (rows.bytes(0), rows.double(1));
                let quad_segs = rows.integer_or(2, 8);
                rows.map_geometries(|row, out| {
                    buffer(&Wkb::parse(bytes(row))?, distance(row), quad_segs(row), out)
                })
            },
        },
    ],
};

pub(crate) static CONVEX_HULL: Function = Function {
    declaration: Declaration {
        name: "ST_ConvexHull",
        about: "The smallest convex geometry that covers `geom`. It keeps Z and drops M.",
        example: (
            "ST_ConvexHull('MULTIPOINT(0 0,4 0,1 1,0 4)')",
            "POLYGON((0 0,0 4,4 0,0 0))",
        ),
        ..PLANAR
    },
    kernel: |rows| {
        let mut hull = Hull::<Position>::new();
        rows.transform(|geometry, out| {
            let dimensions = Dimensions::new(geometry.dimensions().has_z(), false);
            let mut writer = Writer::new(out, dimensions);
            match *hull.of(geometry.bytes())? {
                [] => out.extend(geometry.bytes()),
                [point] => writer.point(point),
                [start, end, _] => writer.line_string([start, end]),
                ref ring => {
                    writer.polygon(1);
                    writer.ring(ring.iter().copied());
                }
            }
            Ok(())
        })
    },
};
