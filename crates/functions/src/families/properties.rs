//! What a geometry is made of.

use arrow::array::ArrayRef;
use quadlake_geometry::wkb::{Dimensions, Kind, Role, Wkb};

use crate::algorithm::measure::ring_area;
use crate::algorithm::members::{dimension, is_closed};
use crate::algorithm::paths::is_ring;
use crate::framework::{Declaration, Family, Function, Outcome, Returns, Rows};

const COUNT: Declaration = Declaration {
    returns: Returns::Integer,
    ..Declaration::DEFAULT
};
pub(super) const TEST: Declaration = Declaration {
    returns: Returns::Boolean,
    ..Declaration::DEFAULT
};

pub(super) static FAMILY: Family = Family {
    title: "Properties",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_Dimension",
                about: "0 for points, 1 for lines and 2 for polygons; the highest in a \
                        collection.",
                example: ("ST_Dimension('LINESTRING(0 0,1 1)')", "1"),
                ..COUNT
            },
            kernel: |rows| {
                let (types, geometry) = (rows.types(), rows.geometry(0));
                rows.map_integers(|row| {
                    Ok(Some(match types(row)?.0 {
                        Kind::GeometryCollection => dimension(&geometry(row)?) as i32,
                        kind => (kind as i32 - 1) % 3,
                    }))
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_NDims",
                aliases: &["ST_CoordDim"],
                about: "The number of ordinates of each vertex: 2, 3 or 4.",
                example: ("ST_NDims('POINT M (1 2 3)')", "3"),
                ..COUNT
            },
            kernel: |rows| of_dimensions(rows, Dimensions::size),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Zmflag",
                about: "2 if `geom` has Z, plus 1 if it has M.",
                example: ("ST_Zmflag('POINT M (1 2 3)')", "1"),
                ..COUNT
            },
            kernel: |rows| {
                of_dimensions(rows, |has| {
                    2 * usize::from(has.has_z()) + usize::from(has.has_m())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_HasZ",
                about: "Whether the vertices have heights.",
                example: ("ST_HasZ('POINT Z (1 2 3)')", "true"),
                ..TEST
            },
            kernel: |rows| rows.test_type(|_, dimensions| dimensions.has_z()),
        },
        &Function {
            declaration: Declaration {
                name: "ST_HasM",
                about: "Whether the vertices have measures.",
                example: ("ST_HasM('POINT Z (1 2 3)')", "false"),
                ..TEST
            },
            kernel: |rows| rows.test_type(|_, dimensions| dimensions.has_m()),
        },
        &Function {
            declaration: Declaration {
                name: "ST_IsCollection",
                about: "Whether `geom` is a multi-geometry or a collection.",
                example: ("ST_IsCollection('MULTIPOINT(1 2)')", "true"),
                ..TEST
            },
            kernel: |rows| rows.test_type(|kind, _| kind.is_collection()),
        },
        &Function {
            declaration: Declaration {
                name: "ST_IsClosed",
                about: "Whether every line of `geom` ends where it starts, in Z too. False if \
                        `geom` is empty.",
                example: ("ST_IsClosed('LINESTRING(0 0,1 0,1 1,0 0)')", "true"),
                ..TEST
            },
            kernel: |rows| rows.test(is_closed),
        },
        &Function {
            declaration: Declaration {
                name: "ST_IsPolygonCW",
                planar: true,
                about: "Whether every shell runs clockwise, and every hole the other way.",
                example: ("ST_IsPolygonCW('POLYGON((0 0,3 0,0 4,0 0))')", "false"),
                ..TEST
            },
            kernel: |rows| rows.test(|geometry| is_wound(geometry, true)),
        },
        &Function {
            declaration: Declaration {
                name: "ST_IsPolygonCCW",
                planar: true,
                about: "Whether every shell runs counter-clockwise, and every hole the other \
                        way.",
                example: ("ST_IsPolygonCCW('POLYGON((0 0,3 0,0 4,0 0))')", "true"),
                ..TEST
            },
            kernel: |rows| rows.test(|geometry| is_wound(geometry, false)),
        },
        &Function {
            declaration: Declaration {
                name: "ST_NumGeometries",
                about: "The number of parts of a collection; 1 for any other geometry, and 0 if \
                        `geom` is empty.",
                example: ("ST_NumGeometries('MULTIPOINT(1 2,3 4)')", "2"),
                ..COUNT
            },
            kernel: |rows| {
                rows.count(|geometry| {
                    Some(if geometry.is_empty() {
                        0
                    } else {
                        geometry.parts().len().max(1)
                    })
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_NumPoints",
                about: "The number of vertices of a line; NULL for any other geometry.",
                example: ("ST_NumPoints('LINESTRING(0 0,1 1)')", "2"),
                ..COUNT
            },
            kernel: |rows| {
                rows.count(|line| (line.kind() == Kind::LineString).then(|| line.coords().len()))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_NumInteriorRings",
                aliases: &["ST_NumInteriorRing"],
                about: "The number of holes of a polygon; NULL for any other geometry.",
                example: ("ST_NumInteriorRings('POLYGON((0 0,3 0,0 4,0 0))')", "0"),
                ..COUNT
            },
            kernel: |rows| {
                rows.count(|polygon| {
                    (polygon.kind() == Kind::Polygon)
                        .then(|| polygon.rings().len().saturating_sub(1))
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_NRings",
                about: "The number of shells and holes in `geom`.",
                example: ("ST_NRings('POLYGON((0 0,3 0,0 4,0 0))')", "1"),
                ..COUNT
            },
            kernel: |rows| {
                rows.count(|geometry| {
                    let mut count = 0;
                    geometry.for_each_sequence(|role, _| count += usize::from(is_ring(role)));
                    Some(count)
                })
            },
        },
    ],
};

fn of_dimensions(rows: &Rows, count: impl Fn(Dimensions) -> usize) -> Outcome<ArrayRef> {
    let types = rows.types();
    rows.map_integers(|row| Ok(Some(count(types(row)?.1) as i32)))
}

fn is_wound(geometry: &Wkb<'_>, clockwise: bool) -> bool {
    let mut all = true;
    geometry.for_each_sequence(|role, ring| {
        if all && is_ring(role) && !ring.is_empty() {
            all = (ring_area(ring.iter()) < 0.0) == (clockwise == (role == Role::Shell));
        }
    });
    all
}
