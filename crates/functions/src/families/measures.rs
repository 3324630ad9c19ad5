//! Sizes and distances, in the units of the CRS.

use arrow::array::ArrayRef;
use quadlake_geometry::wkb::{self, Role};

use crate::algorithm::measure::{path_length, ring_area};
use crate::algorithm::paths::is_ring;
use crate::framework::Parameter::{Boolean, Geometry};
use crate::framework::{Declaration, Family, Function, Outcome, Pairs, Returns, Rows};

pub(crate) const MEASURE: Declaration = Declaration {
    returns: Returns::Double,
    planar: true,
    ..Declaration::DEFAULT
};

pub(super) static FAMILY: Family = Family {
    title: "Measures",
    functions: &[
        &AREA,
        &LENGTH,
        &Function {
            declaration: Declaration {
                name: "ST_Perimeter",
                aliases: &["ST_Perimeter2D"],
                parameters: &[("geom", Geometry), ("use_spheroid", Boolean)],
                optional: 1,

                about: "The length of the rings of the polygons in `geom`, holes included.",
                example: ("ST_Perimeter('POLYGON((0 0,3 0,0 4,0 0))')", "12.0"),
                ..MEASURE
            },
            kernel: |rows| {
                sum(rows, |role, ring| match role {
                    Role::Shell | Role::Hole => path_length(ring.iter()),
                    Role::Point | Role::Line => 0.0,
                })
            },
        },
        &DISTANCE,
        &Function {
            declaration: Declaration {
                name: "ST_3DLength",
                about: "Like `ST_Length`, with the heights.",
                example: ("ST_3DLength('LINESTRING Z (0 0 0,1 2 2)')", "3.0"),
                ..MEASURE
            },
            kernel: |rows| {
                sum(rows, |role, line| {
                    if role == Role::Line {
                        length_in_space(line)
                    } else {
                        0.0
                    }
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_3DPerimeter",
                about: "Like `ST_Perimeter`, with the heights.",
                example: (
                    "ST_3DPerimeter('POLYGON Z ((0 0 0,3 0 0,0 0 4,0 0 0))')",
                    "12.0",
                ),
                ..MEASURE
            },
            kernel: |rows| {
                sum(rows, |role, ring| {
                    if is_ring(role) {
                        length_in_space(ring)
                    } else {
                        0.0
                    }
                })
            },
        },
    ],
};

pub(crate) static DISTANCE: Function = Function {
    declaration: Declaration {
        name: "ST_Distance",
        parameters: &[("a", Geometry), ("b", Geometry), ("use_spheroid", Boolean)],
        optional: 1,
        about: "The least distance between `a` and `b`; NULL if either is empty. Also written \
                `a <-> b`.",
        example: ("ST_Distance('POINT(0 0)', 'LINESTRING(3 4,9 9)')", "5.0"),
        ..MEASURE
    },
    kernel: distance,
};

pub(crate) static AREA: Function = Function {
    declaration: Declaration {
        name: "ST_Area",
        parameters: &[("geom", Geometry), ("use_spheroid", Boolean)],
        optional: 1,

        about: "The area of the polygons in `geom`.",
        example: ("ST_Area('POLYGON((0 0,3 0,0 4,0 0))')", "6.0"),
        ..MEASURE
    },
    kernel: |rows| {
        sum(rows, |role, ring| match role {
            Role::Shell => ring_area(ring.iter()).abs(),
            Role::Hole => -ring_area(ring.iter()).abs(),
            Role::Point | Role::Line => 0.0,
        })
    },
};

pub(crate) static LENGTH: Function = Function {
    declaration: Declaration {
        name: "ST_Length",
        aliases: &["ST_Length2D"],
        parameters: &[("geom", Geometry), ("use_spheroid", Boolean)],
        optional: 1,

        about: "The length of the lines in `geom`. A polygon has none; see `ST_Perimeter`.",
        example: ("ST_Length('LINESTRING(0 0,3 4)')", "5.0"),
        ..MEASURE
    },
    kernel: |rows| {
        sum(rows, |role, line| match role {
            Role::Line => path_length(line.iter()),
            Role::Point | Role::Shell | Role::Hole => 0.0,
        })
    },
};

/// Adds up a measure of each point, line and ring.
fn sum(rows: &Rows, measure: impl Fn(Role, wkb::Coords<'_>) -> f64) -> Outcome<ArrayRef> {
    let bytes = rows.bytes(0);
    rows.map_doubles(|row| {
        let mut total = 0.0;
        wkb::walk(bytes(row), |role, coords| total += measure(role, coords))?;
        Ok(Some(total))
    })
}

fn distance(rows: &Rows) -> Outcome<ArrayRef> {
    let mut pairs = Pairs::new(rows);
    rows.map_doubles(|row| Ok(pairs.distance(row)?))
}

fn length_in_space(path: wkb::Coords<'_>) -> f64 {
    let steps = path.positions().zip(path.positions().skip(1));
    steps.fold(0.0, |length, (a, b)| {
        let rise = if a.z.is_nan() { 0.0 } else { b.z - a.z };
        length + ((b.x - a.x).powi(2) + (b.y - a.y).powi(2) + rise * rise).sqrt()
    })
}
