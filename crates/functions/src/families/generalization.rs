//! Fewer vertices, more vertices, or rounder numbers.

use quadlake_geometry::wkb::{Kind, Position, Role, Writer};

use crate::algorithm::measure::segment_length;
use crate::algorithm::paths::{Editor, between, check_size, least_vertices};
use crate::algorithm::refine::{cut_corners, segmentize};
use crate::algorithm::repair::reduce_precision;
use crate::algorithm::segments::Segments;
use crate::algorithm::simplify::{
    Thinner, by_area, drop_if_collapsed, drop_repeated_points, drop_repeats,
};
use crate::framework::Parameter::{Boolean, Double, Geometry, Integer};
use crate::framework::{Declaration, Family, Function, Outcome};

pub(super) static FAMILY: Family = Family {
    title: "Simplifying and smoothing",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_Simplify",
                parameters: &[
                    ("geom", Geometry),
                    ("tolerance", Double),
                    ("keep_collapsed", Boolean),
                ],
                optional: 1,
                about: "Drops vertices within `tolerance` of what is left, by Douglas and \
                        Peucker's method. Rings that collapse are dropped unless \
                        `keep_collapsed`; NULL if nothing is left. The result may be invalid.",
                example: (
                    "ST_Simplify('LINESTRING(0 0,5 1,10 0)', 2)",
                    "LINESTRING(0 0,10 0)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let (tolerance, keeps) = (rows.double(1), rows.boolean_or(2, false));
                let (mut editor, mut thinner) = (Editor::default(), Thinner::default());
                rows.edit(|row, geometry, out| {
                    editor.rewrite(geometry, out, |role, path| {
                        let is_kept = (keeps(row) && role != Role::Hole)
                            || (role == Role::Line && path.len() == 2);
                        thinner.thin(
                            path,
                            tolerance(row),
                            if is_kept { least_vertices(role) } else { 0 },
                            |_, _| true,
                        );
                        if !is_kept {
                            drop_if_collapsed(role, path);
                        }
                    })
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_SimplifyPreserveTopology",
                parameters: &[("geom", Geometry), ("tolerance", Double)],
                about: "Like `ST_Simplify`, but keeps every ring, and a valid geometry valid.",
                example: (
                    "ST_SimplifyPreserveTopology('POLYGON((0 0,5 -1,10 0,5 9,0 0))', 2)",
                    "POLYGON((0 0,10 0,5 9,0 0))",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let (tolerance, mut thinner, mut segments) =
                    (rows.double(1), Thinner::default(), Segments::default());
                rows.edit(|row, geometry, out| {
                    thinner.preserving_topology(geometry, tolerance(row), &mut segments, out)
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_SimplifyVW",
                parameters: &[("geom", Geometry), ("area", Double)],
                about: "Drops vertices whose triangle with their neighbours is smaller than \
                        `area`, by Visvalingam and Whyatt's method.",
                example: (
                    "ST_SimplifyVW('LINESTRING(0 0,5 1,10 0)', 6)",
                    "LINESTRING(0 0,10 0)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let (area, mut editor) = (rows.double(1), Editor::default());
                rows.edit(|row, geometry, out| {
                    editor.rewrite(geometry, out, |role, path| by_area(role, path, area(row)))
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_RemoveRepeatedPoints",
                parameters: &[("geom", Geometry), ("tolerance", Double)],
                optional: 1,
                about: "Drops each vertex that repeats the one before it, or is within \
                        `tolerance` of it; and the repeated points of a multipoint.",
                example: (
                    "ST_RemoveRepeatedPoints('LINESTRING(0 0,0 0,1 1)')",
                    "LINESTRING(0 0,1 1)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let (tolerance, mut editor) = (rows.double_or(1, 0.0), Editor::default());
                rows.edit(|row, geometry, out| match geometry.kind() {
                    Kind::MultiPoint => drop_repeated_points(geometry, tolerance(row), out),
                    _ => editor.rewrite(geometry, out, |role, path| {
                        drop_repeats(role, path, tolerance(row))
                    }),
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_SnapToGrid",
                parameters: &[("geom", Geometry), ("size", Double), ("y_size", Double)],
                optional: 1,
                about: "Rounds x and y to multiples of a size, and drops the repeats and what \
                        collapses. The result may be invalid.",
                example: (
                    "ST_SnapToGrid('LINESTRING(0.1 0.2,0.3 0.1,1.9 1)', 1)",
                    "LINESTRING(0 0,2 1)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let (x_size, y_size) = (rows.double(1), rows.double(rows.argument_count() - 1));
                let snap = |value: f64, size: f64| {
                    if size > 0.0 {
                        (value / size).round_ties_even() * size + 0.0
                    } else {
                        value
                    }
                };
                let mut editor = Editor::default();
                rows.edit(|row, geometry, out| {
                    let (x_size, y_size, start) = (x_size(row), y_size(row), out.len());
                    editor.rewrite(geometry, out, |role, path| {
                        path.iter_mut().for_each(|vertex| {
                            (vertex.x, vertex.y) = (snap(vertex.x, x_size), snap(vertex.y, y_size))
                        });
                        path.dedup_by_key(|vertex| {
                            (vertex.xy(), vertex.z.to_bits(), vertex.m.to_bits())
                        });
                        if path.len() < least_vertices(role) {
                            path.clear();
                        }
                    })?;
                    if out.len() == start {
                        Writer::new(out, geometry.dimensions()).empty(geometry.kind());
                    }
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_ReducePrecision",
                parameters: &[("geom", Geometry), ("size", Double)],
                about: "Rounds x and y to multiples of `size`, and keeps polygons valid.",
                example: (
                    "ST_ReducePrecision('POINT(1.412 19.323)', 0.1)",
                    "POINT(1.4 19.3)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let size = rows.double(1);
                rows.edit(|row, geometry, out| reduce_precision(geometry, size(row), out))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_Segmentize",
                parameters: &[("geom", Geometry), ("length", Double)],
                about: "Cuts each segment into equal pieces no longer than `length`.",
                example: (
                    "ST_Segmentize('LINESTRING(0 0,4 0)', 3)",
                    "LINESTRING(0 0,2 0,4 0)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let (length, mut editor) = (rows.double(1), Editor::default());
                rows.edit(|row, geometry, out| {
                    let longest = positive(length(row))?;
                    let pieces = |a: Position, b: Position| {
                        (segment_length(a.xy(), b.xy()) / longest).ceil()
                    };
                    segmentize(geometry, &mut editor, pieces, between, out)
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_ChaikinSmoothing",
                parameters: &[
                    ("geom", Geometry),
                    ("rounds", Integer),
                    ("keep_start", Boolean),
                ],
                optional: 2,
                about: "Cuts each corner off, once or up to five times. Lines keep their ends, \
                        and rings their start if `keep_start`.",
                example: (
                    "ST_ChaikinSmoothing('LINESTRING(0 0,4 0,4 4)')",
                    "LINESTRING(0 0,3 0,4 1,4 4)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let (rounds, keep_start, mut editor) = (
                    rows.integer_or(1, 1),
                    rows.boolean_or(2, false),
                    Editor::default(),
                );
                rows.edit(|row, geometry, out| {
                    if !(1..=5).contains(&rounds(row)) {
                        return Err(
                            format!("the rounds are {}, not from 1 to 5", rounds(row)).into()
                        );
                    }
                    check_size((geometry.vertex_count() << rounds(row)) as f64, "vertices")?;
                    editor.rewrite(geometry, out, |role, path| {
                        (0..rounds(row)).for_each(|_| cut_corners(role, path, keep_start(row)))
                    })
                })
            },
        },
    ],
};

pub(super) fn positive(length: f64) -> Outcome<f64> {
    if length > 0.0 {
        Ok(length)
    } else {
        Err(format!("the length is {length}, not a positive number").into())
    }
}
