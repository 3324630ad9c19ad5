//! Geometries cut and joined by one another. They keep Z and drop M.

use quadlake_geometry::wkb::Kind;

use super::constructors::of_list;
use crate::algorithm::clip::{clip, subdivide};
use crate::algorithm::faces::{build_area, split};
use crate::algorithm::network::{merge, node};
use crate::algorithm::segments::Segments;
use crate::algorithm::sets::{difference, intersection, symmetric_difference, union};
use crate::algorithm::validity::validate;
use crate::framework::Parameter::{Boolean, Geometry, Integer};
use crate::framework::{Declaration, Family, Function, Returns};

pub(super) static FAMILY: Family = Family {
    title: "Overlay",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_Intersection",
                parameters: &[("a", Geometry), ("b", Geometry)],
                about: "The points that `a` and `b` share: polygons, lines, points or a \
                        collection of them.",
                example: (
                    "ST_Intersection(ST_MakeEnvelope(0, 0, 1, 1), ST_MakeEnvelope(1, 0, 2, 1))",
                    "LINESTRING(1 0,1 1)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| rows.combine(intersection),
        },
        &UNION,
        &Function {
            declaration: Declaration {
                name: "ST_Difference",
                parameters: &[("a", Geometry), ("b", Geometry)],
                about: "The points of `a` that are not in `b`.",
                example: (
                    "ST_Difference('LINESTRING(0 0,4 0)', 'LINESTRING(1 0,9 0)')",
                    "LINESTRING(0 0,1 0)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| rows.combine(difference),
        },
        &Function {
            declaration: Declaration {
                name: "ST_SymDifference",
                parameters: &[("a", Geometry), ("b", Geometry)],
                about: "The points that are in one of `a` and `b` but not in both.",
                example: (
                    "ST_SymDifference('LINESTRING(0 0,4 0)', 'LINESTRING(1 0,9 0)')",
                    "MULTILINESTRING((0 0,1 0),(4 0,9 0))",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| rows.combine(symmetric_difference),
        },
        &Function {
            declaration: Declaration {
                name: "ST_UnaryUnion",
                about: "The union of the parts of `geom`: polygons are merged, and lines are cut \
                        where they meet.",
                example: ("ST_UnaryUnion('MULTIPOINT(1 1,1 1)')", "POINT(1 1)"),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let mut segments = Segments::default();
                rows.edit_unless(
                    |_, geometry| {
                        geometry.kind() == Kind::Polygon
                            && !geometry.dimensions().has_m()
                            && validate(geometry, &mut segments).is_ok()
                    },
                    |_, geometry, out| union(&[*geometry], out),
                )
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_ClipByBox2D",
                parameters: &[("geom", Geometry), ("box", Geometry)],
                about: "What of `geom` is within the bounding box of `box`. It is faster than \
                        `ST_Intersection`, and drops lines and polygons that only touch the box.",
                example: (
                    "ST_ClipByBox2D('LINESTRING(0 1,4 1)', ST_MakeEnvelope(1, 0, 2, 2))",
                    "LINESTRING(1 1,2 1)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                rows.combine(|geometry, window, out| clip(geometry, &window.bbox(), out))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_Subdivide",
                parameters: &[("geom", Geometry), ("max_vertices", Integer)],
                optional: 1,
                returns: Returns::Geometries,
                about: "Pieces of `geom` that have at most `max_vertices`: 256 by default, and \
                        at least 5.",
                example: (
                    "cardinality(ST_Subdivide(ST_Buffer('POINT(0 0)', 1), 20))",
                    "2",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let (geometry, most) = (rows.geometry(0), rows.integer_or(1, 256));
                rows.map_lists(|row, pieces| match most(row) {
                    most @ 5.. => subdivide(&geometry(row)?, most as usize, pieces),
                    most => Err(format!("max_vertices is {most}, not 5 or more").into()),
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_Split",
                parameters: &[("geom", Geometry), ("blade", Geometry)],
                about: "A collection of the pieces of lines cut by any geometry, or of polygons \
                        cut by lines.",
                example: (
                    "ST_Split('LINESTRING(0 0,4 0)', 'POINT(1 0)')",
                    "GEOMETRYCOLLECTION(LINESTRING(0 0,1 0),LINESTRING(1 0,4 0))",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| rows.combine(split),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Node",
                parameters: &[("lines", Geometry)],
                about: "Lines cut wherever they meet, without the stretches that repeat.",
                example: (
                    "ST_NumGeometries(ST_Node('MULTILINESTRING((0 0,2 2),(0 2,2 0))'))",
                    "4",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| rows.transform(node),
        },
        &Function {
            declaration: Declaration {
                name: "ST_LineMerge",
                parameters: &[("lines", Geometry), ("directed", Boolean)],
                optional: 1,
                about: "Joins lines where exactly two end; if `directed`, only where one \
                        finishes and the other starts.",
                example: (
                    "ST_LineMerge('MULTILINESTRING((0 0,1 0),(1 0,1 1))')",
                    "LINESTRING(0 0,1 0,1 1)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let directed = rows.boolean_or(1, false);
                rows.edit(|row, lines, out| merge(lines, directed(row), out))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_BuildArea",
                parameters: &[("lines", Geometry)],
                about: "The area that lines enclose, with holes where they enclose more; NULL if \
                        there is none.",
                example: (
                    "ST_Area(ST_BuildArea('MULTILINESTRING((0 0,4 0,0 4,0 0),(1 1,2 1,1 2,1 1))'))",
                    "7.5",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| rows.transform(build_area),
        },
    ],
};

pub(crate) static UNION: Function = Function {
    declaration: Declaration {
        name: "ST_Union",
        parameters: &[("a", Geometry), ("b", Geometry)],
        optional: 1,
        repeats: true,
        takes_nulls: true,
        about: "The points that are in any of its arguments, or of the items of an `ARRAY`.",
        example: (
            "ST_Area(ST_Union(ST_MakeEnvelope(0, 0, 2, 1), ST_MakeEnvelope(1, 0, 3, 1)))",
            "3.0",
        ),
        ..Declaration::PLANAR
    },
    kernel: |rows| of_list(rows, union),
};
