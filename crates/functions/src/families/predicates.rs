//! Tests on two geometries.

use arrow::array::ArrayRef;
use quadlake_geometry::Predicate;

use crate::framework::Parameter::{Boolean, Double, Geometry, Integer};
use crate::framework::{Declaration, Family, Function, Outcome, Pairs, Returns, Rows};

pub(super) const PREDICATE: Declaration = Declaration {
    parameters: &[("a", Geometry), ("b", Geometry)],
    returns: Returns::Boolean,
    planar: true,
    ..Declaration::DEFAULT
};

pub(super) static FAMILY: Family = Family {
    title: "Predicates",
    functions: &[
        &INTERSECTS,
        &Function {
            declaration: Declaration {
                name: "ST_Disjoint",
                about: "Whether `a` and `b` share no point.",
                example: ("ST_Disjoint('POINT(1 0)', 'LINESTRING(0 0,2 2)')", "true"),
                ..PREDICATE
            },
            kernel: |rows| relate(rows, Predicate::Intersects, false),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Contains",
                about: "Whether no point of `b` is outside `a`, and their interiors meet.",
                example: ("ST_Contains('LINESTRING(0 0,2 2)', 'POINT(0 0)')", "false"),
                ..PREDICATE
            },
            kernel: |rows| relate(rows, Predicate::Contains, true),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Within",
                about: "Whether `b` contains `a`.",
                example: ("ST_Within('POINT(1 1)', 'LINESTRING(0 0,2 2)')", "true"),
                ..PREDICATE
            },
            kernel: |rows| relate(rows, Predicate::Within, true),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Covers",
                about: "Whether no point of `b` is outside `a`.",
                example: ("ST_Covers('LINESTRING(0 0,2 2)', 'POINT(0 0)')", "true"),
                ..PREDICATE
            },
            kernel: |rows| relate(rows, Predicate::Covers, true),
        },
        &Function {
            declaration: Declaration {
                name: "ST_CoveredBy",
                about: "Whether `b` covers `a`.",
                example: ("ST_CoveredBy('POINT(0 0)', 'LINESTRING(0 0,2 2)')", "true"),
                ..PREDICATE
            },
            kernel: |rows| relate(rows, Predicate::CoveredBy, true),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Touches",
                about: "Whether `a` and `b` share a point, but their interiors do not.",
                example: ("ST_Touches('POINT(0 0)', 'LINESTRING(0 0,2 2)')", "true"),
                ..PREDICATE
            },
            kernel: |rows| relate(rows, Predicate::Touches, true),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Crosses",
                about: "Whether the interiors meet in fewer dimensions than the larger of `a` and \
                        `b` has, and neither covers the other.",
                example: (
                    "ST_Crosses('LINESTRING(0 2,2 0)', 'LINESTRING(0 0,2 2)')",
                    "true",
                ),
                ..PREDICATE
            },
            kernel: |rows| relate(rows, Predicate::Crosses, true),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Overlaps",
                about: "Whether `a`, `b` and what their interiors share have one dimension, and \
                        neither covers the other.",
                example: (
                    "ST_Overlaps('LINESTRING(1 1,3 3)', 'LINESTRING(0 0,2 2)')",
                    "true",
                ),
                ..PREDICATE
            },
            kernel: |rows| relate(rows, Predicate::Overlaps, true),
        },
        &Function {
            declaration: Declaration {
                name: "ST_Equals",
                about: "Whether `a` and `b` are the same set of points.",
                example: (
                    "ST_Equals('LINESTRING(2 2,1 1,0 0)', 'LINESTRING(0 0,2 2)')",
                    "true",
                ),
                ..PREDICATE
            },
            kernel: |rows| relate(rows, Predicate::Equals, true),
        },
        &Function {
            declaration: Declaration {
                name: "ST_DWithin",
                parameters: &[
                    ("a", Geometry),
                    ("b", Geometry),
                    ("distance", Double),
                    ("use_spheroid", Boolean),
                ],
                optional: 1,
                about: "Whether `a` and `b` are at most `distance` apart, in the units of their \
                        CRS. False if either is empty or the distance is negative.",
                example: ("ST_DWithin('POINT(0 0)', 'POINT(3 4)', 5)", "true"),
                ..PREDICATE
            },
            kernel: within_distance,
        },
        &Function {
            declaration: Declaration {
                name: "ST_KNN",
                parameters: &[
                    ("a", Geometry),
                    ("b", Geometry),
                    ("k", Integer),
                    ("use_spheroid", Boolean),
                ],
                optional: 1,
                about: "As a join condition, pairs each row of `a`'s table with the `k` rows of \
                        `b`'s table that are nearest to it. Other conditions apply afterwards. \
                        With `use_spheroid`, or for geographies, nearness is in metres on WGS 84. \
                        Anywhere else it is an error.",
                example: (
                    "* FROM (SELECT ST_Point(0, 0) AS g) AS a \
                     JOIN (SELECT ST_Point(1, 1) AS g) AS b ON ST_KNN(a.g, b.g, 5)",
                    "",
                ),
                ..PREDICATE
            },
            kernel: |_| {
                Err("it must be the condition of a join, as in \
                     `a JOIN b ON ST_KNN(a.geometry, b.geometry, 5)`"
                    .into())
            },
        },
    ],
};

pub(crate) static INTERSECTS: Function = Function {
    declaration: Declaration {
        name: "ST_Intersects",
        about: "Whether `a` and `b` share a point.",
        example: ("ST_Intersects('POINT(1 1)', 'LINESTRING(0 0,2 2)')", "true"),
        ..PREDICATE
    },
    kernel: |rows| relate(rows, Predicate::Intersects, true),
};

/// Whether the predicate's answer is `expected`.
fn relate(rows: &Rows, predicate: Predicate, expected: bool) -> Outcome<ArrayRef> {
    let mut pairs = Pairs::new(rows);
    rows.map_booleans(|row| Ok(pairs.test(row, predicate)? == expected))
}

fn within_distance(rows: &Rows) -> Outcome<ArrayRef> {
    let (mut pairs, limit) = (Pairs::new(rows), rows.double(2));
    rows.map_booleans(|row| Ok(pairs.is_within(row, limit(row))?))
}
