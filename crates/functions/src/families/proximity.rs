//! Directions, and the nearest and farthest points of two geometries.

use std::f64::consts::TAU;

use arrow::array::ArrayRef;
use quadlake_geometry::Coord;
use quadlake_geometry::wkb::{Dimensions, Position, Wkb, Writer};

use super::measures::MEASURE;
use crate::algorithm::hull::Hull;
use crate::algorithm::measure::{azimuth, segment_length};
use crate::algorithm::members::{plain_points, vertex_of, vertices_of};
use crate::algorithm::proximity::{Proximity, farthest, frechet};
use crate::framework::Parameter::{Double, Geometry};
use crate::framework::{Declaration, Family, Function, Outcome, Rows};

pub(super) static FAMILY: Family = Family {
    title: "Direction and proximity",
    functions: &[
        &Function {
            declaration: Declaration {
                name: "ST_Azimuth",
                parameters: &[("from", Geometry), ("to", Geometry)],
                about: "The direction between two points, in radians clockwise from north; NULL \
                        if they are the same.",
                example: ("degrees(ST_Azimuth('POINT(0 0)', 'POINT(1 0)'))", "90.0"),
                ..MEASURE
            },
            kernel: |rows| {
                rows.compare(
                    |from, to| Ok(ends(from, to)?.and_then(|[from, to]| azimuth(from, to))),
                )
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_Angle",
                parameters: &[
                    ("a", Geometry),
                    ("b", Geometry),
                    ("c", Geometry),
                    ("d", Geometry),
                ],
                optional: 2,
                about: "The clockwise angle in radians: between two lines, each taken from its \
                        start to its end; at `b` from `a` to `c`; or from the direction `a` to \
                        `b` to the direction `c` to `d`.",
                example: (
                    "degrees(ST_Angle('POINT(0 0)', 'POINT(1 0)', 'POINT(1 1)'))",
                    "90.0",
                ),
                ..MEASURE
            },
            kernel: |rows| {
                let count = rows.argument_count();
                let arguments = [0, 1, 2, 3].map(|argument| rows.geometry(argument % count));
                rows.map_doubles(|row| {
                    let [a, b, c, d] = arguments.map(|argument| argument(row));
                    let (a, b, c, d) = (a?, b?, c?, d?);
                    let rays = match count {
                        2 => [span(&a)?, span(&b)?],
                        3 => [ends(&b, &a)?, ends(&b, &c)?],
                        _ => [ends(&a, &b)?, ends(&c, &d)?],
                    };
                    let [first, second] =
                        rays.map(|ray| ray.and_then(|[from, to]| azimuth(from, to)));
                    Ok(first
                        .zip(second)
                        .map(|(first, second)| (second - first).rem_euclid(TAU)))
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_Project",
                parameters: &[
                    ("point", Geometry),
                    ("distance", Double),
                    ("azimuth", Double),
                ],
                about: "The point at a distance from `point`, in a direction in radians \
                        clockwise from north.",
                example: ("ST_Project('POINT(1 2)', 5, 0)", "POINT(1 7)"),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                project(rows, |from, distance, azimuth| {
                    Ok(from + Coord::from(azimuth.sin_cos()) * distance)
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_ClosestPoint",
                parameters: &[("a", Geometry), ("b", Geometry)],
                about: "The point of `a` that is nearest to `b`; NULL if either is empty.",
                example: (
                    "ST_ClosestPoint('LINESTRING(0 0,4 0)', 'POINT(1 3)')",
                    "POINT(1 0)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let mut proximity = Proximity::default();
                rows.combine(|a, b, out| {
                    if let Some([point, _]) = proximity.nearest(a, b)? {
                        Writer::new(out, Dimensions::Xy).point(point);
                    }
                    Ok(())
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_ShortestLine",
                parameters: &[("a", Geometry), ("b", Geometry)],
                about: "The shortest line from `a` to `b`; NULL if either is empty.",
                example: (
                    "ST_ShortestLine('LINESTRING(0 0,4 0)', 'POINT(1 3)')",
                    "LINESTRING(1 0,1 3)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let mut proximity = Proximity::default();
                link(rows, |a, b| proximity.nearest(a, b))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_LongestLine",
                parameters: &[("a", Geometry), ("b", Geometry)],
                about: "The longest line from `a` to `b`; NULL if either is empty.",
                example: (
                    "ST_LongestLine('LINESTRING(0 0,4 0)', 'POINT(1 3)')",
                    "LINESTRING(4 0,1 3)",
                ),
                ..Declaration::PLANAR
            },
            kernel: |rows| {
                let mut hulls = [Hull::new(), Hull::new()];
                link(rows, |a, b| farthest(a, b, &mut hulls))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_MaxDistance",
                parameters: &[("a", Geometry), ("b", Geometry)],
                about: "The length of `ST_LongestLine`.",
                example: ("ST_MaxDistance('LINESTRING(0 0,4 0)', 'POINT(0 3)')", "5.0"),
                ..MEASURE
            },
            kernel: |rows| {
                let mut hulls = [Hull::new(), Hull::new()];
                rows.compare(|a, b| {
                    if let Some([a, b]) = plain_points(a, b) {
                        return Ok(Some(segment_length(a, b)));
                    }
                    Ok(farthest(a, b, &mut hulls)?.map(|[a, b]| segment_length(a, b)))
                })
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_HausdorffDistance",
                parameters: &[("a", Geometry), ("b", Geometry)],
                about: "The farthest that a vertex of either is from the points, lines and rings \
                        of the other.",
                example: (
                    "ST_HausdorffDistance('LINESTRING(0 0,4 0)', 'LINESTRING(0 1,4 3)')",
                    "3.0",
                ),
                ..MEASURE
            },
            kernel: |rows| {
                let mut proximity = Proximity::default();
                rows.compare(|a, b| Ok(proximity.hausdorff(a, b)))
            },
        },
        &Function {
            declaration: Declaration {
                name: "ST_FrechetDistance",
                parameters: &[("a", Geometry), ("b", Geometry)],
                about: "The shortest leash with which two walkers can step through the vertices \
                        of `a` and `b`.",
                example: (
                    "ST_FrechetDistance('LINESTRING(0 0,4 0)', 'LINESTRING(4 3,0 3)')",
                    "5.0",
                ),
                ..MEASURE
            },
            kernel: |rows| rows.compare(frechet),
        },
    ],
};

/// The vertices of two points; `None` if either is empty.
#[inline(always)]
pub(super) fn ends(from: &Wkb<'_>, to: &Wkb<'_>) -> Outcome<Option<[Coord; 2]>> {
    Ok(vertex_of(from)?
        .zip(vertex_of(to)?)
        .map(|(from, to)| [from.xy(), to.xy()]))
}

fn span(line: &Wkb<'_>) -> Outcome<Option<[Coord; 2]>> {
    let vertices = vertices_of(line)?;
    Ok((!vertices.is_empty()).then(|| [vertices.xy(0), vertices.xy(vertices.len() - 1)]))
}

pub(super) fn project(
    rows: &Rows,
    go: impl Fn(Coord, f64, f64) -> Outcome<Coord>,
) -> Outcome<ArrayRef> {
    let (distance, azimuth) = (rows.double(1), rows.double(2));
    rows.edit(|row, point, out| {
        if let Some(from) = vertex_of(point)? {
            let Coord { x, y } = go(from.xy(), distance(row), azimuth(row))?;
            Writer::new(out, point.dimensions()).point(Position { x, y, ..from });
        }
        Ok(())
    })
}

fn link(
    rows: &Rows,
    mut find: impl FnMut(&Wkb<'_>, &Wkb<'_>) -> Outcome<Option<[Coord; 2]>>,
) -> Outcome<ArrayRef> {
    rows.combine(|a, b, out| {
        if let Some(ends) = find(a, b)? {
            Writer::new(out, Dimensions::Xy).line_string(ends);
        }
        Ok(())
    })
}
