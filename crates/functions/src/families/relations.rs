//! The DE-9IM matrix, and other ways to compare.

use quadlake_geometry::wkb;
use quadlake_geometry::{Coord, Predicate, Shape};

use super::predicates::PREDICATE;
use crate::algorithm::measure::segment_length;
use crate::algorithm::members::vertex_of;
use crate::framework::Parameter::{Double, Geometry, Text};
use crate::framework::{Declaration, Family, Function, Outcome, Returns};
use crate::framework::{Pair, Pairs};

pub(super) static FAMILY: Family = Family {
    title: "Relations",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_Relate",
                parameters: &[("a", Geometry), ("b", Geometry), ("pattern", Text)],
                optional: 1,
                returns: Returns::TextOrBoolean(3),
                about: "The DE-9IM matrix of `a` and `b`; or, given a pattern, whether the \
                        matrix matches it.",
                example: (
                    "ST_Relate('POINT(1 1)', 'LINESTRING(0 0,2 2)')",
                    "0FFFFF102",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let (mut pairs, mut lone) = (Pairs::new(rows), Shape::default());
                let mut matrix = |row| -> Outcome<[u8; 9]> {
                    if let Some((a, b)) = pairs.points(row) {
                        return Ok(if a == b { *b"0FFFFFFF2" } else { *b"FF0FFF0F2" });
                    }
                    let matrix = match pairs.get(row)? {
                        Pair::PointAndShape(point, shape) => {
                            lone.read_wkb(&wkb::point_bytes(point))?;
                            lone.relate(shape)
                        }
                        Pair::ShapeAndPoint(shape, point) => {
                            lone.read_wkb(&wkb::point_bytes(point))?;
                            shape.relate(&lone)
                        }
                        Pair::Shapes(a, b) => a.relate(b),
                    };
                    Ok(matrix.letters())
                };
                if rows.argument_count() == 2 {
                    return rows.map_texts(|row, out| {
                        out.push_str(str::from_utf8(&matrix(row)?)?);
                        Ok(true)
                    });
                }
                let pattern = rows.text(2);
                rows.map_booleans(|row| matches(str::from_utf8(&matrix(row)?)?, pattern(row)))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_RelateMatch",
                parameters: &[("matrix", Text), ("pattern", Text)],
                returns: Returns::Boolean,
                about: "Whether a DE-9IM matrix matches a pattern, in which T is any dimension \
                        and * is anything.",
                example: ("ST_RelateMatch('0FFFFF102', 'T*F**F***')", "true"),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let (matrix, pattern) = (rows.text(0), rows.text(1));
                rows.map_booleans(|row| matches(matrix(row), pattern(row)))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_ContainsProperly",
                about: "Whether all of `b` is in the interior of `a`.",
                example: (
                    "ST_ContainsProperly('LINESTRING(0 0,2 2)', 'LINESTRING(0 0,1 1)')",
                    "false",
                ),
                ..PREDICATE
            },
            kernel: |rows| {
                let mut pairs = Pairs::new(rows);
                rows.map_booleans(|row| {
                    if !pairs.test(row, Predicate::Contains)? {
                        return Ok(false);
                    }
                    Ok(match pairs.get(row)? {
                        Pair::Shapes(a, b) => matches(&a.relate(b).to_string(), "T**FF*FF*")?,
                        Pair::PointAndShape(..) | Pair::ShapeAndPoint(..) => true,
                    })
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_OrderingEquals",
                parameters: &[("a", Geometry), ("b", Geometry)],
                returns: Returns::Boolean,
                about: "Whether `a` and `b` have the same type and the same vertices in the same \
                        order.",
                example: (
                    "ST_OrderingEquals('LINESTRING(0 0,1 1)', 'LINESTRING(1 1,0 0)')",
                    "false",
                ),
                ..Declaration::DEFAULT
            },
            kernel: |rows| {
                let (a, b) = (rows.bytes(0), rows.bytes(1));
                rows.map_booleans(|row| Ok(a(row) == b(row)))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_PointInsideCircle",
                parameters: &[
                    ("point", Geometry),
                    ("x", Double),
                    ("y", Double),
                    ("radius", Double),
                ],
                about: "Whether a point is nearer than `radius` to (`x`, `y`).",
                example: ("ST_PointInsideCircle('POINT(3 4)', 0, 0, 6)", "true"),
                ..PREDICATE
            },
            kernel: |rows| {
                let (point, [x, y, radius]) = (
                    rows.geometry(0),
                    [1, 2, 3].map(|argument| rows.double(argument)),
                );
                rows.map_booleans(|row| {
                    let centre = Coord {
                        x: x(row),
                        y: y(row),
                    };
                    Ok(vertex_of(&point(row)?)?
                        .is_some_and(|point| segment_length(centre, point.xy()) < radius(row)))
                })
            },
        },
    ],
};

fn matches(matrix: &str, pattern: &str) -> Outcome<bool> {
    for (text, letters) in [(matrix, "F012"), (pattern, "F012T*")] {
        if text.len() != 9
            || !text
                .chars()
                .all(|letter| letters.contains(letter.to_ascii_uppercase()))
        {
            return Err(format!("`{text}` is not nine of the letters {letters}").into());
        }
    }
    let mut entries = matrix.bytes().zip(pattern.bytes());
    Ok(entries.all(|(entry, wanted)| match wanted {
        b'*' => true,
        b'T' | b't' => entry.is_ascii_digit(),
        _ => entry.eq_ignore_ascii_case(&wanted),
    }))
}
