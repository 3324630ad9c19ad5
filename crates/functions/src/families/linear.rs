//! Places along a line, by their share of its length or by their measure.

use arrow::array::ArrayRef;
use quadlake_geometry::wkb::{Position, Wkb};

use super::measures::MEASURE;
use crate::algorithm::linear::{
    Walker, at_measure, check_fraction, locate, with_measures, write_substring,
};
use crate::algorithm::members::{dimension, vertex_of, vertices_of, write_point, write_points};
use crate::algorithm::paths::check_size;
use crate::framework::Parameter::{Boolean, Double, Geometry};
use crate::framework::{Declaration, Family, Function, Outcome, Rows};

pub(super) static FAMILY: Family = Family {
    title: "Linear referencing",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_LineInterpolatePoint",
                parameters: &[("line", Geometry), ("fraction", Double)],
                about: "The point at a fraction, from 0 to 1, of a line's length.",
                example: (
                    "ST_LineInterpolatePoint('LINESTRING(0 0,4 0)', 0.25)",
                    "POINT(1 0)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| interpolate(rows, |_| false),
        },
        &Function {
            declaration: Declaration {
                name: "ST_LineInterpolatePoints",
                parameters: &[
                    ("line", Geometry),
                    ("fraction", Double),
                    ("repeat", Boolean),
                ],
                optional: 1,
                about: "The points at each multiple of a fraction of a line's length.",
                example: (
                    "ST_LineInterpolatePoints('LINESTRING(0 0,4 0)', 0.5)",
                    "MULTIPOINT((2 0),(4 0))",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| interpolate(rows, rows.boolean_or(2, true)),
        },
        &Function {
            declaration: Declaration {
                name: "ST_LineSubstring",
                parameters: &[("line", Geometry), ("from", Double), ("to", Double)],
                about: "The stretch of a line or multiline between two fractions of its length.",
                example: (
                    "ST_LineSubstring('LINESTRING(0 0,4 0)', 0.25, 0.5)",
                    "LINESTRING(1 0,2 0)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let (from, to) = (rows.double(1), rows.double(2));
                rows.edit(|row, line, out| {
                    write_substring(
                        line,
                        check_fraction(from(row))?,
                        check_fraction(to(row))?,
                        out,
                    )
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_LineLocatePoint",
                parameters: &[("line", Geometry), ("point", Geometry)],
                about: "The fraction of a line's length at which it is nearest to a point.",
                example: (
                    "ST_LineLocatePoint('LINESTRING(0 0,4 0)', 'POINT(1 3)')",
                    "0.25",
                ),
                ..MEASURE
            },
            kernel: |rows| {
                rows.compare(|line, point| Ok(nearest(line, point)?.map(|(_, fraction)| fraction)))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_AddMeasure",
                parameters: &[("line", Geometry), ("start", Double), ("end", Double)],
                about: "A line or multiline with measures that go evenly from `start` to `end`.",
                example: (
                    "ST_AddMeasure('LINESTRING(0 0,1 0,4 0)', 0, 8)",
                    "LINESTRING M (0 0 0,1 0 2,4 0 8)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let (start, end) = (rows.double(1), rows.double(2));
                rows.edit(|row, line, out| with_measures(line, start(row), end(row), out))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_InterpolatePoint",
                parameters: &[("line", Geometry), ("point", Geometry)],
                about: "The measure of a line where it is nearest to a point.",
                example: (
                    "ST_InterpolatePoint('LINESTRING M (0 0 0,4 0 8)', 'POINT(1 3)')",
                    "2.0",
                ),
                ..MEASURE
            },
            kernel: |rows| {
                rows.compare(|line, point| {
                    check_measured(line)?;
                    Ok(nearest(line, point)?.map(|(place, _)| place.m))
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_LocateAlong",
                parameters: &[("geom", Geometry), ("measure", Double), ("offset", Double)],
                optional: 1,
                about: "The points of lines or points that have a measure, moved to the left of \
                        a line by `offset`.",
                example: (
                    "ST_LocateAlong('LINESTRING M (0 0 0,4 0 8)', 2)",
                    "MULTIPOINT M ((1 0 2))",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let (measure, offset, mut found) =
                    (rows.double(1), rows.double_or(2, 0.0), Vec::new());
                rows.edit(|row, geometry, out| {
                    check_measured(geometry)?;
                    if dimension(geometry) == 2 {
                        return Err("expected points or lines, not polygons".into());
                    }
                    found.clear();
                    geometry.for_each_sequence(|_, path| {
                        at_measure(path, measure(row), offset(row), &mut found)
                    });
                    write_points(&found, geometry.dimensions(), out);
                    Ok(())
                })
            },
        },
    ],
};

fn check_measured(geometry: &Wkb<'_>) -> Outcome<()> {
    if geometry.dimensions().has_m() {
        Ok(())
    } else {
        Err("the geometry has no M".into())
    }
}

fn nearest(line: &Wkb<'_>, point: &Wkb<'_>) -> Outcome<Option<(Position, f64)>> {
    let vertices = vertices_of(line)?;
    Ok(vertex_of(point)?.and_then(|point| locate(vertices, point.xy())))
}

fn interpolate(rows: &Rows, repeats: impl Fn(usize) -> bool) -> Outcome<ArrayRef> {
    let (fraction, mut points) = (rows.double(1), Vec::new());
    rows.edit(|row, line, out| {
        let (vertices, fraction) = (vertices_of(line)?, check_fraction(fraction(row))?);
        let count = if repeats(row) && fraction > 0.0 {
            fraction.recip().floor()
        } else {
            1.0
        };
        check_size(count, "points")?;
        points.clear();
        if !vertices.is_empty() {
            let mut walker = Walker::new(vertices);
            let step = walker.length * fraction;
            points.extend((1..=count as usize).map(|index| walker.advance(index as f64 * step)));
        }
        match points[..] {
            [] | [_] => write_point(points.pop(), line.dimensions(), out),
            _ => write_points(&points, line.dimensions(), out),
        }
        Ok(())
    })
}
